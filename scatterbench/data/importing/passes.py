"""An import's two passes over its frames: one to survey them, and one to store them.

Splits and scales depend on every frame, and no frame should wait on disk until they are known.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from scatterbench.data.imported import Half
from scatterbench.data.importing.loading import Pair, Progress, Side, halves, load_pairs
from scatterbench.data.importing.matching.pairing import Match
from scatterbench.data.importing.reader import Reader
from scatterbench.data.importing.spool import Spool
from scatterbench.data.pairs import Frames
from scatterbench.errors import InputError

# Of each side, this much may stay in memory between the passes, which saves decoding it again.
HELD_BYTES = 128 << 20

Keep = Callable[[Frames], None]


class Passes:
    """Whatever comes in twos here is the speckle's and then the targets'.

    `new_spools` take a `Spool`'s `keep` and `peaks`. `half` is given for side-by-side images.
    """

    def __init__(
        self,
        matches: Sequence[Match],
        readers: Sequence[Reader],
        new_spools: Sequence[Callable[..., Spool]],
        half: Half | None,
        sequences: bool,
        progress: Progress,
    ) -> None:
        self._matches, self._readers, self._new_spools = matches, readers, new_spools
        self._half, self._sequences, self._progress = half, sequences, progress
        inputs = {entry for match in matches for entry in match.inputs}
        targets = {entry for match in matches for entry in match.targets}
        self._files = list({entry.path for entry in inputs | targets})
        # Only sets with a file for each frame are held: a stack's length shows too late.
        self._expected = max(len(inputs), len(targets))
        self._held: list[list[Frames]] | None = [[], []]
        self._stamps = list(map(_stamp, self._files))
        self._fingerprints: list[list[bytes]] = []

    def survey(self, *keeps: Keep) -> tuple[list[Pair], list[Spool]]:
        """The pairs, and what was measured of their frames."""

        def hold(side: int, frame: Frames) -> None:
            keeps[side](frame)
            fits = self._expected * frame.nbytes <= HELD_BYTES
            if self._held and fits and len(self._held[side]) < self._expected:
                self._held[side].append(frame.copy())  # A crop could keep its whole frame alive.
            else:
                self._held = None

        pairs, spools = self._read([partial(hold, 0), partial(hold, 1)], again=False)
        self._fingerprints = [spool.fingerprints for spool in spools]
        return pairs, spools

    def store(self, *keeps: Keep) -> None:
        """Pass on the frames that were surveyed, in the same order."""
        held, self._held = self._held, None
        if held and self._stamps == list(map(_stamp, self._files)):
            for keep, frames in zip(keeps, held, strict=True):
                for frame in frames:
                    keep(frame)
        elif self._fingerprints != [s.fingerprints for s in self._read(keeps, again=True)[1]]:
            raise InputError("The files changed during the import. Import them once they are done.")

    def _read(self, keeps: Sequence[Keep], again: bool) -> tuple[list[Pair], list[Spool]]:
        def progress(done: int, total: int) -> None:
            self._progress(again * total + done, 2 * total)

        spools = [
            new(keep=keep, peaks=not again)
            for new, keep in zip(self._new_spools, keeps, strict=True)
        ]
        inputs, targets = map(Side, self._readers, spools)
        if self._half:
            cut = partial(halves, speckle_half=self._half)
            inputs = targets = Side(self._readers[0], *spools, cut=cut)
        return load_pairs(self._matches, inputs, targets, self._sequences, progress), spools


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:  # The reader will say what is wrong.
        return ()
    return status.st_ino, status.st_ctime_ns, status.st_mtime_ns, status.st_size
