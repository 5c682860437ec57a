import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from scatterbench.ranking.board import PAIR_ALPHA
from scatterbench.ranking.significance import (
    PRIOR_FREEDOM,
    SeedScores,
    difference,
    holm,
    slowdown_test,
    two_sample_test,
)
from scatterbench.scoring.statistics import summarise

USUAL, OBJECTS = 0.2, np.arange(200)


def made_up(rng, seeds, spread, gain=0.0):
    """What all methods find hard cancels in a difference, so it is left out."""
    by_image = rng.normal(0, 0.2, (seeds, len(OBJECTS))) + rng.normal(0, 0.2, len(OBJECTS))
    return SeedScores(gain + by_image + rng.normal(0, spread, (seeds, 1)), USUAL)


def share_separated(seeds, spread, gap=0.0, trials=1500):
    rng = np.random.default_rng(1)
    pairs = (
        [made_up(rng, seeds[0], spread, gap), made_up(rng, seeds[1], spread)] for _ in range(trials)
    )
    return np.mean([difference(*pair, OBJECTS).p < PAIR_ALPHA for pair in pairs])


@given(st.integers(0, 10**6), st.integers(2, 30), st.integers(1, 5))
def test_without_random_numbers_it_is_the_paired_t_test_on_object_means(seed, objects, frames):
    a, b = np.random.default_rng(seed).normal(25, 3, (2, objects, frames))
    labels = np.repeat(np.arange(objects), frames)
    found = difference(SeedScores(a.reshape(1, -1)), SeedScores(b.reshape(1, -1)), labels)
    test = stats.ttest_rel(a.mean(1), b.mean(1))
    assert found.p == pytest.approx(test.pvalue, rel=1e-6)
    assert found.value + found.ci95 == pytest.approx(test.confidence_interval().high)


def test_seeds_alone_give_welchs_test_with_shrunk_variances():
    difficulty = np.random.default_rng(0).normal(25, 3, 20)
    a, b = np.array([0.1, 0.5, 0.9]), np.array([0.0, 0.1, 0.2])

    def shrunk(means):
        """As the spread of a sample that has as many more members as the prior counts for."""
        freedom = PRIOR_FREEDOM + 2
        variance = (PRIOR_FREEDOM * USUAL**2 + 2 * means.var(ddof=1)) / freedom
        return means.mean(), np.sqrt(variance * (freedom + 1) / 3), freedom + 1

    first, second = (difficulty + offsets[:, None] for offsets in (a, b))
    apart = difference(SeedScores(first, USUAL), SeedScores(second, USUAL), np.arange(20))
    welch = stats.ttest_ind_from_stats(*shrunk(a), *shrunk(b), equal_var=False)
    assert apart.p == pytest.approx(welch.pvalue)
    shared = difference(*(SeedScores(s, USUAL, "weights") for s in (first, second)), np.arange(20))
    mean, std, count = shrunk(a - b)
    assert shared.p == pytest.approx(2 * stats.t.sf(mean / std * np.sqrt(count), count - 1))


def test_holm_on_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


@pytest.mark.parametrize("spread", [0.02, 0.1, 0.2])
@pytest.mark.parametrize("seeds", [(1, 1), (1, 5), (2, 3), (5, 5)])
def test_equal_methods_are_separated_in_at_most_one_pair_in_a_hundred(seeds, spread):
    assert share_separated(seeds, spread) <= 0.01


def test_methods_far_less_steady_than_usual_are_seldom_separated_either():
    assert share_separated((3, 3), 2.0) <= 0.02


def test_more_seeds_find_a_gap_more_often():
    one, three, five = (share_separated((n, n), 0.15, gap=0.6, trials=500) for n in (1, 3, 5))
    assert one < 0.8 <= three < five


def test_equal_scores_and_single_objects_tie():
    scores = np.random.default_rng(3).normal(25, 3, (1, 50))
    assert difference(SeedScores(scores), SeedScores(scores.copy()), np.arange(50)).p == 1
    assert difference(SeedScores(scores), SeedScores(scores + 5), np.zeros(50, int)).p == 1


def test_two_sample_test_is_students():
    a, b = np.random.default_rng(4).normal((0, 0.3), (1, 2), (40, 2)).T
    p = two_sample_test(summarise(a), summarise(b), 40)
    assert p == pytest.approx(stats.ttest_ind(a, b).pvalue)


def test_slowdown_test_is_yuens_against_a_constant():
    logs = np.random.default_rng(5).normal(0.05, 0.1, 12)
    ratio, p = slowdown_test([(2.0, 2 * np.exp(log)) for log in logs])
    t = stats.ttest_ind(logs, np.arange(12) * 1e-9, trim=0.2, equal_var=False)
    assert ratio == pytest.approx(np.exp(stats.trim_mean(logs, 0.2)))
    assert p == pytest.approx(stats.t.sf(t.statistic, t.df), rel=1e-4)
