"""PNG, BMP, JPEG and TIFF files, decoded at their full depth."""

import io
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, UnidentifiedImageError

from scatterbench.data.importing.arrays import on_disk
from scatterbench.data.importing.layout import Layout, array_frames
from scatterbench.data.importing.limits import MAX_FRAME_PIXELS, UnusableError, check_frames
from scatterbench.data.pairs import Frames

PICTURE_SUFFIXES = (".png", ".bmp", ".jpg", ".jpeg")
TIFF_SUFFIXES = (".tif", ".tiff")


def read_picture(path: Path) -> Frames:
    with path.open("rb") as file, _identify(file) as image:
        check_frames(1, image.size[::-1], 1)
        if image.format == "PNG":
            import imagecodecs

            # Pillow would cut 16-bit colour to 8 bits.
            file.seek(0)
            return imagecodecs.png_decode(file.read())
        return np.asarray(image if image.mode in ("L", "1", "RGB") else image.convert("RGB"))


def _identify(file: io.BufferedReader) -> Image.Image:
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            return Image.open(file, formats=("PNG", "JPEG", "BMP"))
    except Image.DecompressionBombError:
        raise UnusableError(f"it is past the limit of {MAX_FRAME_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise UnusableError("it is truncated, or is not a PNG, JPEG or BMP image") from None


def tiff_frames(path: Path, named: bool) -> Iterator[Frames]:
    """Each page but thumbnails. `named` says that the file's name names one object."""
    import tifffile

    with path.open("rb") as file, tifffile.TiffFile(file) as tiff:
        count, first = len(tiff.pages), tiff.pages.first
        # The library reads a cut-off stack as a shorter one. A whole one ends with a null link.
        file.seek(tiff.pages.next_page_offset)
        if file.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize):
            raise UnusableError("it is truncated")
        shape = (first.imagelength, first.imagewidth)
        check_frames(count, shape, first.dtype.itemsize)
        if count == 1 and (images := _stated_frames(tiff)) > 1:
            dtype = first.dtype.newbyteorder(tiff.byteorder)
            stack = on_disk(file, first.dataoffsets[0], (images, *first.shape), dtype)
            yield from array_frames(stack, "NHWC"[: len(stack.shape)], Layout(""))
            return
        for page in tiff.pages:
            if page.is_reduced and page.shape != first.shape:
                continue
            check_frames(
                page.imagedepth * page.samplesperpixel, (page.imagelength, page.imagewidth), 1
            )
            values = _page_values(page, tiff.is_imagej)
            if page.axes != "SYX":
                yield values
            elif page.photometric == tifffile.PHOTOMETRIC.RGB and (named or not tiff.is_shaped):
                yield np.moveaxis(values, 0, -1)
            else:
                # tifffile saves a stack of three or four frames as the planes of one colour image.
                yield from values


def _stated_frames(tiff: Any) -> int:
    """ImageJ, past 4 GB, and tifffile, on request, write a whole stack behind a single page."""
    if tiff.is_imagej:
        return int(tiff.imagej_metadata.get("images", 1))
    if "truncated" in tiff.pages.first.description:
        return int(tiff.series[0].size // tiff.pages.first.size)
    return 1


def _page_values(page: Any, imagej: bool) -> Frames:
    from tifffile import PHOTOMETRIC

    if page.axes not in ("YX", "YXS", "SYX") or page.photometric == PHOTOMETRIC.SEPARATED:
        raise UnusableError("its pages are neither grey nor RGB images")
    values = page.asarray(maxworkers=1)
    if page.photometric == PHOTOMETRIC.MINISWHITE and values.dtype.kind in "bu":
        return ~values if values.dtype.kind == "b" else (1 << page.bitspersample) - 1 - values
    # ImageJ's palette is only a way to display the measured values.
    if page.photometric == PHOTOMETRIC.PALETTE and not imagej:
        palette = page.colormap.T
        return (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)[values]
    return values
