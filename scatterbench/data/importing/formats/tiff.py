"""TIFF files: single pages, stacks, and the channels of ImageJ, OME and planar files."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import IO, Any

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from scatterbench.data.importing.formats.arrays import on_disk
from scatterbench.data.importing.formats.display import ORIENTATION_TAG, Display
from scatterbench.data.importing.formats.layout import Layout
from scatterbench.data.importing.formats.limits import UnusableError, check_frames
from scatterbench.data.pairs import Frames

_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
_OTHER_CHANNELS = (
    "it has {} channels, which are not red, green and blue. Save the one that you need"
)


def tiff_frames(file: IO[bytes], display: Display, layout: Layout, named: bool) -> Iterator[Frames]:
    """Each frame but thumbnails. `named` says that the file's name names one object."""
    # The other files of a long recording are read in their own turn.
    with tifffile.TiffFile(file, _multifile=False, is_mmstack=False, is_ndtiff=False) as tiff:
        count = len(tiff.pages)
        # The library reads a cut-off stack as a shorter one. A whole one ends with a null link.
        file.seek(tiff.pages.next_page_offset)
        if file.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize):
            raise UnusableError("it is truncated")
        first = max((_page(tiff, index) for index in range(min(count, 2))), key=_area)
        planes = _stated_planes(tiff) if count == 1 else count
        check_frames(planes, (first.imagelength, first.imagewidth), first.dtype.itemsize)
        if tiff.is_shaped and first.axes == "YX" and first.imagewidth in (3, 4) and planes > 4:
            raise UnusableError(
                f"its pages are {first.imagewidth} pixels wide, as when colour channels are saved "
                "as grey. Save it with photometric='rgb'"
            )

        def plane(index: int) -> Frames:
            if planes == count:
                page = _page(tiff, index)
                check_frames(page.size // (area := _area(page)), (area,), page.dtype.itemsize)
                return _shown(page.asarray(maxworkers=1), page, tiff, display)
            dtype = first.dtype.newbyteorder(tiff.byteorder)
            stack = on_disk(file, first.dataoffsets[0], (planes, *first.shape), dtype)
            return _shown(stack.read((slice(index, index + 1),))[0], first, tiff, display)

        if _channels_are_frames(tiff, layout, named):
            yield from map(plane, range(planes)) if planes > 1 else np.moveaxis(plane(0), -1, 0)
            return
        for channels in _planes_of_each_frame(tiff, planes):
            if count > 1 and _is_thumbnail(tiff, channels[0], first):
                display.remark("Passed over a thumbnail")
                continue
            if len(channels) not in (1, 3):
                raise UnusableError(_OTHER_CHANNELS.format(len(channels)))
            frame = plane(channels[0]) if len(channels) == 1 else np.dstack([*map(plane, channels)])
            has_alpha = any(first.extrasamples) or first.photometric == PHOTOMETRIC.RGB
            if frame.ndim == 3 and frame.shape[2] != 3 and not has_alpha:
                raise UnusableError(_OTHER_CHANNELS.format(frame.shape[2]))
            yield frame


def _page(tiff: Any, index: int) -> Any:
    """Some cameras list only a thumbnail, and hang the frame below it."""
    page = tiff.pages.get(index)
    return max([page, *(page.pages or ())], key=_area) if page.is_reduced else page


def _is_thumbnail(tiff: Any, index: int, full: Any) -> bool:
    """Whether a page is marked as one, or is first or last and of half the size at most."""
    page, outermost = _page(tiff, index), index in (0, len(tiff.pages) - 1)
    marked = page.is_reduced and page.shape != full.shape
    return bool(marked or (outermost and 4 * _area(page) <= _area(full)))


def _area(page: Any) -> int:
    return page.imagelength * page.imagewidth


def _stated_planes(tiff: Any) -> int:
    """ImageJ, past 4 GB, and tifffile, on request, write a whole stack behind a single page."""
    if tiff.is_imagej:
        return int(tiff.imagej_metadata.get("images", 1))
    if "truncated" in tiff.pages.first.description:
        return int(tiff.series[0].size // tiff.pages.first.size)
    return 1


def _channels_are_frames(tiff: Any, layout: Layout, named: bool) -> bool:
    """Unless it is told the axes, tifffile labels a stack's frames as channels."""
    first = tiff.pages.first
    if tiff.is_imagej:
        stated = tiff.imagej_metadata
        count = stated.get("channels", 1)
        doubtful = stated.get("mode") == "grayscale" and stated.get("images") == count > 1
    elif tiff.is_ome:
        count, header = len(tiff.pages), first.description
        unnamed = 'Creator="tifffile' in header and not re.search("<Channel[^>]* Name=", header)
        doubtful = unnamed and [series.axes for series in tiff.series] == ["CYX"] and count > 1
    else:
        count = first.samplesperpixel
        doubtful = first.axes == "SYX" and tiff.is_shaped and len(tiff.pages) == 1
        if doubtful and (axes := tiff.shaped_metadata[0].get("axes")):
            return not set(axes) & set("CS")
    if not doubtful or layout.axes:
        return doubtful and "C" not in (layout.axes or "")
    if named and count == 3:
        return False
    colours = f"{layout.flag}axes CHW if they are colours, or " * (count == 3)
    raise UnusableError(
        f"its header lists {count} channels, but tifffile also saves frames in that way. "
        f"Add {colours}{layout.flag}axes NHW only if they are separate frames"
    )


def _planes_of_each_frame(tiff: Any, planes: int) -> Iterator[Sequence[int]]:
    # Pages that were appended one by one are a series each, and listing those takes quadratic time.
    appended = len(tiff.pages) > 2 and all(tiff.pages.get(index).is_shaped for index in (1, 2))
    if planes == 1 or appended or all(_channel_axis(series) is None for series in tiff.series):
        yield from ([index] for index in range(planes))
        return
    for series in tiff.series:
        count, axis = series.size // series.keyframe.size, _channel_axis(series)
        # A plane that is in another file has no page here.
        pages = range(count) if series.is_truncated else [p and p.index for p in series]
        rows = np.arange(count).reshape(-1, 1)
        if axis is not None:
            grid = rows.reshape(*series.shape[: axis + 1], -1)
            rows = np.moveaxis(grid, axis, -1).reshape(-1, series.shape[axis])
        for row in rows:
            if not series.keyframe.is_subifd and (
                here := [pages[i] for i in row if pages[i] is not None]
            ):
                yield here


def _channel_axis(series: Any) -> int | None:
    """The axis along which a series' pages are channels. Unnamed axes are read as NCHW."""
    axes = "NCYX" if series.axes == "QQYX" and series.shape[1] == 3 else series.axes
    for axis, letter in enumerate(axes):
        if letter in "CS" and math.prod(series.shape[axis + 1 :]) >= series.keyframe.size:
            return axis
    return None


def _shown(values: Frames, page: Any, tiff: Any, display: Display) -> Frames:
    """A page's values, upright and with its samples last."""
    kind = page.photometric
    # Only the JPEG decoder turns YCbCr into RGB.
    rgb = kind == PHOTOMETRIC.RGB or (kind == PHOTOMETRIC.YCBCR and page.compression in (6, 7))
    if page.axes not in ("YX", "YXS", "SYX") or not (rgb or kind in (*_GREY, PHOTOMETRIC.PALETTE)):
        raise UnusableError("its pages are neither grey nor RGB images")
    if page.axes == "SYX":
        values = np.moveaxis(values, 0, -1)
    if kind == PHOTOMETRIC.MINISWHITE and values.dtype.kind == "b":
        # One bit is a drawing, whose zero may be either colour. Only tifffile stores it as given.
        values = values if tiff.is_shaped and not display.inverts() else ~values
    elif kind == PHOTOMETRIC.MINISWHITE and values.dtype.kind == "u" and display.inverts():
        values = (1 << page.bitspersample) - 1 - values
    elif kind == PHOTOMETRIC.PALETTE and not tiff.is_imagej:
        palette = page.colormap.T
        palette = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)
        values = values if display.keeps_indices(palette) else palette[values]
    return display.upright(values, page.tags.valueof(ORIENTATION_TAG))
