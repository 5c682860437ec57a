"""The public sets by name, and what an import or a reconstruction needs of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from scatterbench.data.calibration import Calibration
from scatterbench.data.imported import Imported, Recipe
from scatterbench.data.importing.formats.display import Display
from scatterbench.data.importing.formats.layout import Layout
from scatterbench.data.importing.formats.limits import UnusableError
from scatterbench.data.importing.loading import Pair
from scatterbench.data.importing.matching.pairing import Match
from scatterbench.data.importing.reader import FileEntry, Reader, naming
from scatterbench.data.importing.recipes.diffusercam import DIFFUSERCAM
from scatterbench.data.importing.recipes.fog_chamber import FOG_CHAMBER
from scatterbench.data.importing.recipes.public_set import Download, PublicSet
from scatterbench.data.importing.recipes.turbid_water import BURST, TURBID_WATER
from scatterbench.data.importing.spool import Spool
from scatterbench.data.importing.wording import counted
from scatterbench.data.pairs import Frames, Labels, Pairs
from scatterbench.errors import InputError, unknown

PUBLIC_SETS = {public.name: public for public in (FOG_CHAMBER, TURBID_WATER, DIFFUSERCAM)}


def public_set(name: str) -> PublicSet:
    if name not in PUBLIC_SETS:
        raise unknown("recipe", name, PUBLIC_SETS)
    return PUBLIC_SETS[name]


class _AsStored(Display):
    """The authors' loaders ignore orientation tags."""

    def upright(self, frame: Frames, orientation: int | None) -> Frames:
        return frame


class PublicReader(Reader):
    """Gives one image for each entry, prepared as the set's authors prepare it."""

    def __init__(self, name: str, layout: Layout, scratch: Path | None = None) -> None:
        super().__init__(layout, scratch, colour=True)
        self._public, self._display = public_set(name), _AsStored(self._remark)

    def frames(self, entry: FileEntry) -> Iterator[Frames]:
        held = list(islice(super().frames(entry), BURST[0] + 1))
        self.notes["recipe"] = f"Prepared as {self._public.name}: {self._public.steps}."
        with naming(entry):
            if len(held) > BURST[0]:
                raise UnusableError("it is a stack, but the recipe expects a file for each image")
            yield self._public.prepare(np.stack(held))


@dataclass(frozen=True)
class PublicImport:
    """An `Importable`: one folder of a public set."""

    public: PublicSet
    download: Download
    notes: list[str]
    colour = True

    @classmethod
    def of(cls, name: str | None, folder: str | Path | None, notes: list[str]) -> "PublicImport":
        if name is None or folder is None:
            raise InputError("Give --recipe with --from, the folder that you downloaded.")
        public = public_set(name)
        download = public.find(Path(folder), notes)
        for split in ("train", "test"):
            if not any(match.fields["split"] == split for match in download.matches):
                raise InputError(f"{folder} holds no pair of the {split} split of {name}.")
        return cls(public, download, notes)

    @property
    def matches(self) -> Sequence[Match]:
        return self.download.matches

    @property
    def if_grey(self) -> str:
        return f"but {self.public.name} is in colour"

    def reader(self, layout: Layout, scratch: Path) -> Reader:
        return PublicReader(self.public.name, layout, scratch)

    def recipes(self, train: Sequence[Pair], speckles: Spool, targets: Spool) -> list[Recipe]:
        """No scale is fitted: the authors' values stay."""
        return [replace(spool.recipe, public_set=self.public.name) for spool in (speckles, targets)]

    def advice(self, speckle: Recipe, target: Recipe) -> list[str]:
        return []

    def labels(self, pairs: Sequence[Pair], speckles: Spool, objects: Mapping[str, str]) -> Labels:
        """Objects are the authors', so the search for copies has no say in the test's digest."""
        fields = [speckles.entries[pair.input].fields for pair in pairs]
        names = {"object": "id", "condition": "condition", "category": "category"}
        return {k: np.array([f[v] for f in fields]) for k, v in names.items() if v in fields[0]}

    def calibrate(self, train: Pairs, recipe: Recipe) -> Calibration | None:
        """The pairs are of use without the PSF, and no flag could mend a poor fit."""
        if self.download.psf is None:
            return None
        from scatterbench.data.importing.calibrating.psf import fit_psfs

        try:
            return fit_psfs(self.download.psf[None], train, recipe, self.notes)
        except InputError as error:
            self.notes.append(f"Left out the PSF, so methods that need it will not run. {error}")
            return None

    def credited(self, imported: Imported) -> Imported:
        """Under the name that its results record, which only the whole set shares with it."""
        public, whole = self.public, self.download.whole
        known_as = public.name if whole else f"{public.name}-partial"
        standing = f"Its results rank with those of every import of {public.name}."
        if not whole:
            standing = (
                f"This is PARTIAL, and not the published set: it has "
                f"{counted(len(self.matches), 'pair')} of {public.pairs:,}. Its results "
                f"are recorded as {known_as}, and cannot be compared with published figures."
            )
        credit = f"Licence: {public.licence}.", f"Citation: {public.citation}."
        return replace(
            imported,
            known_as=known_as,
            licence=public.licence,
            citation=public.citation,
            notes=(*imported.notes, *credit, standing),
        )
