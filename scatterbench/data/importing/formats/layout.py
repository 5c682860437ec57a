"""Which axis of an array counts the frames, and which are a frame's rows, columns and colours."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from scatterbench.data.imported import Shape
from scatterbench.data.importing.formats.arrays import Array
from scatterbench.data.importing.formats.limits import BLOCK_BYTES, UnusableError, check_frames
from scatterbench.data.importing.wording import counted, spell_shape
from scatterbench.data.pairs import Frames
from scatterbench.errors import InputError

CHANNELS = (1, 3, 4)
# A reading whose frames are this many times more oblong than the other's is the wrong one.
CLEARLY_LONGER = 2
SMALLEST_GUESSED_SIDE = 4
_LARGEST_BLOCK_BYTES = 512 << 20

Size = int | Shape
# Axes, and the size of a frame.
Reading = tuple[str, Shape | None]


def as_shape(size: Size | None) -> Shape | None:
    """One number means a square."""
    return (size, size) if isinstance(size, int) else size and (size[0], size[1])


@dataclass(frozen=True)
class Layout:
    """What the user said of one side's arrays, with the start of the flags that say it.

    `axes` has a letter for each axis: N frames, H rows, W columns, C colours, P flattened pixels.
    `stacked` says that a file which is not named by an id must hold many frames.
    """

    flag: str
    axes: str | None = None
    shape: Shape | None = None
    stacked: bool = False

    def __post_init__(self) -> None:
        if self.axes is None:
            return
        letters = set(self.axes)
        if len(letters) < len(self.axes) or letters - {"N", "C"} not in ({"H", "W"}, {"P"}):
            raise InputError(
                f"{self.flag}axes takes H and W, or P, with N and C if need be, each once, "
                f"as in NHW, HWCN or NP; not {self.axes!r}."
            )


def find_axes(array: Array, layout: Layout, named: bool, earlier: Reading | None) -> str:
    """The axes of an array. `named` says that its file or key names one object.

    `earlier` is how the last array of the same source was read.
    """
    if array.dtype.kind not in "biuf":
        complex_field = array.dtype.kind == "c" or array.dtype.names == ("real", "imag")
        held = "complex numbers. Save their intensity" if complex_field else f"{array.dtype} values"
        raise UnusableError(f"it is not real-valued: it holds {held}")
    if not array.shape or 0 in array.shape:
        raise UnusableError("it holds no frames")
    subject = f"its shape, {spell_shape(array.shape)},"
    if layout.axes:
        one_or_many = {layout.axes, layout.axes.replace("N", "")}
        readings = [axes for axes in one_or_many if len(axes) == len(array.shape)]
        if not readings:
            raise UnusableError(f"{subject} does not fit {layout.flag}axes {layout.axes}")
    elif array.axes:
        readings = [array.axes]
    elif earlier and earlier in [(a, frame_shape(array, a, layout)) for a in _candidates(array)]:
        readings = [earlier[0]]
    else:
        shape = layout.shape or (earlier and earlier[1])
        readings = _fitting(array, layout, shape) if shape else []
        if not readings and not layout.shape:
            readings = _likely(array, layout, named)
        if len(readings) == 1:
            readings = _frames_or_colours(array, readings[0], layout, named)
    if len(readings) == 1 and frame_shape(array, readings[0], layout):
        return readings[0]
    if len(readings) > 1:
        flags = " or ".join(f"{layout.flag}axes {axes}" for axes in readings)
        meanings = " or ".join(describe_axes(array, axes, layout) for axes in readings)
        raise UnusableError(f"{subject} could be {meanings}. To say which, add {flags}")
    if layout.shape:
        raise UnusableError(f"{subject} does not hold frames of {spell_shape(layout.shape)}")
    raise UnusableError(
        f"{subject} does not show where the frames are. Give their size with "
        f"{layout.flag}shape HxW, or give {layout.flag}axes a letter for each axis: "
        "N for frames, H for rows, W for columns and C for colour channels"
    )


def frame_shape(array: Array, axes: str, layout: Layout) -> Shape | None:
    """None if flattened pixels do not make a frame."""
    sizes = dict(zip(axes, array.shape, strict=True))
    if "P" not in sizes:
        return sizes["H"], sizes["W"]
    side = math.isqrt(sizes["P"])
    shape = layout.shape or (side, side)
    return shape if math.prod(shape) == sizes["P"] else None


def describe_axes(array: Array, axes: str, layout: Layout) -> str:
    count = array.shape[axes.index("N")] if "N" in axes else 1
    size = spell_shape(frame_shape(array, axes, layout) or ())
    coloured = "C" in axes and array.shape[axes.index("C")] > 1
    return f"{counted(count, 'colour frame' if coloured else 'frame')} of {size}"


def array_frames(array: Array, axes: str, layout: Layout) -> Iterator[Frames]:
    """Each frame, H×W or H×W×C, read a block at a time."""
    sizes = dict(zip(axes, array.shape, strict=True))
    count, shape = sizes.get("N", 1), frame_shape(array, axes, layout)
    assert shape is not None
    if sizes.get("C", 1) not in CHANNELS:
        raise UnusableError(
            f"it has {sizes['C']} channels, not 1, 3 or 4. Save the one that you need"
        )
    frame_bytes = array.dtype.itemsize * sizes.get("C", 1) * math.prod(shape)
    check_frames(count, shape, frame_bytes // math.prod(shape))
    step = max(1, BLOCK_BYTES // frame_bytes)
    if array.chunks and "N" in axes:
        # Whole chunks, so that none is decompressed twice.
        chunk = array.chunks[axes.index("N")]
        step = min(-(-step // chunk) * chunk, max(1, _LARGEST_BLOCK_BYTES // frame_bytes))
    order = [axes.index(letter) for letter in "NHWPC" if letter in axes]
    for start in range(0, count, step):
        index = tuple(slice(start, start + step) if a == "N" else slice(None) for a in axes)
        block = array.read(index).transpose(order)
        for frame in block if "N" in axes else block[np.newaxis]:
            if "P" in axes:
                unflattened = (*shape, *frame.shape[1:])
                frame = frame.reshape(unflattened, order="F" if array.matlab else "C")
            # A view would keep its whole block in memory while the next is read.
            yield frame.copy()
        del block, frame


def _candidates(array: Array) -> list[str]:
    """Every usual reading, with the custom of the program that wrote the array first."""
    python = ("P", "HW", "NP", "PN", "NHW", "HWC", "HWN", "NHWC", "NCHW", "HWCN", "HWNC")
    matlab = ("P", "HW", "PN", "NP", "HWN", "HWC", "NHW", "HWCN", "NHWC", "NCHW", "HWNC")
    return [
        axes
        for axes in (matlab if array.matlab else python)
        if len(axes) == len(array.shape)
        and ("C" not in axes or array.shape[axes.index("C")] in CHANNELS)
    ]


def _fitting(array: Array, layout: Layout, shape: Shape) -> list[str]:
    return [axes for axes in _candidates(array) if frame_shape(array, axes, layout) == shape][:1]


def _frames_or_colours(array: Array, axes: str, layout: Layout, named: bool) -> list[str]:
    """Three planes may be colours in a file of one object, or where MATLAB keeps colours."""
    if len(axes) != 3 or "N" not in axes or array.shape[axes.index("N")] != 3:
        return [axes]
    if named and axes == "HWN":
        return ["HWC"]
    is_stack = not named and (layout.stacked or axes == "NHW")
    return [axes] if is_stack else [axes.replace("N", "C"), axes]


def _likely(array: Array, layout: Layout, named: bool) -> list[str]:
    """The one reading that the shape points to, or those that it leaves open."""
    frames = {
        axes: shape
        for axes in _candidates(array)
        if (shape := frame_shape(array, axes, layout)) and min(shape) > 1
        if "P" not in axes or shape[0] >= SMALLEST_GUESSED_SIDE
    }
    if len(array.shape) == 2:
        if "HW" in frames and (named or (not layout.stacked and len(set(array.shape)) == 1)):
            return ["HW"]
        flat = [axes for axes in frames if axes != "HW"]
        flat = flat if array.matlab else flat[:1]
        return flat if layout.stacked or "HW" not in frames else ["HW", *flat]
    if len(array.shape) != 3:
        # A side of three or four pixels is more likely the colours, or a few frames.
        likely = sorted(frames, key=lambda axes: min(frames[axes]) <= max(CHANNELS))[:1]
        if likely == ["NHWC"] and "HWNC" in frames:
            customary, other = (max(frames[a]) / min(frames[a]) for a in ("NHWC", "HWNC"))
            if customary > (1 if other == 1 else CLEARLY_LONGER * other):
                return ["NHWC", "HWNC"]
        return likely
    if array.shape[2] in CHANNELS and min(array.shape[:2]) > max(CHANNELS):
        return ["HWC" if named or not array.matlab else "HWN"]
    stacks = [axes for axes in frames if "C" not in axes]
    square = [axes for axes in stacks if frames[axes][0] == frames[axes][1]]
    if len(stacks) == 2 and square == stacks[1:]:
        # MAT files are often written from Python, but NumPy files seldom put the frames last.
        return square if array.matlab else stacks
    if len(stacks) < 2 or square:
        return stacks[:1]
    customary, other = (max(frames[axes]) / min(frames[axes]) for axes in stacks)
    if customary > CLEARLY_LONGER * other:
        return stacks[1:] if array.matlab else stacks
    return stacks if array.matlab and other < CLEARLY_LONGER * customary else stacks[:1]
