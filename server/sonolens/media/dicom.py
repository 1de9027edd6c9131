"""Ultrasound DICOM in: pixels as the scanner showed them, and frame times. No other field is kept."""

from collections.abc import Iterator
from typing import BinaryIO

import cv2
import numpy as np
import pydicom
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import iter_pixels
from pydicom.uid import JPEGBaseline8Bit

from sonolens.errors import InputError
from sonolens.limits import check_pixels
from sonolens.media.photo import damaged, reporting_damage
from sonolens.media.shot import Shot
from sonolens.vision.geometry import Array

UNTIMED_FRAME_MS = 1000 / 30
MODALITIES = ("US", "IVUS", "OT", "XC", "")  # OT and XC may hold a screenshot or a photo


def _as_rgb(pixels: Array, header: pydicom.Dataset) -> Array:
    if header.PhotometricInterpretation == "PALETTE COLOR":
        colours = apply_color_lut(pixels, header)[..., :3]
        return np.ascontiguousarray(colours >> 8 if colours.dtype == np.uint16 else colours, np.uint8)
    levels = (pixels.clip(0) >> max(0, int(header.BitsStored) - 8)).astype(np.uint8)
    if header.PhotometricInterpretation == "MONOCHROME1":
        levels = 255 - levels
    return cv2.cvtColor(levels, cv2.COLOR_GRAY2RGB) if levels.ndim == 2 else np.ascontiguousarray(levels)


def _times_s(header: pydicom.Dataset) -> Iterator[float]:
    steps_ms = np.atleast_1d(np.array(header.get("FrameTimeVector") or [0], float))
    rate = header.get("CineRate") or header.get("RecommendedDisplayFrameRate")
    usual_ms = float(header.get("FrameTime") or (1000 / rate if rate else UNTIMED_FRAME_MS))
    time_ms = 0.0
    for index in range(1, int(header.NumberOfFrames) + 1):
        yield round(time_ms / 1000, 6)
        time_ms += steps_ms[index] if index < len(steps_ms) else usual_ms


def read_dicom(file: BinaryIO, max_pixels: int) -> Iterator[Shot]:
    with reporting_damage():
        header = pydicom.dcmread(file, stop_before_pixels=True)
        modality, frames = header.get("Modality") or "", int(header.get("NumberOfFrames") or 1)
        if modality not in MODALITIES:
            raise InputError("not_ultrasound", f"This DICOM file is {modality}, not ultrasound.")
        if "Rows" not in header:
            raise InputError("not_an_image", "This DICOM file holds no image, or is cut short before it.")
        check_pixels(header.Columns, header.Rows, max_pixels)
        file.seek(0)
        plugin = "pillow" if header.file_meta.TransferSyntaxUID == JPEGBaseline8Bit else ""  # the quickest by far
        times_s, count = _times_s(header), 0
        for pixels in iter_pixels(file, decoding_plugin=plugin):
            count += 1
            yield Shot(
                _as_rgb(pixels, header), next(times_s) if frames > 1 else None, native=modality in ("US", "IVUS")
            )
        if count < frames:
            raise damaged(f"it holds {count} of its {frames} frames")
