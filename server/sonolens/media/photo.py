"""Still images: decoded upright, and encoded with no metadata."""

import contextlib
import io
import re
from collections.abc import Iterator
from typing import BinaryIO

import cv2
import numpy as np
import pillow_heif
import simplejpeg
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from sonolens.errors import InputError
from sonolens.limits import check_pixels
from sonolens.vision.geometry import Array

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF")
ANIMATED_FORMATS = ("GIF", "WEBP", "PNG", "AVIF", "TIFF")  # the further images of an MPO or a HEIC are not frames
SIGNATURE = re.compile(rb"\xff\xd8\xff|\x89PNG|GIF8|II\*\0|MM\0\*|....ftyp(heic|heix|mif1|avif)", re.DOTALL)
JPEG_QUALITY = 85
REDUCED_PIXELS = 10_000_000  # no screenshot is this large, and such a photo is reduced past its finest colour

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
Image.MAX_IMAGE_PIXELS = None  # check_pixels applies our own limit, with our own message


def damaged(cause: object) -> InputError:
    return InputError("damaged", f"The file is truncated or damaged: {cause}.")


@contextlib.contextmanager
def reporting_damage() -> Iterator[None]:
    """Decoders raise almost anything on a broken file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise damaged(str(error).rstrip(".\n") or type(error).__name__) from error


def open_image(file: BinaryIO, max_pixels: int) -> Image.Image | None:
    """Read the header alone. None if the file is no kind of still image."""
    with reporting_damage():
        try:
            image = Image.open(file, formats=FORMATS)
        except UnidentifiedImageError:
            file.seek(0)
            if SIGNATURE.match(file.read(12)):
                raise damaged("its header is incomplete") from None
            return None
    check_pixels(*image.size, max_pixels)
    return image


def pixels_of(image: Image.Image) -> Array:
    with reporting_damage():
        image = ImageOps.exif_transpose(image)
        if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips these at 255
            levels = np.asarray(image)
            full_scale = 65535 if image.mode != "F" else max(1.0, float(levels.max()))
            return cv2.cvtColor(
                cv2.convertScaleAbs(levels.astype(np.float32), alpha=255 / full_scale), cv2.COLOR_GRAY2RGB
            )
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
        return np.asarray(image.convert("RGB"))


def _orientation(image: Image.Image) -> object:
    with contextlib.suppress(Exception):  # broken metadata does not spoil the pixels
        return image.getexif().get(ExifTags.Base.Orientation)
    return None


def _upright(pixels: Array, orientation: object) -> Array:
    """By its EXIF orientation."""
    pixels = cv2.transpose(pixels) if orientation in (5, 6, 7, 8) else pixels
    for flip, orientations in ((1, (2, 6)), (-1, (3, 7)), (0, (4, 8))):
        if orientation in orientations:
            cv2.flip(pixels, flip, pixels)
    return pixels


def decode_photo(encoded: bytes, max_pixels: int, quick: bool = False) -> Array:
    """`quick` takes a fifth less time over a JPEG, for errors smaller than those of encoding it again."""
    image = open_image(io.BytesIO(encoded), max_pixels)
    if image is None:
        raise InputError("not_an_image", f"This is not an image. Sonolens reads {', '.join(FORMATS)} and DICOM.")
    # Nearly every camera frame comes this way, which spares it two copies. It takes only flawless files.
    if image.format in ("JPEG", "MPO") and image.mode != "CMYK":
        coarse_colour = quick or image.width * image.height > REDUCED_PIXELS
        with contextlib.suppress(ValueError):
            pixels = simplejpeg.decode_jpeg(encoded, fastdct=quick, fastupsample=coarse_colour)
            return _upright(pixels, _orientation(image))
    return pixels_of(image)


def encode_jpeg(image: Array, quality: int = JPEG_QUALITY) -> bytes:
    return bytes(simplejpeg.encode_jpeg(np.ascontiguousarray(image), quality, colorsubsampling="420"))


def encode_png(image: Array) -> bytes:
    return cv2.imencode(".png", cv2.cvtColor(image, cv2.COLOR_RGB2BGR))[1].tobytes()
