"""Draws that a sampler's own kind of move would not show to be wrong, and right ones beside them.

benchmarks/hunt.py does the same with real samplers.
"""

import re

import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import ppl_estimation as pe
from benchmarks.density import noise, target
from ppl_estimation.verdict.guards import tails_held, thin_tail
from ppl_estimation.verdict.mcse import autocorrelation_time
from ppl_estimation.verdict.priorities import Priorities
from ppl_estimation.verdict.ranks import rank_scores

RUN = (4, 1000)


def about(verdict, label, aspect):
    return next(e for e in verdict.findings if (e.variables, e.aspect) == ((label,), aspect))


class Hierarchy:
    """Centred group effects with unit noise and a half-normal scale, which is given as its log."""

    def __init__(self, rng, groups=12):
        self.y, self.grid = rng.normal(0, 1.2, groups), np.linspace(-14, 2, 16_000)
        sd = np.hypot(1, np.exp(self.grid))[:, None]
        prior = stats.halfnorm.logpdf(np.exp(self.grid)) + self.grid
        self.chances = special.softmax(prior + stats.norm.logpdf(self.y, 0, sd).sum(axis=1))
        self.sd = np.sqrt(np.cov(self.grid, aweights=self.chances, ddof=0))
        self.density = pe.LogDensity(self.f, self.gradient, vectorized=True)

    def f(self, v):
        scale, effects = np.exp(v["log_tau"]), v["theta"]
        squares = ((effects / scale[:, None]) ** 2 + (effects - self.y) ** 2).sum(axis=1)
        return (1 - len(self.y)) * v["log_tau"] - (scale**2 + squares) / 2

    def gradient(self, v):
        variance, effects = np.exp(2 * v["log_tau"]), v["theta"]
        of_scale = 1 - len(self.y) - variance + (effects**2).sum(axis=1) / variance
        return {"log_tau": of_scale, "theta": self.y - effects - effects / variance[:, None]}

    def draws(self, rng, cut=0.0):
        chances = self.chances * (self.chances.cumsum() > cut)
        log_tau = rng.choice(self.grid, RUN, p=chances / chances.sum()) + rng.random(RUN) / 1000
        kept = special.expit(2 * log_tau)[..., None]
        return {"log_tau": log_tau, "theta": rng.normal(kept * self.y, np.sqrt(kept))}


def test_a_missing_neck_is_seen_and_sized_with_no_structure_to_go_by(rng):
    model = Hierarchy(rng)
    draws = model.draws(rng, cut=0.04)
    finding = about(pe.validate(draws, model.density), "log_tau", "spread")
    assert finding.size == pytest.approx(draws["log_tau"].std() / model.sd - 1, abs=0.08)


@pytest.mark.parametrize("tolerance", [None, 0.2])
def test_exact_draws_of_a_funnel_agree(rng, tolerance):
    model = Hierarchy(rng)
    assert (verdict := pe.validate(model.draws(rng), model.density, tolerance=tolerance)), verdict


def test_a_level_that_only_the_prior_fixes(rng):
    size, sd = 60, np.sqrt(1 / 100 + 4 / 60)

    def gradient(x):
        return -100 * (x - x.mean(axis=1, keepdims=True)) - x / 4

    density = target(lambda x: np.vecdot(x, gradient(x)) / 2, gradient)
    verdict = pe.validate({"x": 0.1 * noise(rng, size)}, density)
    assert verdict.findings[0].aspect == "spread"
    assert verdict.findings[0].size == pytest.approx(0.1 / sd - 1, abs=0.05)


@pytest.mark.parametrize(("share", "status"), [(0, "disagree"), (0.8, "agree")])
def test_a_mode_with_a_kink_at_its_top(rng, share, status):
    centres = np.array([[-20.0, 0, 0], [20, 0, 0]])

    def f(x):
        return special.logsumexp(-np.abs(x[:, None] - centres).sum(axis=2), b=[0.2, 0.8], axis=1)

    draws = centres[(rng.random(RUN) < share).astype(int)] + rng.laplace(size=(*RUN, 3))
    assert pe.validate({"x": draws}, target(f)).status == status


def test_a_change_point_that_is_stuck_at_the_lesser_step(rng):
    y = np.repeat([2.5, 0, 9], [50, 60, 10]) + rng.normal(size=120)

    def f(v):
        means = np.where(np.arange(120) < v["k"][:, None], v["mu"][:, :1], v["mu"][:, 1:])
        return np.where((v["k"] > 0) & (v["k"] < 120), -((y - means) ** 2).sum(1) / 2, -np.inf)

    means = rng.normal([y[:50].mean(), y[50:].mean()], [50**-0.5, 70**-0.5], (*RUN, 2))
    verdict = pe.validate({"k": np.full(RUN, 50), "mu": means}, pe.LogDensity(f, vectorized=True))
    assert verdict.status == "disagree"
    assert "k = 110" in str(verdict)


def spike_and_slab(y):
    def f(v):
        sd = np.where(v["included"], 10, 1e-3)
        terms = stats.norm.logpdf(v["coef"], 0, sd) - (y - v["coef"]) ** 2 / 2
        return np.where(np.isin(v["included"], [0, 1]), terms, -np.inf).sum(axis=1)

    return pe.LogDensity(f, vectorized=True)


@pytest.mark.parametrize(("last", "status"), [(1.0, "disagree"), (9.0, "agree")])
def test_indicators_that_never_moved_agree_only_if_they_should_not_have(rng, last, status):
    y = np.array([8, -9, last])
    draws = {"included": np.ones((*RUN, 3), int), "coef": (y + noise(rng, 3) * 1.01**0.5) / 1.01}
    verdict = pe.validate(draws, spike_and_slab(y))
    assert verdict.status == status, verdict
    assert all(abs(each.size) < 10 for each in verdict.findings)


def test_an_indicator_whose_partners_cannot_be_fitted_is_no_evidence(rng):
    def f(v):
        sd = np.where(v["included"], 1, 1e-3)[:, None]
        terms = -np.sum((v["coef"] / sd) ** 2 / 2 + np.log(sd), axis=1)
        return np.where(np.isin(v["included"], [0, 1]), terms, -np.inf)

    draws = {"included": np.ones((4, 400), int), "coef": rng.normal(size=(4, 400, 41))}
    verdict = pe.validate(draws, pe.LogDensity(f, vectorized=True))
    assert verdict.status == "inconclusive"
    assert "could not change included" in str(verdict)


def test_spins_that_can_only_flip_all_together(rng):
    def f(v):
        spins = 2 * v["s"] - 1
        terms = 2 * spins[:, :6].sum(axis=1) ** 2
        return np.where(np.isin(v["s"], [0, 1]).all(axis=1), terms, -np.inf)

    spins = np.dstack([np.ones((*RUN, 6), int), rng.integers(2, size=RUN)])
    assert pe.validate({"s": spins}, pe.LogDensity(f, vectorized=True)).status == "disagree"


def test_assignments_are_relabelled_with_their_components(rng):
    y = np.repeat([-8.0, 8], 6) + rng.normal(size=12)

    def f(v):
        means = np.take_along_axis(v["mu"], v["z"].clip(0, 1), axis=1)
        return np.where(np.isin(v["z"], [0, 1]), -((y - means) ** 2) / 2, -np.inf).sum(axis=1)

    mu = rng.normal(y.reshape(2, 6).mean(axis=1), 6**-0.5, (*RUN, 2))
    z = np.broadcast_to(np.repeat([0, 1], 6), (*RUN, 12)).copy()
    mu[2], z[2] = mu[2, :, ::-1], 1 - z[2]
    proper = pe.LogDensity(lambda v: f(v) - (v["mu"] ** 2).sum(1) / 2e4, vectorized=True)
    assert (verdict := pe.validate({"mu": mu, "z": z}, proper)), verdict
    assert "relabelling of mu[0], mu[1]" in str(verdict)


@pytest.mark.parametrize("lag_one", [0.9, 0.97])
def test_advice_on_the_number_of_draws_is_enough(rng, lag_one):
    density = target(lambda x: -np.sum(x**2, axis=1) / 2, lambda x: -x)
    verdict = pe.validate({"x": noise(rng, 3, lag_one)}, density)
    factor = int(re.search(r"Run about (\d+) times", str(verdict))[1])
    longer = noise(rng, 3, lag_one, draws=1000 * factor)
    assert pe.validate({"x": longer}, density).status == "agree"


def test_an_sd_that_no_sample_settles_is_named(rng):
    verdict = pe.validate({"x": rng.standard_cauchy(RUN)}, {"x": stats.cauchy()})
    assert verdict.status == "agree"
    assert "68% range" in str(verdict)


@pytest.mark.parametrize(
    ("cut", "effective", "is_thin"), [(3, 600, True), (3, 40, False), (0, 600, False)]
)
def test_a_thin_tail_withholds_agreement_unless_chance_explains_it(rng, cut, effective, is_thin):
    draws = special.ndtri(rng.uniform(cut / 100, 1, (*RUN, 1)))
    held = tails_held(draws, rng.normal(size=(4, 10_000, 1)))
    assert held[0, 0] == pytest.approx((5 - cut) / (100 - cut) / 0.05, abs=0.25)
    assert bool(thin_tail(held, np.array([effective]), np.ones(1), ["x"])) == is_thin


@given(st.lists(st.sampled_from("abcd"), min_size=1, max_size=30), st.sets(st.sampled_from("abe")))
def test_the_shares_of_the_level_are_positive_and_add_up_to_it(names, named):
    shares, is_required = Priorities.of(names, named)
    assert shares.min() > 0
    assert shares.sum() == pytest.approx(1)
    assert shares[is_required].sum() > 0.79


@given(st.integers(0, 2**32 - 1), st.floats(-0.7, 0.9), st.integers(200, 400))
def test_the_effective_sample_size_is_arvizs(seed, lag_one, length):
    series = noise(np.random.default_rng(seed), 3, lag_one, draws=length)
    ess = array_stats.ess(series, chain_axis=0, draw_axis=1, method="mean")
    assert 4 * length / autocorrelation_time(series) == pytest.approx(ess, rel=0.03)


@given(st.lists(st.integers(-3, 3) | st.floats(-9, 9), min_size=2, max_size=40))
def test_rank_scores_are_those_of_scipys_ranks(values):
    expected = stats.norm.ppf((stats.rankdata(values) - 0.5) / len(values))
    assert rank_scores(np.array(values, float)[:, None])[:, 0] == pytest.approx(expected)


@pytest.mark.parametrize(("far", "status"), [(11, "agree"), (16, "inconclusive")])
def test_the_stated_error_holds_for_an_sd_that_rests_on_far_draws(far, status):
    true = stats.Mixture([stats.Normal(), stats.Normal(mu=far)], weights=[0.996, 0.004])
    # Evenly spread values in a random order leave no error but the missing far ones.
    bulk = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    draws = np.random.default_rng(0).permutation(bulk).reshape(4, -1)
    verdict = pe.validate({"x": draws}, {"x": true})
    assert verdict.status == status, verdict
    assert verdict.detectable_error >= 1 - draws.std() / true.standard_deviation() > 0.17


class Factor:
    """One factor with five loadings, whose prior mean of 0.1 slightly prefers one sign."""

    def __init__(self, rng, rows):
        self.y = np.outer(rng.normal(size=rows), [1, 1, -1, 0.8, 1]) + rng.normal(0, 0.5, (rows, 5))
        self.density = pe.LogDensity(self.log_density, self.gradient, vectorized=True)

    def log_density(self, v):
        loadings, scores = v["loadings"], v["scores"]
        lengths = np.vecdot(loadings, loadings) * np.vecdot(scores, scores)
        fit = 4 * np.vecdot(scores @ self.y, loadings) - 2 * lengths
        return fit - np.sum((loadings - 0.1) ** 2, axis=1) / 2 - np.vecdot(scores, scores) / 2

    def _conditionals(self, loadings, scores):
        """Give each variable's precision, and its precision times its mean."""
        return {
            "loadings": (1 + 4 * np.sum(scores**2, 1, keepdims=True), 4 * scores @ self.y + 0.1),
            "scores": (1 + 4 * np.sum(loadings**2, 1, keepdims=True), 4 * loadings @ self.y.T),
        }

    def gradient(self, v):
        return {name: b - a * v[name] for name, (a, b) in self._conditionals(**v).items()}

    def gibbs(self, rng):
        """Run a thousand chains, none of which leaves the sign that it starts with."""
        v = {"loadings": np.tile([1, 1, -1, 0.8, 1], (1000, 1)), "scores": np.ones((1000, 1))}
        v["scores"] = v["scores"] * self.y[:, 0]
        for name in ["scores", "loadings"] * 100:
            precision, weighted = self._conditionals(**v)[name]
            v[name] = rng.normal(weighted / precision, precision**-0.5)
        return {name: each.reshape(4, 250, -1) for name, each in v.items()}


def test_a_missed_mirror_image_is_seen(rng):
    model = Factor(rng, 60)
    verdict = pe.validate(model.gibbs(rng), model.density)
    assert verdict.status == "disagree", verdict
    # The prior's odds for the mirror image are about exp(-0.2 × the loadings' sum), or 0.6.
    assert verdict.findings[0].aspect == "mode"
    assert verdict.findings[0].size == pytest.approx(-0.38, abs=0.1)


def test_a_mode_is_not_dropped_because_no_peak_is_like_the_draws(rng, monkeypatch):
    monkeypatch.setattr("ppl_estimation.mcmc.geometry.reflections", lambda pilot, peaks: [])
    model = Factor(rng, 60)
    assert "mode" in str(verdict := pe.validate(model.gibbs(rng), model.density)).split("\n")[1]
    assert verdict.status != "agree"


def test_a_mode_is_found_although_every_climb_ends_in_a_neck(rng):
    model = Hierarchy(rng, groups=40)
    draws = model.draws(rng) | {"c": rng.normal(5, 0.1, RUN)}

    def f(v):
        return model.f(v) + np.logaddexp(-50 * (v["c"] - 5) ** 2, -50 * (v["c"] - 2) ** 2)

    def gradient(v):
        return model.gradient(v) | {"c": -100 * (v["c"] - np.where(v["c"] > 3.5, 5, 2))}

    first = pe.validate(draws, pe.LogDensity(f, gradient, vectorized=True)).findings[0]
    assert (first.variables[0], first.aspect) == ("c", "mode")
    assert first.size == pytest.approx(-0.5, abs=0.05)


def test_rare_values_in_slow_chains_raise_no_false_alarm(rng):
    density = target(lambda x: np.where((x == 0) | (x == 1), -5 * x, -np.inf).sum(axis=1))
    statuses = []
    for _ in range(40):
        fresh = (rng.random((4000, 6)) < special.expit(-5)).astype(int)
        moves = (rng.random(RUN) < 0.25) | (np.arange(RUN[1]) == 0)
        rows = np.maximum.accumulate(moves * np.arange(4000).reshape(RUN), axis=1)
        statuses.append(pe.validate({"x": fresh[rows]}, density).status)
    assert statuses.count("disagree") <= stats.binom.ppf(0.99, len(statuses), 0.01)
