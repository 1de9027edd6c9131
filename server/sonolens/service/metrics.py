"""Prometheus metrics of one process. None holds an image, a token or a link."""

from prometheus_client import Counter, Gauge, Histogram

FRAMES = Counter("sonolens_frames", "Frames and photos answered", ["outcome"])
DROPS = Counter("sonolens_dropped_frames", "Frames replaced by a newer one while they waited")
REFUSED = Counter("sonolens_refused_streams", "Streams turned away because the server was full")
SESSIONS = Gauge("sonolens_sessions", "Open streams")
VIEWERS = Gauge("sonolens_viewers", "Connected viewers")
_STAGES = Histogram(
    "sonolens_stage_seconds", "Time for one frame", ["stage"], buckets=(0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.2, 1)
)
DECODE, OBSERVE, RENDER, ENCODE = (_STAGES.labels(stage) for stage in ("decode", "observe", "render", "encode"))
IMAGES, MISSES, ERRORS = (FRAMES.labels(outcome) for outcome in ("image", "no_image", "error"))
