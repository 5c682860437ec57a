import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from scatterbench.ranking.significance import (
    SeedScores,
    holm,
    paired_tests,
    rank,
    slowdown_test,
    two_sample_test,
)
from scatterbench.scoring.statistics import summarise


def p_of(first, second, objects, **settings):
    return paired_tests([first, second], objects, **settings)[1][0, 1]


def separates(methods, objects):
    return any((held.best, held.worst) != (1, len(methods)) for held in rank(methods, objects))


def at_most_five_percent(outcomes):
    return stats.binomtest(sum(outcomes), len(outcomes), 0.05, alternative="greater").pvalue > 0.01


@given(st.integers(0, 10**6), st.integers(2, 30), st.integers(1, 5))
def test_one_seed_is_the_paired_t_test_on_object_means(seed, objects, frames):
    a, b = np.random.default_rng(seed).normal(25, 3, (2, objects, frames))
    labels = np.repeat(np.arange(objects), frames)
    p = p_of(SeedScores(a.reshape(1, -1)), SeedScores(b.reshape(1, -1)), labels)
    assert p == pytest.approx(stats.ttest_rel(a.mean(1), b.mean(1)).pvalue, rel=1e-6)


def test_seeds_alone_give_the_textbook_tests():
    difficulty = np.random.default_rng(0).normal(25, 3, 20)
    a, b = np.array([0.1, 0.5, 0.9]), np.array([0.0, 0.3, 0.8])
    first, second = (difficulty + offsets[:, None] for offsets in (a, b))
    pooled = p_of(SeedScores(first), SeedScores(second[:2]), range(20), pool_seeds=True)
    assert pooled == pytest.approx(stats.ttest_ind(a, b[:2]).pvalue)
    apart = p_of(SeedScores(first), SeedScores(second), range(20))
    assert apart == pytest.approx(stats.ttest_ind(a, b, equal_var=False).pvalue)
    shared = p_of(SeedScores(first, "weights"), SeedScores(second, "weights"), range(20))
    assert shared == pytest.approx(stats.ttest_rel(a, b).pvalue)


def test_holm_on_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


@pytest.mark.parametrize(
    ("methods", "seeds", "seed_spread", "frames"),
    [(2, 1, 0, 1), (6, 1, 0, 1), (4, 1, 0, 10), (2, 2, 0.2, 1), (4, 3, 0.2, 1), (4, 3, 0.05, 10)],
)
def test_equal_methods_are_separated_no_more_often_than_stated(methods, seeds, seed_spread, frames):
    rng, objects = np.random.default_rng(1), np.repeat(np.arange(30), frames)

    def method():
        by_object = np.repeat(rng.normal(0, 0.5, 30), frames)
        by_frame = rng.normal(0, 0.2, (seeds, len(objects)))
        return SeedScores(by_object + by_frame + rng.normal(0, seed_spread, (seeds, 1)))

    trials = [separates([method() for _ in range(methods)], objects) for _ in range(600)]
    assert at_most_five_percent(trials)


def test_a_paired_tenth_of_a_decibel_is_found_where_an_unpaired_test_misses_it():
    rng = np.random.default_rng(2)
    for _ in range(20):
        a, b = rng.normal(27, 4, 1400) + rng.normal(0, 0.5, (2, 1, 1400))
        assert [held.best for held in rank([SeedScores(a), SeedScores(b + 0.1)], range(1400))] == [
            2,
            1,
        ]
        assert stats.ttest_ind(a[0], b[0] + 0.1).pvalue > 0.05


def test_equal_scores_and_single_objects_tie():
    scores = np.random.default_rng(3).normal(25, 3, (1, 50))
    assert not separates([SeedScores(scores), SeedScores(scores.copy())], range(50))
    assert not separates([SeedScores(scores), SeedScores(scores + 5)], [7] * 50)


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
