"""The last stage, which runs none of the method's code: scores, the result and its pictures."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from scatterbench.cache import CacheEntry, Metadata
from scatterbench.data.pairs import Frames, Pairs
from scatterbench.errors import ScatterbenchError, describe
from scatterbench.files import anonymous
from scatterbench.progress import Monitor
from scatterbench.protocol import gallery
from scatterbench.protocol.result import SetScores, Weights
from scatterbench.runs.job import RESULT_FILE, WEIGHTS_FILE, Job, Metric
from scatterbench.runs.reconstructions import FRAMES_FILE, open_reconstructions
from scatterbench.runs.stages import keys
from scatterbench.runs.stages.cases import draw_cases
from scatterbench.scoring.fingerprint import describe_metric, fingerprint
from scatterbench.scoring.scores import (
    as_stored,
    break_down,
    build_set,
    clipped_share,
    psnr_drop,
    score_frames,
)

SCORES_FILE = "scores.json"

ScoresBySet = dict[str, list[Any]]


def report(job: Job, monitor: Monitor, outputs: keys.Outputs) -> CacheEntry:
    targets = job.suite.training["val"].pairs().target
    metrics = [replace(m, fingerprint=fingerprint(m.spec, targets)) for m in job.suite.metrics]

    def build(folder: Path) -> Metadata:
        pairs = {name: split.pairs() for name, split in job.suite.sets.items()}
        frames = {name: open_reconstructions(e) for name, e in outputs.reconstructions.items()}
        scores, problems = _score_all(job, metrics, monitor, outputs, pairs, frames)
        sets = _build_sets(job, pairs, scores)
        notes = [
            *(note for entry in outputs.entries for note in entry.metadata["notes"]),
            *problems,
        ]
        result = job.result(
            **_about_method(job, outputs.checked),
            status="ok",
            metrics={
                m.spec.name: describe_metric(m.spec, m.fingerprint)
                for m in metrics
                if m.spec.name in scores
            },
            sets=sets,
            clipped={name: clipped_share(images) for name, images in frames.items()},
            drop=psnr_drop(job.suite.protocol, sets),
            timing=outputs.timing and outputs.timing.metadata["timing"],
            reconstructions={n: e.hashes[FRAMES_FILE] for n, e in outputs.reconstructions.items()},
            notes=[anonymous(note) for note in dict.fromkeys(notes)],
        )
        path = folder / RESULT_FILE
        result.save(path)
        draw_cases(path.with_suffix(".png"), result, pairs, frames)
        with_inputs = job.method.spec.role == "reference"
        cases = {name: gallery.pick_cases(pairs[name], frames[name], with_inputs) for name in pairs}
        gallery.save_gallery(path, cases)
        # A metric that failed gets another try next time.
        return {"incomplete": bool(problems)}

    return keys.report_slot(job, outputs, metrics).obtain(build, monitor.wait)


def _about_method(job: Job, checked: keys.Checked | None) -> dict[str, Any]:
    if checked is None:
        return {"method": job.method.info().model_copy(update={"behaviour": "outside"})}
    weights = checked.weights
    uses = list(dict.fromkeys([*job.method.spec.uses, *weights.metadata["uses"]]))
    return {
        "method": job.method.info().model_copy(
            update={"uses": uses, "behaviour": checked.behaviour}
        ),
        "training": weights.metadata["training"],
        "weights": Weights(
            key=weights.path.name,
            sha256=weights.hashes[WEIGHTS_FILE],
            output=checked.samples.get(keys.MADE_UP, {}).get("sketch", {}),
        ),
    }


def _score_all(
    job: Job,
    metrics: Sequence[Metric],
    monitor: Monitor,
    outputs: keys.Outputs,
    pairs: Mapping[str, Pairs],
    frames: Mapping[str, Frames],
) -> tuple[dict[str, ScoresBySet], list[str]]:
    """Each metric's scores by set, and what went wrong with the metrics that are left out."""

    def score(metric: Metric, name: str) -> list[Any]:
        monitor.stop_if_asked()
        targets, sequences = pairs[name].target, pairs[name].sequences()
        work = partial(score_frames, metric.spec, frames[name], targets, sequences)
        slot = keys.scores_slot(job, outputs.reconstructions[name], job.suite.sets[name], metric)
        entry = slot.obtain(partial(_store_scores, work), monitor.wait)
        values: list[Any] = json.loads((entry.path / SCORES_FILE).read_bytes())
        return as_stored(values, metric.spec.decimals) if metric.spec.per == "image" else values

    scores, problems = {}, []
    for done, metric in enumerate(metrics):
        monitor.progress("scoring", done, len(metrics))
        names = [n for n in pairs if metric.spec.per == "image" or pairs[n].sequences()]
        try:
            if names:
                scores[metric.spec.name] = {name: score(metric, name) for name in names}
        except _MetricFailed as error:
            problem = f"The metric {metric.spec.name} failed: {error}"
            if metric.spec.name in ("psnr", job.suite.spec.rank_by):
                raise ScatterbenchError(problem) from error
            monitor.note(problem)
            problems.append(problem)
    return scores, problems


class _MetricFailed(Exception):
    pass


def _store_scores(work: Callable[[], list[Any]], folder: Path) -> Metadata:
    try:
        scores = work()
    except (Exception, SystemExit) as error:
        raise _MetricFailed(describe(error)) from error
    (folder / SCORES_FILE).write_text(json.dumps(scores))
    return {}


def _build_sets(
    job: Job, pairs: Mapping[str, Pairs], scores: Mapping[str, ScoresBySet]
) -> dict[str, SetScores]:
    def of_kind(per: str, name: str) -> ScoresBySet:
        chosen = (metric.spec.name for metric in job.suite.metrics if metric.spec.per == per)
        return {metric: scores[metric][name] for metric in chosen if name in scores.get(metric, {})}

    sets = {
        name: build_set(pairs[name].labels, of_kind("image", name), of_kind("sequence", name))
        for name in pairs
    }
    for whole in job.suite.spec.sets:
        if whole.breakdown:
            break_down(sets, whole.name, whole.breakdown)
    return sets
