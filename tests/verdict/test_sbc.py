import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ppl_estimation.verdict.sbc import (
    Replicate,
    band,
    fractional_ranks,
    judge_ranks,
    summarise_ranks,
)


def judge(ranks, alpha=0.01, failed=0):
    replicates = [Replicate(row, 63) for row in ranks] + [Replicate(failure="it broke")] * failed
    return judge_ranks(list("abc")[: ranks.shape[1]], replicates, alpha)


@pytest.mark.parametrize("distribution", [stats.norm(), stats.bernoulli(0.9), stats.randint(3, 4)])
def test_ranks_among_few_draws_are_uniform_even_with_ties(distribution):
    rng = np.random.default_rng(0)
    truth, *draws = distribution.rvs((6, 20_000), random_state=rng).astype(float)
    assert stats.kstest(fractional_ranks(truth, np.array(draws), rng), "uniform").pvalue > 1e-3


def test_false_alarms_are_no_more_than_alpha():
    rng, runs, alpha = np.random.default_rng(0), 500, 0.1
    alarms = sum(judge(rng.random((60, 3)), alpha).status == "disagree" for _ in range(runs))
    assert 0 < alarms <= stats.binom(runs, alpha).isf(1e-3)


@pytest.mark.parametrize(
    ("draws", "aspect", "size"),
    [(stats.norm(0.3), "centre", 0.3), (stats.norm(0, 0.8), "spread", -0.2)],
)
def test_findings_measure_the_fault_of_the_draws(draws, aspect, size):
    ranks = draws.cdf(np.random.default_rng(0).normal(size=(4000, 1)))
    (finding,) = judge(ranks).findings
    assert (finding.aspect, finding.size) == (aspect, pytest.approx(size, abs=0.05))


def test_a_wrong_shape_with_the_right_moments_is_found():
    truth = np.random.default_rng(0).uniform(-(3**0.5), 3**0.5, (1000, 1))
    assert [finding.aspect for finding in judge(stats.norm.cdf(truth)).findings] == ["tails"]


def test_the_stated_detectable_error_is_found_nine_times_in_ten():
    rng = np.random.default_rng(0)
    shift = judge(rng.random((100, 1))).detectable_error
    found = sum(not judge(stats.norm.cdf(rng.normal(shift, 1, (100, 1)))) for _ in range(200))
    assert stats.binomtest(found, 200, 0.9).pvalue > 1e-3


@given(seed=st.integers(0, 999), power=st.floats(0.5, 2))
def test_a_curve_leaves_the_band_exactly_when_its_test_rejects(seed, power):
    (summary,) = summarise_ranks({"a": np.random.default_rng(seed).random(80) ** power})
    lower, upper = band(80, 1, 0.01)
    outside = ((summary.excess < lower - 1e-9) | (summary.excess > upper + 1e-9)).any()
    assert outside == (summary.p_values[2] < 0.01)


@pytest.mark.parametrize(
    ("used", "failed", "status"),
    [(100, 2, "agree"), (100, 10, "inconclusive"), (20, 0, "inconclusive"), (0, 5, "inconclusive")],
)
def test_failures_are_counted_and_too_many_or_too_few_prove_nothing(used, failed, status):
    verdict = judge(np.random.default_rng(0).random((used, 2)), failed=failed)
    assert verdict.status == status
    assert len(verdict.failures) == np.isnan(verdict.ranks["a"]).sum() == failed
    assert ("it broke" in str(verdict)) == bool(failed)
