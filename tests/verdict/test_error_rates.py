"""A quick form of benchmarks/verdict.py. Each bound is passed by chance under 1 time in 1,000."""

import re

import numpy as np
import pytest
from scipy import stats

import ppl_estimation as pe
from benchmarks.verdict import RIGHT, WRONG, autoregressive

pytestmark = pytest.mark.slow

NORMAL = {"x": stats.norm()}


@pytest.mark.parametrize("name", RIGHT)
def test_right_draws_are_rejected_no_more_often_than_alpha(name, rng):
    runs, alpha = 40, 0.1
    rejected = sum(pe.validate(*RIGHT[name](rng), alpha).status == "disagree" for _ in range(runs))
    assert rejected <= stats.binom.ppf(0.999, runs, alpha)


@pytest.mark.parametrize("name", WRONG)
def test_wrong_draws_are_caught_and_the_fault_is_named(name, rng):
    case, power, aspect = WRONG[name]
    verdicts = [pe.validate(*case(rng)) for _ in range(10)]
    named = sum(any(each.aspect == aspect for each in verdict.findings) for verdict in verdicts)
    assert named >= stats.binom.ppf(0.001, len(verdicts), power)


@pytest.mark.parametrize(
    ("chains", "draws", "lag_one"), [(1, 1000, 0.9), (1, 30, 0.5), (4, 10, 0.9)]
)
def test_short_and_single_chains_keep_the_level(chains, draws, lag_one, rng):
    runs = [autoregressive(rng, lag_one, draws, 1)[:chains, :, 0] for _ in range(100)]
    rejected = sum(pe.validate({"x": x}, NORMAL).status == "disagree" for x in runs)
    assert rejected <= stats.binom.ppf(0.999, len(runs), 0.01)


def test_slow_mixing_is_not_taken_for_bias(rng):
    runs = [autoregressive(rng, 0.99, dim=1)[..., 0] for _ in range(40)]
    verdicts = [pe.validate({"x": x}, NORMAL) for x in runs]
    unsure = [verdict for verdict in verdicts if verdict.status == "inconclusive"]
    assert len(unsure) >= stats.binom.ppf(0.001, len(runs), 0.99)
    assert not any(verdicts)
    assert all(re.search("times as many draws|run longer chains", str(each)) for each in unsure)


@pytest.mark.parametrize("error", ["mean", "sd too small", "sd too large"])
def test_the_stated_limit_would_have_been_seen(error, rng):
    caught, runs = 0, 40
    for _ in range(runs):
        z = autoregressive(rng, 0.6, dim=1)[..., 0]
        limit = pe.validate({"x": z}, NORMAL).detectable_error
        wrong = {
            "mean": z + limit,
            "sd too small": z * (1 - limit),
            "sd too large": z * (1 + limit),
        }
        caught += pe.validate({"x": wrong[error]}, NORMAL).status == "disagree"
    assert caught >= stats.binom.ppf(0.001, runs, 0.9)


def test_one_wrong_parameter_among_many_is_the_only_one_blamed(rng):
    dim = 200
    z = autoregressive(rng, dim=dim)
    reference = pe.MvNormalMean(np.zeros(dim), np.eye(dim), np.eye(dim))
    assert pe.validate({"mu": z}, reference).status == "agree"
    z[..., 123] += 0.25
    (finding,) = pe.validate({"mu": z}, reference).findings
    assert (finding.variables, finding.aspect) == (("mu[123]",), "centre")


def test_a_small_error_common_to_many_parameters_is_seen(rng):
    dim = 100
    reference = pe.MvNormalMean(np.zeros(dim), np.eye(dim), np.eye(dim))
    (finding,) = pe.validate({"mu": 0.99 * autoregressive(rng, dim=dim)}, reference).findings
    assert "taken together, the spread of mu" in finding.message
    assert finding.size == pytest.approx(-0.01, abs=0.005)
