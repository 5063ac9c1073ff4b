"""Draws against a log density that is only a function. benchmarks/density.py has the rates."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import special, stats

import ppl_estimation as pe
from benchmarks import density as cases
from ppl_estimation.targets.log_density import FunctionDensity
from ppl_estimation.targets.variables import Variables
from ppl_estimation.verdict.decision import judge as decide
from ppl_estimation.verdict.density.basis import DensityBasis
from ppl_estimation.verdict.draws import as_draws
from ppl_estimation.verdict.run import Criteria

NORMAL = cases.target(lambda x: -np.sum(x**2, axis=1) / 2, lambda x: -x)
SMALL = [name for name in cases.TARGETS if "200" not in name]


def judge(x, density, **options):
    return pe.validate({"x": x}, density, **options)


@pytest.mark.parametrize("name", SMALL)
def test_right_draws_agree(name, rng):
    verdict = judge(*cases.right(*cases.TARGETS[name], 0.3, rng))
    assert (verdict.status, verdict.basis) == ("agree", "density"), verdict
    assert verdict.detectable_error <= 0.25


@pytest.mark.parametrize("name", [name for name in cases.WRONG if "detectable" not in name])
def test_wrong_draws_disagree(name, rng):
    # Each is caught 99 times in 100, so two misses in three have a chance of 3 in 10,000.
    verdicts = [judge(*cases.WRONG[name](rng)) for _ in range(3)]
    assert [each.cause for each in verdicts].count("draws") >= 2, verdicts


@pytest.mark.parametrize("name", SMALL)
@pytest.mark.parametrize(
    "spoil", [lambda x: x + 1000, lambda x: 1000 * x, lambda x: np.full(x.shape, 900, x.dtype)]
)
def test_wildly_wrong_draws_disagree(name, spoil, rng):
    x, density = cases.right(*cases.TARGETS[name], 0.3, rng)
    x = x.astype(int) if name == "discrete" else x
    assert judge(spoil(x), density).status == "disagree"


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-7, 0), (1e6, 1e10)])
@pytest.mark.parametrize("has_gradient", [True, False])
def test_an_errors_size_does_not_depend_on_units_or_origin(unit, origin, has_gradient, rng):
    density = cases.target(
        lambda x: -np.sum(((x - origin) / unit) ** 2, axis=1) / 2,
        (lambda x: (origin - x) / unit**2) if has_gradient else None,
    )
    z = cases.noise(rng, 3)
    assert judge(origin + unit * z, density)
    (first, *_) = judge(origin + unit * (z + np.array([0, 0.5, 0])), density).findings
    assert (first.variables, first.aspect) == (("x[1]",), "centre")
    assert first.size == pytest.approx(0.5, abs=5 / np.sqrt(z[..., 0].size))


def two_modes(centres, weights):
    def f(x):
        parts = stats.norm.logpdf(x[:, None], centres).sum(axis=2)
        return special.logsumexp(parts, b=weights, axis=1)

    return cases.target(f)


@pytest.mark.parametrize(("share", "status"), [(0.3, "agree"), (0.5, "disagree")])
def test_modes_must_be_visited_in_proportion(share, status, rng):
    z = cases.noise(rng, 1)
    x = z + 14 * (rng.random(z.shape) < share)
    assert judge(x, two_modes([[0], [14]], [0.7, 0.3])).status == status


def test_a_mode_that_only_relabels_gets_a_note(rng):
    verdict = judge(cases.noise(rng, 2) + np.array([0, 9]), two_modes([[0, 9], [9, 0]], [1, 1]))
    assert verdict, verdict
    assert "relabel" in str(verdict)


@pytest.mark.parametrize(
    ("shift", "status"), [(0.1, "agree"), (0.2, "inconclusive"), (0.3, "disagree")]
)
def test_a_tolerance_has_three_outcomes(shift, status, rng):
    z = stats.zscore(cases.noise(rng, 2), axis=(0, 1))
    assert judge(z + np.array([shift, 0]), NORMAL, tolerance=0.2).status == status


def test_a_wrong_gradient_is_named_and_not_used(rng):
    density = cases.target(lambda x: -np.sum(x**2, axis=1) / 2, lambda x: -4 * x)
    z = cases.noise(rng, 2)
    assert (verdict := judge(z, density))
    assert "gradient" in str(verdict)
    assert judge(z / 2, density).status == "disagree"


def test_few_draws_never_agree(rng):
    assert judge(cases.noise(rng, 2)[:, :20], NORMAL).status == "inconclusive"


def test_checking_a_function_imports_no_pymc():
    script = """
import sys
import numpy as np
import ppl_estimation as pe
draws = {"x": np.random.default_rng(0).normal(size=(4, 1000))}
verdict = pe.check(pe.LogDensity(lambda v: -v["x"] ** 2 / 2), draws=draws)
assert verdict and verdict.draws.posterior["x"].shape == (4, 1000)
assert not {"pymc", "pytensor"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_checks_of_different_draws_do_not_share_their_chance_errors(rng):
    dim, to_draws, density = cases.gaussian(4)
    basis = DensityBasis(FunctionDensity(density, Variables({"x": (dim,)}), []))
    runs = [as_draws({"x": to_draws(cases.noise(rng, dim))}, basis.variables) for _ in range(2)]
    ends = [decide(each, basis, Criteria()).moved.values[..., 0].ravel() for each in runs]
    assert abs(np.corrcoef(ends)[0, 1]) < 4 / np.sqrt(len(ends[0]))
