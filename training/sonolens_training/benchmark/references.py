"""What our times are compared with: the floor, and the papers' pipeline."""

import logging
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from sonolens.vision.geometry import Array, homography, outline
from sonolens.vision.model import Runtime
from sonolens_training.synthesis.photos import Photo

OUTPUT = (640, 480)


def seconds(work: Callable[..., Any], *arguments: Any) -> float:
    start_s = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start_s


def decode(encoded: bytes) -> Array:
    return np.asarray(cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_COLOR))


def floor(photo: Photo) -> tuple[Array, Array]:
    """Decode, warp to 640x480 and encode, with the corners given for free."""
    frame = decode(photo.encoded)
    flat = cv2.warpPerspective(frame, homography(photo.corners_px, outline(OUTPUT)), OUTPUT)
    cv2.imencode(".jpg", flat, [cv2.IMWRITE_JPEG_QUALITY, 85])
    return frame, flat


def papers_pipeline() -> Callable[[Photo], None]:
    """The floor, a UNet at 256 px, and EfficientNet-B0 at 224 px for the view and again for RQZ.

    All run on ONNX Runtime, as ours do. Their weights are random, which costs the same.
    """
    import timm
    import torch

    from sonolens_training.networks.paper import PaperUNet

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    sessions = []
    with tempfile.TemporaryDirectory() as folder:
        for network, side_px in ((PaperUNet(), 256), (timm.create_model("efficientnet_b0", num_classes=5), 224)):
            path = Path(folder, f"{side_px}.onnx")
            torch.onnx.export(
                network.eval(),
                (torch.zeros(1, 3, side_px, side_px),),
                path,
                input_names=["image"],
                external_data=False,
                verbose=False,
            )
            sessions.append(Runtime().open(path))

    def run(photo: Photo) -> None:
        frame, flat = floor(photo)
        sessions[0].run(None, {"image": cv2.dnn.blobFromImage(frame, size=(256, 256))})
        for _ in ("view", "RQZ"):
            sessions[1].run(None, {"image": cv2.dnn.blobFromImage(flat, size=(224, 224))})

    return run
