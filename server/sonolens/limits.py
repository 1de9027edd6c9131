"""Bounds on input, set above real use. They are checked before the memory is spent."""

from sonolens.errors import InputError

MAX_PIXELS = 120_000_000  # a 108-megapixel phone fits
MAX_OUTPUT_SIDE_PX = 4096


def check_pixels(width: int, height: int, max_pixels: int) -> None:
    if width * height > max_pixels:
        raise InputError("too_many_pixels", f"The image is {width}x{height}; the limit is {max_pixels:,} pixels.")
