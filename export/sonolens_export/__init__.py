"""Checkpoint to checked ONNX, with its metadata. Needs the `train` extra."""
