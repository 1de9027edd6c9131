"""From what was observed, and the picture made of it, to a Result."""

from typing import Any

from sonolens.options import Options
from sonolens.result import Pose, Result, Screen, View, Zoom
from sonolens.vision.geometry import Array, project
from sonolens.vision.hints import Hint
from sonolens.vision.observation import Miss, Observation
from sonolens.vision.pose import pose_of
from sonolens.vision.render import Picture
from sonolens.vision.scan_area import ScanArea

# Blur and corners hide a long mark more often than they change the scale. Measured on synthetic rulers.
COUNTED_RIGHT_IN_PHOTOS = 0.95


def _in_order(hints: set[Hint]) -> list[str]:
    return [hint.value for hint in Hint if hint in hints]


def miss_result(miss: Miss, time_s: float | None) -> Result:
    return Result(hints=_in_order(miss.hints), time_s=time_s)


def _zoom(seen: Observation, from_plane: Array | None) -> Zoom:
    reading, ruler, scan_area = seen.reading, seen.ruler, seen.survey.scan_area
    if ruler is None:
        rqz = int(reading.rqz_scores.argmax())
        confidence = round(float(reading.rqz_scores[rqz]), 3)
        return Zoom(rqz=rqz, confidence=confidence, source="content", depth_cm=round(reading.depth_cm, 1))
    depth_cm = ruler.height_mm * scan_area.height / 10 if scan_area else ruler.range_mm / 10
    scale = None
    if from_plane is not None and (size_mm := seen.size_mm):
        scale = round(size_mm[0] / float(from_plane[0, 0]), 5), round(size_mm[1] / float(from_plane[1, 1]), 5)
    return Zoom(
        rqz=ruler.rqz,
        confidence=round(ruler.confidence * (1 if seen.screen.native else COUNTED_RIGHT_IN_PHOTOS), 3),
        source="ruler",
        depth_cm=round(depth_cm, 1),
        mm_per_px=scale,
    )


def _pose(seen: Observation, options: Options) -> Pose | None:
    if options.intrinsics is None or options.screen_width_mm is None or seen.screen.native:
        return None
    rotation, position_m, height_mm = pose_of(seen.screen.corners_px, options.intrinsics, options.screen_width_mm)
    return Pose(
        position_m=position_m.round(5).tolist(),
        rotation_xyzw=rotation.round(6).tolist(),
        size_m=(options.screen_width_mm / 1000, round(height_mm / 1000, 5)),
    )


def result_of(
    seen: Observation, picture: Picture | None, options: Options, models: dict[str, Any] | None, time_s: float | None
) -> Result:
    screen, reading, scan_area = seen.screen, seen.reading, seen.survey.scan_area
    scores = {label: round(score, 4) for label, score in reading.scores.items()}
    return Result(
        screen=Screen(
            corners=screen.corners_px.round(3).tolist(), confidence=round(screen.confidence, 3), native=screen.native
        ),
        hints=_in_order(seen.hints),
        view=View(label=reading.label, confidence=max(scores.values()), scores=scores),
        zoom=_zoom(seen, picture.from_plane if picture else None),
        pose=_pose(seen, options),
        models=models,
        time_s=time_s,
        **(_picture_fields(picture, scan_area) if picture else {}),
    )


def _picture_fields(picture: Picture, scan_area: ScanArea | None) -> dict[str, Any]:
    return {
        "image": picture.image,
        "width": picture.image.shape[1],
        "height": picture.image.shape[0],
        "homography": (picture.from_frame / picture.from_frame[2, 2]).tolist(),
        "scan_area": scan_area and project(picture.from_plane, scan_area.outline).round(1).tolist(),
    }
