"""DICOM out: stills and clips as Secondary Capture, marked as what a camera saw of a screen."""

import datetime
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, BinaryIO

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.tag import Tag
from pydicom.valuerep import DSfloat

from sonolens.errors import InputError
from sonolens.media.study import Study
from sonolens.media.video import fitted
from sonolens.vision.geometry import Array, Size

SOP_CLASSES = (uid.SecondaryCaptureImageStorage, uid.MultiFrameTrueColorSecondaryCaptureImageStorage)
MAX_PIXEL_BYTES = 1 << 30  # a clip is sent to the PACS from memory
SAME_SCALE = 0.01
MOST_TIMED_FRAMES = 6000  # their intervals must fit in one 64 KiB element
DERIVATION = "Photographed from the scanner's display, flattened and restored by Sonolens. Not for diagnosis."
Scale = tuple[float, float]  # millimetres to a pixel across and down, from a ruler


class Capture:
    """One DICOM object. Frames with no image are black, so that time runs true.

    The header comes first but depends on every frame, so the pixels wait in `spool`.
    """

    def __init__(self, study: Study, size: Size, spool: BinaryIO, max_bytes: int = MAX_PIXEL_BYTES) -> None:
        self._study, self._size, self._spool, self._max_bytes = study, size, spool, max_bytes
        self._times_s: list[float] = []
        self._scales: list[Scale | None] = []  # of the frames that have an image

    def add(self, image: Array | None, time_s: float, mm_per_px: Scale | None = None) -> None:
        (width, height), count = self._size, len(self._times_s) + 1
        if count * width * height * 3 > self._max_bytes or count > MOST_TIMED_FRAMES:
            limit = f"{self._max_bytes >> 20} MiB of pixels or {MOST_TIMED_FRAMES} frames"
            raise InputError("too_large", f"A DICOM clip holds at most {limit}. Use a smaller size or a shorter clip.")
        self._spool.write(bytes(width * height * 3) if image is None else fitted(image, self._size).tobytes())
        self._times_s.append(time_s)
        if image is not None:
            reduced = image.shape[1] > width or image.shape[0] > height
            self._scales.append(None if reduced else mm_per_px)

    def write(self, file: BinaryIO) -> None:
        count, (width, height) = len(self._times_s), self._size
        dataset = _described(self._study, SOP_CLASSES[count > 1])
        dataset.Rows, dataset.Columns, dataset.SamplesPerPixel = height, width, 3
        dataset.PhotometricInterpretation, dataset.PlanarConfiguration = "RGB", 0
        dataset.BitsAllocated, dataset.BitsStored, dataset.HighBit, dataset.PixelRepresentation = 8, 8, 7, 0
        self._spool.write(bytes(self._spool.tell() % 2))  # every element has an even length
        self._spool.seek(0)
        dataset.add_new("PixelData", "OB", self._spool)
        if count > 1:
            steps_ms = np.diff(self._times_s, prepend=self._times_s[0]).clip(0) * 1000
            dataset.NumberOfFrames, dataset.FrameIncrementPointer = count, Tag("FrameTimeVector")
            dataset.FrameTimeVector = [f"{step:.7g}" for step in steps_ms]
        if spacing := _shared_spacing(self._scales):
            dataset.PixelSpacing = [DSfloat(round(value, 6)) for value in spacing[::-1]]  # rows first
            dataset.PixelSpacingCalibrationType = "FIDUCIAL"
            dataset.PixelSpacingCalibrationDescription = "The scanner's on-screen depth ruler"
        dataset.save_as(file, enforce_file_format=True)


def _shared_spacing(scales: Sequence[Scale | None]) -> list[float] | None:
    """One spacing holds for a whole object, so it is given only if every image has the same."""
    known = np.array([scale for scale in scales if scale])
    if not scales or len(known) < len(scales) or (np.ptp(known, axis=0) > SAME_SCALE * known[0]).any():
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
