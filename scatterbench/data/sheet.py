"""Contact sheets: labelled rows of small pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from scatterbench.data.pairs import Frames, as_float
from scatterbench.files import replacing

CELL, GAP, LINE, MARGIN, LABEL_WIDTH = 128, 6, 20, 14, 110


@dataclass(frozen=True)
class PictureRow:
    """One row of pictures, all drawn with black at 0 and white at `white`."""

    label: str
    frames: Frames
    white: float = 1.0


@dataclass(frozen=True)
class Panel:
    """Rows whose columns belong together, under a heading and a caption for each column."""

    heading: str
    captions: Sequence[str]
    strips: Sequence[PictureRow]


def white_point(frames: Frames) -> float:
    """A level that shows dim frames well and ignores a few hot pixels."""
    return float(np.quantile(as_float(frames), 0.999)) or 1.0


def to_bytes(frames: Frames, white: float) -> Frames:
    """Frames as 8-bit grey or RGB for display."""
    return np.rint(np.clip(as_float(frames) / white, 0, 1) * 255).astype(np.uint8)


def draw_sheet(path: Path, title: str, panels: Sequence[Panel]) -> Path:
    font, large = ImageFont.load_default(13), ImageFont.load_default(16)
    columns = max(len(panel.captions) for panel in panels)
    width = max(LABEL_WIDTH + columns * (CELL + GAP), round(large.getlength(title))) + 2 * MARGIN
    mode = "RGB" if any(s.frames.ndim == 4 for panel in panels for s in panel.strips) else "L"
    sheet = Image.new(mode, (width, _height([len(panel.strips) for panel in panels])), "white")
    pen = ImageDraw.Draw(sheet)
    pen.text((MARGIN, MARGIN), title, "black", large)
    lefts = [MARGIN + LABEL_WIDTH + column * (CELL + GAP) for column in range(columns)]
    top = MARGIN + LINE + GAP
    for panel in panels:
        pen.text((MARGIN, top + GAP), panel.heading, "black", large)
        for left, caption in zip(lefts, panel.captions, strict=False):
            while font.getlength(caption) > CELL:
                caption = "…" + caption[2:]
            pen.text((left, top + GAP + LINE), caption, "black", font)
        top += 2 * LINE + GAP
        for strip in panel.strips:
            pen.text((MARGIN, top + CELL // 2), strip.label, "black", font, anchor="lm")
            for left, frame in zip(lefts, to_bytes(strip.frames, strip.white), strict=False):
                sheet.paste(_fit(frame), (left, top))
            top += CELL + GAP
    with replacing(path) as scratch:
        sheet.save(scratch, compress_level=3)
    return path


def is_sheet_of_pairs(path: Path) -> bool:
    """Known by its layout: a picture of panels with two strips each, in white margins."""
    try:
        with Image.open(path, formats=["PNG"]) as picture:
            panels, rest = divmod(picture.height - _height([]), _height([2]) - _height([]))
            if picture.mode not in ("L", "RGB") or panels < 1 or rest:
                return False
            pixels = np.asarray(picture)
    except (OSError, Image.DecompressionBombError):
        return False
    # Letters may overhang a margin by a pixel or two.
    edge = MARGIN - 2
    margins = (pixels[:edge], pixels[-edge:], pixels[:, :edge], pixels[:, -edge:])
    return all((margin == 255).all() for margin in margins) and bool(pixels.min() < 255)


def _height(strips_by_panel: Sequence[int]) -> int:
    panels = sum(2 * LINE + GAP + strips * (CELL + GAP) for strips in strips_by_panel)
    return panels + LINE + GAP + 2 * MARGIN


def _fit(frame: Frames) -> Image.Image:
    scale = CELL / max(frame.shape[:2])
    size = (max(1, round(frame.shape[1] * scale)), max(1, round(frame.shape[0] * scale)))
    resampling = Image.Resampling.NEAREST if scale >= 1 else Image.Resampling.BOX
    return Image.fromarray(frame).resize(size, resampling)
