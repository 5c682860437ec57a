"""PNG, BMP and JPEG files, decoded at their full depth."""

import warnings
from typing import IO

import imagecodecs
import numpy as np
from PIL import Image, UnidentifiedImageError

from scatterbench.data.importing.formats.display import ORIENTATION_TAG, Display
from scatterbench.data.importing.formats.limits import MAX_FRAME_PIXELS, UnusableError, check_frames
from scatterbench.data.pairs import Frames

_BMP_BITS_AT = 28


def read_picture(file: IO[bytes], display: Display) -> Frames:
    try:
        # Pillow warns of large frames, which are checked here, and of flaws in unused EXIF tags.
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(file, formats=("PNG", "JPEG", "BMP")) as image,
        ):
            check_frames(1, image.size[::-1], 1)
            # A PNG's own `getexif` would decode the pixels.
            orientation = Image.Image.getexif(image).get(ORIENTATION_TAG)
            return display.upright(_pixels(image, file, display), orientation)
    except Image.DecompressionBombError:
        raise UnusableError(f"it is past the limit of {MAX_FRAME_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise ValueError("not a PNG, TIFF, BMP or JPEG image") from None


def _pixels(image: Image.Image, file: IO[bytes], display: Display) -> Frames:
    if image.format == "PNG" and getattr(image, "is_animated", False):
        raise UnusableError("it is an animated PNG. Save its frames as a TIFF stack")
    if image.mode == "P":
        palette = np.reshape(image.getpalette() or [], (-1, 3))
        return np.asarray(image if display.keeps_indices(palette) else image.convert("RGBA"))
    if image.format == "PNG":
        # Pillow would cut 16-bit colour to 8 bits.
        return imagecodecs.png_decode(_content(file))
    if image.format == "BMP" and image.mode == "1" and _content(file)[_BMP_BITS_AT] == 8:
        # Pillow would take each byte of a black-and-white picture for eight pixels.
        return imagecodecs.bmp_decode(_content(file)) > 0
    return np.asarray(image if image.mode in ("L", "1", "RGB") else image.convert("RGB"))


def _content(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read()
