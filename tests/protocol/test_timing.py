import itertools

import pytest

from scatterbench.protocol import timing


def test_each_call_is_timed_until_the_time_is_up(monkeypatch):
    now, turns = [0.0], []

    def call(turn):
        turns.append(turn)
        now[0] += 0.004

    monkeypatch.setattr(timing.time, "perf_counter", lambda: now[0])
    assert timing.sample_calls(call, seconds=0.03) == [4.0] * 8
    assert turns == list(range(8))
    assert len(timing.sample_calls(call, seconds=0)) == timing.FEWEST_SAMPLES


def test_summaries():
    latency = timing.summarise_latency(range(1, 102))
    assert (latency.median, latency.p90, latency.p99) == (51, 91, 100)
    assert timing.throughput(64, timing.summarise_latency([15, 16, 20])) == 4000


def test_slow_calls_that_the_median_hides_count():
    latency = timing.summarise_latency([1] * 49 + [151])
    assert (latency.median, latency.mean, latency.sustained) == (1, 4, 4)
    assert timing.throughput(2, latency) == 500


@pytest.mark.parametrize(
    ("cores", "on_gpu", "others_seconds", "busy"),
    [(2, False, 0.1, False), (2, False, 1.5, True), (4, True, 2.2, False), (4, True, 6, True)],
)
def test_other_work_marks_a_timing(monkeypatch, cores, on_gpu, others_seconds, busy):
    clock, others = itertools.count(0, 2), itertools.count(0, others_seconds)
    monkeypatch.setattr(timing, "own_cores", lambda: range(cores))
    monkeypatch.setattr(timing.time, "perf_counter", lambda: next(clock))
    monkeypatch.setattr(timing, "_others_seconds", lambda cores: next(others))
    with timing.watching_load(on_gpu) as load:
        pass
    assert load.busy is busy
