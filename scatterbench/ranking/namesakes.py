"""Boards with the same title and preset, and what tells them apart."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from scatterbench.errors import InputError
from scatterbench.plugin.specs import DatasetSpec
from scatterbench.plugin.variants import VALIDATION
from scatterbench.protocol.result import DataIdentity, Protocol
from scatterbench.ranking.board import Board


def told_apart(boards: Sequence[Board]) -> list[Board]:
    """The boards, with a `distinction` for each that has a namesake."""
    counts = Counter((board.protocol.title, board.protocol.preset) for board in boards)
    return [
        replace(board, distinction=_distinction(board.protocol))
        if counts[board.protocol.title, board.protocol.preset] > 1
        else board
        for board in boards
    ]


def plain_name(suite: str) -> str:
    """A suite's name without its options, and without the ending of a validation suite."""
    return suite.partition("[")[0].removesuffix(VALIDATION)


def import_names(protocol: Protocol) -> list[str]:
    """The imports here that hold the data of its suite, which a bundle's results do not name."""
    from scatterbench.data.catalog import load_registry

    name = plain_name(protocol.suite)
    splits = [*protocol.sets.values(), *(() if protocol.trained_on else protocol.training)]
    imports = (s for s in load_registry().datasets if s.folder and (s.known_as or s.name) == name)
    return [s.name for s in imports if splits and all(_holds(s, d, protocol) for d in splits)]


def _holds(spec: DatasetSpec, data: DataIdentity, protocol: Protocol) -> bool:
    from scatterbench.data.library import as_recorded, open_split

    try:
        split = open_split(as_recorded(spec, data.parameters), data.split, preset=protocol.preset)
    except InputError:
        return False
    return split.metadata["digest"] == data.digest


def _distinction(protocol: Protocol) -> str:
    names = import_names(protocol)
    data = f"imported as {' and '.join(names)}" if names else f"data seed {protocol.data_seed}"
    return f"{data}, protocol {protocol.id[:8]}"
