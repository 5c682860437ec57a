"""Checks that a result's figures follow from its own raw measurements."""

import math
from collections.abc import Iterator
from itertools import compress
from typing import Any

from scatterbench.protocol.result import PROTOCOL_VERSION, Record, Result, SetScores
from scatterbench.protocol.timing import summarise_latency, throughput
from scatterbench.scoring.scores import psnr_drop, summarise_set


def inconsistencies(result: Result) -> list[str]:
    """Each stored figure that differs from the one recomputed; none for a sound result."""
    found = []
    if result.protocol.version > PROTOCOL_VERSION:
        found.append(f"protocol version {result.protocol.version} is not known")
    if result.status == "failed":
        return found
    for name, scored in result.sets.items():
        found += _check_set(result, name, scored)
    if result.protocol.shift is None or _can_shift(result, result.protocol.shift):
        drop = psnr_drop(result.protocol, result.sets)
        found += _differences("drop", result.drop, drop)
    else:
        found.append("the protocol's shift names a set without PSNR scores")
    if timing := result.timing:
        if (
            min(timing.latency_samples_ms, default=0) <= 0
            or min(timing.batch_samples_ms or [0]) <= 0
        ):
            return [*found, "timing has no positive samples"]
        latency = summarise_latency(timing.latency_samples_ms)
        found += _differences("timing.latency_ms", timing.latency_ms, latency)
        rate = throughput(timing.throughput_batch, timing.batch_samples_ms)
        found += _differences("timing.throughput_fps", timing.throughput_fps, rate)
    return found


def _can_shift(result: Result, shift: tuple[str, str]) -> bool:
    return all(n in result.protocol.sets and "psnr" in result.sets[n].scores for n in shift)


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
    labels = (values for values in whole.labels.values() if value in map(str, set(values)))
    masks = ([str(label) == value for label in values] for values in labels)
    return any(
        part.scores == {metric: list(compress(s, mask)) for metric, s in whole.scores.items()}
        for mask in masks
    )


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
        and math.isclose(stored, computed, rel_tol=1e-8, abs_tol=1e-10)
    ):
        yield f"{where} is {stored}, but the raw values give {computed}"
