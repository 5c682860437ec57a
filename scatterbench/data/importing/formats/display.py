"""What a file says about how to show it. Orientation is applied, and display tables are not."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from scatterbench.data.importing.formats.limits import UnusableError
from scatterbench.data.pairs import Frames

LUMA = np.array([0.299, 0.587, 0.114])
# For each value of the EXIF and TIFF tag: swap the axes, then step through the rows and columns.
ORIENTATIONS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}
ORIENTATION_TAG = 274
# A colour map has many entries, never jumps, and bends in few places by more than its rounding.
FEWEST_ENTRIES, LONGEST_STEP, ROUNDING, STRAIGHT_SHARE = 16, 32, 2, 0.8


@dataclass
class Display:
    """Treats one source's files alike, and tells `remark` what it did to a file.

    With `tables_applied`, files are read as 0.2.0 read them, for weights that it trained.
    """

    remark: Callable[[str], None]
    tables_applied: bool = False
    # Whether the source's films fill the whole range of levels, if their headers do not say.
    full_range: bool | None = None
    _kept_indices: bool | None = None

    def upright(self, frame: Frames, orientation: int | None) -> Frames:
        if orientation not in ORIENTATIONS or self.tables_applied:
            return frame
        self.remark("Turned frames upright by their orientation tag")
        swap, rows, columns = ORIENTATIONS[orientation]
        return (frame.swapaxes(0, 1) if swap else frame)[::rows, ::columns]

    def keeps_indices(self, palette: Frames) -> bool:
        """Whether a palette, N×3, only displays measured levels. If not, it holds the picture."""
        if np.array_equal(palette.T, [np.arange(len(palette))] * 3):
            return True
        kept = not self.tables_applied and is_colour_map(palette)
        if self._kept_indices not in (None, kept):
            raise UnusableError(
                "of its palette and an earlier file's, only one is a colour map, so their levels "
                "have no scale in common. Save the frames without palettes"
            )
        self._kept_indices = kept
        if kept:
            self.remark("Kept the stored levels, not the colours of their display table")
        return kept

    def inverts(self) -> bool:
        """Whether to invert a file whose zero is shown as white."""
        if not self.tables_applied:
            self.remark("Kept the stored levels, which viewers show inverted")
        return self.tables_applied


def is_colour_map(palette: Frames) -> bool:
    """A program that shrinks a file lists the colours in use, in no order or by brightness."""
    changes = np.diff(palette.astype(int), axis=0)
    # Nor does it list one colour again and again, but for padding. A table in steps does.
    stepped = np.trim_zeros(np.count_nonzero(changes, axis=1) > 0, "b")
    if len(stepped) >= FEWEST_ENTRIES and stepped.mean() <= 1 / 2:
        return True
    # The first and last entries often mark under- and overexposure.
    steps = changes[changes.any(axis=1)][1:-1]
    if len(steps) < FEWEST_ENTRIES or np.abs(steps).max() > LONGEST_STEP:
        return False
    if np.mean(np.abs(np.diff(steps, axis=0)).max(axis=1) <= ROUNDING) < STRAIGHT_SHARE:
        return False
    # A short list is padded with black.
    whole = len(palette) >= 256 and palette[-2:].any()
    rising = steps @ LUMA > 0
    return bool(whole or 0 < rising.sum() < len(rising))
