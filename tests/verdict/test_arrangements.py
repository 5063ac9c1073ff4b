"""Weighted, reordered, rounded and unlike chains, against both kinds of target."""

import numpy as np
import pytest
import xarray as xr
from scipy import special, stats

import ppl_estimation as pe
from benchmarks.density import noise
from benchmarks.verdict import autoregressive

pytestmark = pytest.mark.filterwarnings("ignore::ppl_estimation.EstimationWarning")


@pytest.fixture(params=["exact", "density"])
def against(request):
    """Judge draws of x against a SciPy distribution, or against its log density alone."""

    def judge(draws, distribution=None):
        distribution = distribution or stats.norm()
        density = pe.LogDensity(lambda v: distribution.logpdf(v["x"]), vectorized=True)
        reference = {"x": distribution} if request.param == "exact" else density
        return pe.validate({"x": draws} if isinstance(draws, np.ndarray) else draws, reference)

    return judge


def walkers(rng, count, length, lag_one):
    """Stationary chains of N(0, 1), as (draw, chain)."""
    x = rng.standard_normal((length, count))
    for step in range(1, length):
        x[step] = lag_one * x[step - 1] + np.sqrt(1 - lag_one**2) * x[step]
    return x


def test_weights_make_wrong_draws_right_and_right_draws_wrong(against, rng, tmp_path):
    def weighted(x, log_weights):
        rows = np.column_stack([each.ravel() for each in (*np.indices(x.shape), x, log_weights)])
        path = tmp_path / "draws.csv"
        np.savetxt(path, rows, delimiter=",", header=".chain,.draw,x,.log_weight", comments="")
        return pe.read_draws(path)

    z = noise(rng, 1)[..., 0]
    x = 0.5 + 1.3 * z
    verdict = against(weighted(x, stats.norm.logpdf(x) - stats.norm.logpdf(x, 0.5, 1.3)))
    assert verdict, verdict
    assert "effective" in str(verdict)
    assert against(weighted(z, z / 2)).status == "disagree"


def test_walkers_that_were_flattened_draw_by_draw_are_separated(against, rng):
    x = walkers(rng, 32, 2000, 0.95)
    verdict = against(x.reshape(1, -1))
    assert verdict.status != "disagree"
    assert "32 chains" in str(verdict)
    assert against(x.reshape(1, -1) + 0.5).status == "disagree"


def test_antithetic_draws_are_not_taken_for_interleaved_chains(against, rng):
    x = np.sqrt(0.8) * walkers(rng, 4, 4000, -0.5) + np.sqrt(0.2) * walkers(rng, 4, 4000, 0.8)
    verdict = against(x.T)
    assert verdict, verdict
    assert "draw by draw" not in str(verdict)


def test_resampled_draws_count_once(against, rng):
    distinct = rng.standard_normal(150)
    verdict = against(rng.choice(distinct, (4, 1000)))
    assert verdict.status == "inconclusive"
    assert "distinct" in str(verdict)


@pytest.mark.parametrize(
    "error", [np.array([[0.4], [0], [0], [0]]), np.linspace(-0.4, 0.4, 1000)], ids=["one", "drift"]
)
def test_chains_or_halves_that_differ_never_agree(against, rng, error):
    assert against(autoregressive(rng, dim=1)[..., 0] + error).status != "agree"


def test_chains_that_were_each_shuffled_are_not_blamed(against, rng):
    verdict = against(rng.permuted(walkers(rng, 4, 1000, 0.98).T, axis=1))
    assert verdict.status == "inconclusive"


def test_a_constant_far_away_disagrees(against):
    assert against(np.full((4, 1000), 100.5)).status == "disagree"


@pytest.mark.parametrize("store", [np.float32, lambda x: x.round(4)], ids=["float32", "decimals"])
def test_draws_that_are_rounded_onto_an_edge(against, rng, store):
    posterior = stats.beta(10.5, 0.5)
    chances = special.ndtr(noise(rng, 1)[..., 0])
    x = store(posterior.ppf(chances))
    assert (x == 1).any()
    assert against(xr.Dataset({"x": (("chain", "draw"), x)}), posterior).status != "disagree"
    assert against(store(stats.beta(7, 0.5).ppf(chances)), posterior).status == "disagree"
