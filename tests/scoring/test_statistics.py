import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from scatterbench.scoring.statistics import mean_drop, summarise


@given(st.integers(0, 1000), st.integers(2, 60))
def test_a_summary_agrees_with_scipy(seed, count):
    values = np.random.default_rng(seed).normal(20, 3, count)
    summary, interval = summarise(values), stats.ttest_1samp(values, 0).confidence_interval()
    assert summary.ci95 == pytest.approx((interval.high - interval.low) / 2)
    assert summary.cv == pytest.approx(100 * stats.variation(values, ddof=1))
    assert summary.std == pytest.approx(stats.tstd(values))
    assert [summary.min, summary.median, summary.max] == pytest.approx(
        np.percentile(values, [0, 50, 100])
    )


def test_the_papers_interval_and_cv_follow_from_its_mean_and_std():
    summary = summarise(28.46 + 3.95 * stats.zscore(np.arange(1407), ddof=1))
    assert (round(summary.ci95, 2), round(summary.cv, 1)) == (0.21, 13.9)


def test_repeating_an_object_does_not_narrow_the_interval():
    values = np.random.default_rng(0).normal(size=30)
    repeated = summarise(np.repeat(values, 50), np.repeat(np.arange(30), 50))
    assert repeated.ci95 == pytest.approx(summarise(values).ci95)


def test_undefined_statistics_are_left_empty():
    assert summarise([0.0, 0.0]).cv is None
    assert (summarise([1.0]).std, summarise([1.0]).ci95) == (None, None)


def test_a_drop_is_paired_only_where_objects_are_shared():
    rng = np.random.default_rng(0)
    first = rng.normal(25, 3, 400)
    second = first - 1 + rng.normal(0, 0.1, 400)
    for objects, test in (([*range(400)] * 2, stats.ttest_rel), (range(800), stats.ttest_ind)):
        interval = test(first, second).confidence_interval()
        drop, half = mean_drop(first, second, list(objects))
        assert (drop - half, drop + half) == pytest.approx(interval, abs=1e-3)
