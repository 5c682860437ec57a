"""A row's scores seed by seed, and how far its seeds would usually differ."""

from collections.abc import Sequence

import numpy as np

from scatterbench.protocol.result import Result
from scatterbench.protocol.standard_metrics import SEED_SPREADS
from scatterbench.ranking.board import LoadedResult
from scatterbench.ranking.significance import SeedScores

# For a metric that states no spread: in dB, and otherwise as a share of its spread over images.
USUAL_DB, USUAL_SHARE = SEED_SPREADS["psnr"], 0.1


def seed_scores(runs: Sequence[LoadedResult], set_name: str, metric: str) -> SeedScores:
    """Runs that differ only in how they sample share their weights, and so their `draws`."""
    results = [run.result for run in runs]
    values = np.array([result.sets[set_name].scores[metric] for result in results])
    weights = tuple(result.weights.sha256 for result in results if result.weights)
    trained = len(weights) == len(runs) and all(r.training and r.training.steps for r in results)
    spread = usual_spread(results, metric, float(values[0].std()))
    return SeedScores(
        values, spread if depends_on_seed(results) else 0.0, weights if trained else None
    )


def usual_spread(results: Sequence[Result], metric: str, over_images: float) -> float:
    info = results[-1].metrics[metric]
    guess = USUAL_DB if info.unit == "dB" else USUAL_SHARE * over_images
    return SEED_SPREADS.get(metric, guess) if info.seed_spread is None else info.seed_spread


def depends_on_seed(results: Sequence[Result]) -> bool:
    """Whether another seed would give other scores. In doubt, it would."""
    if len(results) > 1 and any(result.sets != results[0].sets for result in results):
        return True
    result = results[0]
    if not result.training or "outside training" in result.method.uses:
        return True
    if result.training.random is None:  # Format 1 does not say.
        return len(results) == 1 and bool(result.training.steps or result.training.parameters)
    return result.training.random
