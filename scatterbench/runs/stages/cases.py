"""The picture beside a result: the best, median and worst cases of each set."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from scatterbench.data.pairs import Frames, Pairs
from scatterbench.data.sheet import Panel, PictureRow, draw_sheet, white_point
from scatterbench.protocol.result import Result

CASES_OF_EACH = 2


def draw_cases(
    path: Path, result: Result, pairs: Mapping[str, Pairs], reconstructions: Mapping[str, Frames]
) -> None:
    protocol = result.protocol
    panels = [_panel(result, name, pairs[name], frames) for name, frames in reconstructions.items()]
    context = f"{protocol.origin_in_words}, {protocol.preset}"
    draw_sheet(path, f"{result.method.label} on {protocol.title} ({context})", panels)


def _panel(result: Result, name: str, pairs: Pairs, reconstructions: Frames) -> Panel:
    metric = result.protocol.rank_by
    info, scores = result.metrics[metric], np.array(result.sets[name].scores[metric])
    order = np.argsort(-scores if info.higher_is_better else scores, kind="stable")
    starts = {"best": 0, "median": (len(order) - 1) // 2, "worst": len(order) - CASES_OF_EACH}
    cases = [
        (kind, int(index))
        for kind, start in starts.items()
        for index in order[max(start, 0) :][:CASES_OF_EACH]
    ]
    chosen = [index for _, index in cases]
    target, speckle = pairs.target[chosen], pairs.speckle[chosen]
    white = white_point(target)
    return Panel(
        f"{name}, by {metric}",
        [f"{kind}: {scores[index]:.{info.decimals}f} {info.unit}" for kind, index in cases],
        [
            PictureRow("target", target, white),
            PictureRow("speckle", speckle, white_point(speckle)),
            PictureRow("reconstruction", reconstructions[chosen], white),
        ],
    )
