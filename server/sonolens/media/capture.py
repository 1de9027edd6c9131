"""DICOM out: stills and clips as Secondary Capture, marked as what a camera saw of a screen."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, BinaryIO

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.tag import Tag
from pydicom.valuerep import DSfloat

from sonolens.errors import InputError
from sonolens.media.study import Study
from sonolens.media.video import fitted
from sonolens.vision.geometry import Array, Size, size_of

SOP_CLASSES = (uid.SecondaryCaptureImageStorage, uid.MultiFrameTrueColorSecondaryCaptureImageStorage)
MAX_PIXEL_BYTES = 1 << 30  # a DICOM clip is built in memory
SAME_SCALE = 0.01
MOST_TIMED_FRAMES = 6000  # their intervals must fit in one 64 KiB element
DERIVATION = "Photographed from the scanner's display, flattened and restored by Sonolens. Not for diagnosis."


@dataclass(frozen=True, eq=False)
class Captured:
    image: Array | None
    time_s: float | None = None
    mm_per_px: tuple[float, float] | None = None  # across and down, from a ruler


class Capture:
    """One DICOM object. Frames with no image are black, so that time runs true."""

    def __init__(self, study: Study, max_bytes: int = MAX_PIXEL_BYTES) -> None:
        self._study, self._max_bytes = study, max_bytes
        self._frames: list[Captured] = []
        self._size: Size | None = None

    @property
    def empty(self) -> bool:
        return self._size is None

    def add(self, frame: Captured) -> None:
        if frame.image is not None:
            self._size = self._size or size_of(frame.image)
            reduced = frame.image.shape[1] > self._size[0] or frame.image.shape[0] > self._size[1]
            frame = Captured(fitted(frame.image, self._size), frame.time_s, None if reduced else frame.mm_per_px)
        self._frames.append(frame)
        width, height = self._size or (0, 0)
        if len(self._frames) * width * height * 3 > self._max_bytes or len(self._frames) > MOST_TIMED_FRAMES:
            limit = f"{self._max_bytes >> 20} MiB of pixels or {MOST_TIMED_FRAMES} frames"
            raise InputError("too_large", f"A DICOM clip holds at most {limit}. Use a smaller size or a shorter clip.")

    def write(self, file: BinaryIO) -> None:
        if self._size is None:
            raise InputError("no_image", "No frame has an image.")
        frames, (width, height) = self._frames, self._size
        dataset = _described(self._study, SOP_CLASSES[len(frames) > 1])
        dataset.Rows, dataset.Columns, dataset.SamplesPerPixel = height, width, 3
        dataset.PhotometricInterpretation, dataset.PlanarConfiguration = "RGB", 0
        dataset.BitsAllocated, dataset.BitsStored, dataset.HighBit, dataset.PixelRepresentation = 8, 8, 7, 0
        black = bytes(width * height * 3)
        dataset.add_new(
            "PixelData", "OB", b"".join(black if each.image is None else each.image.data for each in frames)
        )
        if len(frames) > 1:
            steps_ms = np.diff([each.time_s or 0 for each in frames], prepend=frames[0].time_s or 0).clip(0) * 1000
            dataset.NumberOfFrames, dataset.FrameIncrementPointer = len(frames), Tag("FrameTimeVector")
            dataset.FrameTimeVector = [f"{step:.7g}" for step in steps_ms]
        if spacing := _shared_spacing(frames):
            dataset.PixelSpacing = [DSfloat(round(value, 6)) for value in spacing[::-1]]  # rows first
            dataset.PixelSpacingCalibrationType = "FIDUCIAL"
            dataset.PixelSpacingCalibrationDescription = "The scanner's on-screen depth ruler"
        dataset.save_as(file, enforce_file_format=True)


def _shared_spacing(frames: Sequence[Captured]) -> list[float] | None:
    """One spacing holds for a whole object, so it is given only if every image has the same."""
    scales = [each.mm_per_px for each in frames if each.image is not None]
    known = np.array([scale for scale in scales if scale])
    if len(known) < len(scales) or (np.ptp(known, axis=0) > SAME_SCALE * known[0]).any():
        return None
    return list(np.median(known, axis=0))


def _described(study: Study, sop_class: uid.UID) -> Dataset:
    now, dataset = datetime.datetime.now().astimezone(), Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    fields: dict[Any, Any] = {
        "SpecificCharacterSet": "ISO_IR 192",
        "SOPClassUID": sop_class,
        "SOPInstanceUID": uid.generate_uid(None),
        "PatientName": study.patient_name,
        "PatientID": study.patient_id,
        "PatientBirthDate": f"{study.birth_date:%Y%m%d}" if study.birth_date else "",
        "PatientSex": study.sex,
        "StudyInstanceUID": study.study_uid,
        "StudyDate": f"{study.study_date:%Y%m%d}" if study.study_date else "",
        "StudyTime": "",
        "StudyID": "",
        "StudyDescription": study.description,
        "AccessionNumber": study.accession_number,
        "ReferringPhysicianName": "",
        "SeriesInstanceUID": uid.generate_uid(None),
        "SeriesNumber": 1,
        "SeriesDescription": "Camera capture of the display",
        "Laterality": "",
        "Modality": "US",
        "InstanceNumber": 1,
        "PatientOrientation": "",
        "ImageType": ["DERIVED", "SECONDARY"],
        "ConversionType": "DV",
        "DerivationDescription": DERIVATION,
        "BurnedInAnnotation": "YES",  # also for a scan area: text drawn over tissue remains
        "LossyImageCompression": "01",
        "DateOfSecondaryCapture": f"{now:%Y%m%d}",
        "TimeOfSecondaryCapture": f"{now:%H%M%S}",
        "SecondaryCaptureDeviceManufacturerModelName": "Sonolens",
        "SecondaryCaptureDeviceSoftwareVersions": version("sonolens"),
    }
    dataset.update(fields)
    return dataset
