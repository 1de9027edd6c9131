"""Photos, video and DICOM, in and out. Images are RGB uint8."""
