"""Checks that a result's figures follow from its own raw measurements."""

import math
from collections.abc import Iterator
from typing import Any

from scatterbench.protocol.packing import split
from scatterbench.protocol.result import PROTOCOL_VERSION, Record, Result, SetScores
from scatterbench.protocol.timing import summarise_latency, throughput
from scatterbench.scoring.scores import psnr_drop, summarise_set

NANOSECOND_IN_MS = 1e-6


def inconsistencies(result: Result) -> list[str]:
    """Each stored figure that differs from the one recomputed; none for a sound result."""
    found = []
    if result.protocol.version > PROTOCOL_VERSION:
        found.append(f"protocol version {result.protocol.version} is not known")
    if result.status == "failed":
        return found
    for name, scored in result.sets.items():
        found += _check_set(result, name, scored)
    shift = result.protocol.shift or ()
    if all(name in result.protocol.sets and "psnr" in result.sets[name].scores for name in shift):
        found += _differences("drop", result.drop, psnr_drop(result.protocol, result.sets))
    else:
        found.append("the protocol's shift names a set without PSNR scores")
    if timing := result.timing:
        samples = (timing.latency_samples_ms, timing.batch_samples_ms)
        if any(min(times, default=0) < NANOSECOND_IN_MS for times in samples):
            return [*found, "timing has no positive samples"]
        latency, batches = map(summarise_latency, samples)
        if timing.latency_ms.mean is None:
            latency, batches = (s.model_copy(update={"mean": None}) for s in (latency, batches))
        found += _differences("timing.latency_ms", timing.latency_ms, latency)
        rate = throughput(timing.throughput_batch, batches)
        found += _differences("timing.throughput_fps", timing.throughput_fps, rate)
    return found


def _check_set(result: Result, name: str, scored: SetScores) -> Iterator[str]:
    if scored.part_of is None:
        data = result.protocol.sets.get(name)
        if data is None or data.n != scored.n:
            yield f"{name} has {scored.n} images, but the protocol has {data.n if data else 0}"
    elif not _is_part(name, scored, result.sets.get(scored.part_of)):
        yield f"{name} does not hold the scores of its images in {scored.part_of}"
    derived = {f"{metric}_cv" for metric in scored.scores}
    measured = {key: values for key, values in scored.stability.items() if key not in derived}
    try:
        summary, stability = summarise_set(scored.labels, scored.scores, measured)
    except ValueError:
        yield f"{name} does not have one stability value for each sequence"
        return
    yield from _differences(name, scored.summary, summary)
    yield from _differences(f"{name}.stability", scored.stability, stability)


def _is_part(name: str, part: SetScores, whole: SetScores | None) -> bool:
    if whole is None:
        return False
    value = name.removeprefix(f"{part.part_of}/")
    labels = (label for label, values in whole.labels.items() if value in map(str, set(values)))
    return any(part.scores == split(dict(whole), label)[value]["scores"] for label in labels)


def _differences(where: str, stored: Any, computed: Any) -> Iterator[str]:
    if stored == computed:
        return
    if isinstance(stored, Record) and isinstance(computed, Record):
        stored, computed = dict(stored), dict(computed)
    if isinstance(stored, list) and isinstance(computed, list):
        stored, computed = dict(enumerate(stored)), dict(enumerate(computed))
    if isinstance(stored, dict) and isinstance(computed, dict):
        for key in stored | computed:
            yield from _differences(f"{where}.{key}", stored.get(key), computed.get(key))
    elif not (
        isinstance(stored, float)
        and isinstance(computed, float)
        and math.isclose(stored, computed, rel_tol=2e-7, abs_tol=1e-10)
    ):
        yield f"{where} is {stored}, but the raw values give {computed}"
