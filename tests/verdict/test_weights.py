"""Pareto k̂ of importance weights."""

import numpy as np
import pytest
from scipy import stats

import ppl_estimation as pe

pytestmark = pytest.mark.both_stacks


def weighted(log_weights):
    x = np.random.default_rng(0).normal(size=len(log_weights))
    draws = {"x": x[None], "log_weight": np.random.default_rng(1).permutation(log_weights)[None]}
    return pe.validate(draws, {"x": stats.norm()})


@pytest.mark.parametrize(("count", "use"), [(200, "cannot"), (4000, "can")])
def test_the_limit_depends_on_the_number_of_draws(count, use):
    # Vehtari and others give limits of 0.57 and 0.7, and these weights have a shape of 0.65.
    verdict = weighted(-0.65 * np.log((np.arange(count) + 0.5) / count))
    assert 0.57 < verdict.diagnostics["pareto_k"] < 0.7
    assert f"sampling {use} be relied on" in str(verdict)


@pytest.mark.parametrize("tied", [0.1, 0.2, 0.5, 1])
def test_truncated_weights_get_a_verdict(tied):
    log_weights = np.minimum(np.linspace(0, 1, 400), 1 - tied)
    assert weighted(log_weights).status != "disagree"
