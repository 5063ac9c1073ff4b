"""Every kernel keeps exact draws exact, and carries wrong ones towards the target.

The targets have marginals that SciPy knows, or that a few lines of algebra give.
"""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

import ppl_estimation as pe
from ppl_estimation.mcmc.geometry import Geometry
from ppl_estimation.mcmc.hamiltonian import Hamiltonian
from ppl_estimation.mcmc.jumps import Jump
from ppl_estimation.mcmc.lbfgs import maximise
from ppl_estimation.mcmc.metropolis import DifferentialEvolution, axis_kernels, pair_kernels
from ppl_estimation.mcmc.particles import Particles
from ppl_estimation.mcmc.pilot import Pilot
from ppl_estimation.targets.log_density import FunctionDensity
from ppl_estimation.targets.variables import Variables

COUNT, LEVEL = 6000, 1e-4


def density_of(f, size, integers=0):
    """The first ``integers`` coordinates are integers. The gradient is by complex steps."""

    def of_values(values):
        return f(np.hstack([values["k"], values["x"]]))

    def gradient(values):
        steps = 1e-20j * np.eye(size)[integers:]
        points = np.hstack([values["k"], values["x"]])
        return {"x": np.column_stack([f(points + step).imag for step in steps]) / 1e-20}

    given = pe.LogDensity(of_values, gradient, vectorized=True)
    return FunctionDensity(given, Variables({"k": (integers,), "x": (size - integers,)}), ["k"])


def funnel(rng, count):
    """Neal's funnel, whose first coordinate is N(0, 1.5²)."""
    log_scale = rng.normal(0, 1.5, (count, 1))
    return np.hstack([log_scale, np.exp(log_scale) * rng.normal(size=(count, 5))])


FUNNEL = density_of(
    lambda x: (
        -(x[:, 0] ** 2) / 4.5 - 5 * x[:, 0] - (x[:, 1:] ** 2).sum(1) * np.exp(-2 * x[:, 0]) / 2
    ),
    6,
)


def two_modes(rng, count):
    is_narrow = rng.random((count, 1)) < 0.3
    return np.where(is_narrow, 12, 0) + np.where(is_narrow, 0.3, 1) * rng.normal(size=(count, 2))


TWO_MODES = density_of(
    lambda x: np.log(
        0.7 * np.exp(-(x**2).sum(1) / 2) + 0.3 / 0.09 * np.exp(-((x - 12) ** 2).sum(1) / 0.18)
    ),
    2,
)


def two_modes_cdf(x):
    return 0.7 * stats.norm.cdf(x) + 0.3 * stats.norm.cdf(x, 12, 0.3)


def explore(density, points, rng):
    with np.errstate(all="ignore"):
        return Geometry.of(Pilot.of(density, points.reshape(4, -1, points.shape[1]), rng), rng)


def moved(density, points, kernels, rng, times=10):
    particles = Particles(density, points.copy(), density.log_density(points), rng)
    with np.errstate(all="ignore"):
        for kernel in kernels * times:
            kernel(particles)
    assert np.mean((particles.points != points).any(axis=1)) > 0.2
    return particles.points


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def hamiltonian(points, rng):
    with np.errstate(all="ignore"):
        particles = Particles(FUNNEL, points, FUNNEL.log_density(points), rng)
        return [Hamiltonian.tuned(particles)]


@pytest.mark.parametrize(
    "kernels",
    [
        hamiltonian,
        lambda points, _: axis_kernels(points, np.arange(6), is_integer=False),
        lambda points, _: [DifferentialEvolution(points)],
        lambda points, rng: list(explore(FUNNEL, points, rng).blocks.jumps.values()),
    ],
    ids=["Hamiltonian", "axes", "differences", "block update"],
)
def test_a_kernel_keeps_a_funnel(kernels, rng):
    after = moved(FUNNEL, funnel(rng, COUNT), kernels(funnel(rng, 800), rng), rng, times=3)
    assert stats.kstest(after[:, 0], stats.norm(0, 1.5).cdf).pvalue > LEVEL
    assert stats.kstest(after[:, 1] / np.exp(after[:, 0]), "norm").pvalue > LEVEL


def test_a_block_update_fills_a_neck_that_the_draws_never_entered(rng):
    points = funnel(rng, 2 * COUNT)
    points = points[points[:, 0] > -1][:COUNT]
    (jump,) = explore(FUNNEL, points, rng).blocks.jumps.values()
    assert stats.kstest(points[:, 0], stats.norm(0, 1.5).cdf).pvalue < LEVEL
    after = moved(FUNNEL, points, [jump], rng)
    assert stats.kstest(after[:, 0], stats.norm(0, 1.5).cdf).pvalue > LEVEL


def test_a_jump_without_its_jacobian_is_seen_to_spoil_exact_draws(rng):
    points = two_modes(rng, COUNT)
    found = explore(TWO_MODES, points, rng).jump
    assert stats.kstest(moved(TWO_MODES, points, [found], rng)[:, 0], two_modes_cdf).pvalue > LEVEL
    wrong = Jump(found.regions, found.region_of)
    wrong._log_volumes[:] = 0
    assert stats.kstest(moved(TWO_MODES, points, [wrong], rng)[:, 0], two_modes_cdf).pvalue < LEVEL


def test_a_mode_that_no_draw_is_in_gets_its_weight(rng):
    jump = explore(TWO_MODES, rng.normal(size=(COUNT, 2)), rng).jump
    assert jump.weights == pytest.approx([0.7, 0.3], abs=0.001)


def test_an_indicator_jumps_with_its_coefficient(rng):
    sds = np.array([1e-4, 10])

    def f(x):
        sd = sds[x[:, 0].real.clip(0, 1).astype(int)]
        inside = -np.log(sd) - (x[:, 1] / sd) ** 2 / 2 - (x[:, 1] - 2) ** 2 / 2
        return np.where(np.isin(x[:, 0], [0, 1]), inside, -np.inf)

    density = density_of(f, 2, integers=1)
    stuck = np.column_stack([np.ones(COUNT), rng.normal(2, 1, COUNT)])
    after = moved(density, stuck, list(explore(density, stuck, rng).blocks.jumps.values()), rng, 20)
    included = special.softmax(stats.norm.logpdf(2, 0, np.hypot(1, sds)))[1]
    assert stats.binomtest(int(after[:, 0].sum()), COUNT, included).pvalue > LEVEL


def test_two_counts_with_a_fixed_sum_move_together(rng):
    def f(x):
        return np.where(x[:, 0] + x[:, 1] == 6, stats.poisson.logpmf(x, [2, 3]).sum(1), -np.inf)

    stuck = np.full((COUNT, 2), 3.0)
    after = moved(density_of(f, 2, integers=2), stuck, pair_kernels(np.arange(2)), rng, times=60)
    counts = np.bincount(after[:, 0].astype(int), minlength=7)
    assert stats.chisquare(counts, COUNT * stats.binom.pmf(np.arange(7), 6, 0.4)).pvalue > LEVEL


def test_a_flat_direction_is_found_among_many_steep_ones(rng):
    size, sd = 120, 300.0
    flat = rng.normal(size=size)
    flat /= np.linalg.norm(flat)
    precision = np.eye(size) - (1 - sd**-2) * np.outer(flat, flat)
    given = pe.LogDensity(
        lambda v: -np.vecdot(v["x"] @ precision, v["x"]) / 2,
        lambda v: {"x": -v["x"] @ precision},
        vectorized=True,
    )
    density, points = (
        FunctionDensity(given, Variables({"x": (size,)}), []),
        rng.normal(size=(1000, size)),
    )
    after = moved(density, points, explore(density, points, rng).slow, rng, times=40)
    assert stats.kstest(after @ flat / sd, "norm").pvalue > LEVEL


@given(st.integers(0, 2**32 - 1))
def test_lbfgs_reaches_what_scipy_does_from_every_start(seed):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(8, 4))

    def loss(x):
        return np.logaddexp(0, x @ design.T).sum(axis=-1) + np.vecdot(x, x) / 2

    def gradient(x, _):
        return -special.expit(x @ design.T) @ design - x

    with np.errstate(all="ignore"):
        _, values = maximise(lambda x, _: -loss(x), gradient, rng.normal(0, 5, (6, 4)), 100)
    assert values == pytest.approx(-optimize.minimize(loss, np.zeros(4)).fun, abs=1e-5)
