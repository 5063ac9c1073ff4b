"""One contract that every family meets."""

import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import ppl_estimation as pe
from ppl_estimation.conjugate.likelihood import Observations
from ppl_estimation.conjugate.operations import likelihood_of
from tests.conjugate.families import FAMILIES, GAUSSIAN


def points(posterior, count=6):
    draws = posterior.sample(count, seed=1)
    return [{name: values[i] for name, values in draws.items()} for i in range(count)]


def joint_over_posterior(family, log_prior, posterior, rows):
    return [
        log_prior(**at) + np.sum(family.log_likelihood(rows, **at)) - posterior.log_density(at)
        for at in points(posterior)
    ]


def assert_same(first, second):
    assert (type(first), first.n) == (type(second), second.n)
    for field in first._fields:
        assert_allclose(getattr(first, field), getattr(second, field), rtol=1e-9, atol=1e-11)
    assert first.log_evidence == pytest.approx(second.log_evidence)


def check_bayes_rule(family):
    rows = family.rows()
    posterior = family.prior.update(family.data(rows))
    ratios = joint_over_posterior(family, family.log_prior, posterior, rows)
    assert_allclose(ratios, posterior.log_evidence, rtol=1e-11)


def check_draws_have_the_marginals(posterior, size=5000):
    draws = posterior.sample(size, seed=2)
    for name, values in draws.items():
        assert values.shape == (size, *posterior.variables[name])
        uniform = posterior.marginal(name).cdf(values).reshape(size, -1)
        assert stats.kstest(uniform, "uniform").pvalue.min() > 1e-4


def test_prior_times_likelihood_over_posterior_is_the_evidence(family):
    check_bayes_rule(family)


def test_the_prior_has_the_density_that_its_docstring_states(family):
    for at in points(family.prior):
        assert family.prior.log_density(at) == pytest.approx(family.log_prior(**at), rel=1e-9)


def test_the_noninformative_posterior_is_proportional_to_prior_times_likelihood(family):
    rows = family.rows()
    posterior = family.flat.update(family.data(rows))
    assert np.ptp(joint_over_posterior(family, family.log_flat, posterior, rows)) < 1e-9
    assert (posterior.log_evidence is None) != family.flat.is_proper


def test_draws_have_the_marginals(posterior):
    check_draws_have_the_marginals(posterior)


def test_draws_follow_the_density(posterior):
    """Importance weights from a posterior to one with a row more average 1."""
    family = FAMILIES[type(posterior).__name__]
    sharper = posterior.update(family.data(family.rows()[:1]))
    draws = posterior.sample(40_000, seed=3)
    weights = np.exp(sharper.log_density(draws) - posterior.log_density(draws))
    assert abs(weights.mean() - 1) < 4 * stats.sem(weights)


def test_marginal_moments_are_those_of_the_quantiles(posterior):
    scores = np.linspace(-6.5, 6.5, 53)
    weights = stats.norm.pdf(scores)
    for name in posterior.variables:
        marginal = posterior.marginal(name)
        levels = stats.norm.cdf(scores).reshape(-1, *[1] * len(posterior.variables[name]))
        values = marginal.ppf(levels)
        mean = np.average(values, axis=0, weights=weights)
        assert_allclose(marginal.mean(), mean, rtol=1e-5)
        variance = np.average((values - mean) ** 2, axis=0, weights=weights)
        assert_allclose(marginal.std() ** 2, variance, rtol=1e-4)


def test_scores_are_independent_standard_normals(posterior):
    scores = np.array(list(posterior.scores(posterior.sample(20_000, seed=5)).values()))
    assert stats.kstest(scores, "norm", axis=1).pvalue.min() > 1e-4
    for form in (scores, abs(scores)):
        assert_allclose(np.corrcoef(form), np.eye(len(scores)), atol=4.5 / 20_000**0.5)


def test_the_predictive_is_likelihood_times_posterior_over_the_next_posterior(family, posterior):
    for row in family.rows(3, seed=6):
        after = posterior.update(family.data(row[None]))
        at = points(after, 1)[0]
        expected = family.log_likelihood(row[None], **at).item()
        expected += posterior.log_density(at) - after.log_density(at)
        assert family.log_predictive(posterior, row) == pytest.approx(expected, rel=1e-10)


def test_simulated_rows_have_the_stated_likelihood_and_give_back_their_parameters(
    family, posterior
):
    likelihood, (truth,) = likelihood_of(posterior), points(posterior, 1)
    is_regression, size = isinstance(posterior, pe.ConjugateRegression), 4000
    design = likelihood.design(family.rows(size)[:, :-1] if is_regression else size)
    values = {name: np.asarray(value)[None] for name, value in truth.items()}
    (outcomes,) = likelihood.simulate(values, design, np.random.default_rng(7))
    data = likelihood.as_data(Observations(design, outcomes))

    rows = np.hstack([design, outcomes]) if is_regression else outcomes
    (found,) = likelihood.log_density(values, likelihood.from_data(data))
    assert_allclose(found, np.ravel(family.log_likelihood(rows, **truth)))
    assert max(map(abs, family.flat.update(data).scores(truth).values())) < 4.5


def test_the_mode_maximises_prior_times_likelihood(family, posterior):
    rows, lower = family.rows(), np.tril_indices(3)

    def unpack(vector):
        (location, shape), *noise = posterior.variables.items()
        at = {location: vector[:3] if shape else vector[0]}
        if location in ("p", "rate"):
            at[location] = (special.softmax if shape else np.exp)(at[location])
        elif noise == [("sigma2", ())]:
            at["sigma2"] = np.exp(vector[3])
        elif noise:
            root = np.zeros((3, 3))
            root[lower] = vector[3:]
            root[np.diag_indices(3)] = np.exp(np.diagonal(root))
            at["cov"] = root @ root.T
        return at

    def loss(vector):
        at = unpack(vector)
        return -family.log_prior(**at) - np.sum(family.log_likelihood(rows, **at))

    best = unpack(optimize.minimize(loss, np.zeros(9), method="L-BFGS-B", tol=1e-12).x)
    assert best.keys() == posterior.mode().keys()
    for name, value in posterior.mode().items():
        assert_allclose(value, best[name], atol=1e-4)


@pytest.mark.parametrize("start", ["prior", "flat"])
def test_rows_one_by_one_give_the_batch_result(family, start):
    rows, posterior = family.rows(), getattr(family, start)
    batch = posterior.update(family.data(rows))
    for row in rows:
        posterior = posterior.update((row[:-1], row[-1]) if family.width == 4 else row)
    assert_same(posterior, batch)


@given(order=st.permutations(range(12)), cut=st.integers(1, 11))
def test_order_and_batching_do_not_matter(family, posterior, order, cut):
    first, second = (family.data(part) for part in np.split(family.rows()[order], [cut]))
    assert_same(family.prior.update(first).update(second), posterior)


def test_statistics_stand_for_their_rows_and_weights_for_copies(family):
    rows, weights = family.rows(), np.arange(12) % 3
    summary = pe.GaussianStats.from_data(rows, weights)
    if family not in GAUSSIAN.values():
        summary = dict(enumerate(np.bincount(rows[:, 0], weights)))
    copies = family.data(np.repeat(rows, weights, axis=0))
    assert_same(family.prior.update(summary), family.prior.update(copies))


def test_columns_of_a_data_frame_are_matched_by_name(family):
    table = pd.DataFrame(family.rows(), columns=list("abcd"[: family.width]))
    first = family.prior.update(family.data(table[:6]))
    assert first.columns == tuple("abc"[: first.dim])
    shuffled = table[[*first.columns[::-1], *table.columns[first.dim :]]][6:]
    whole = family.prior.update(family.data(table))
    assert_same(first.update(family.data(shuffled)), whole)
    if family in GAUSSIAN.values():
        assert_same(first.update(pe.GaussianStats.from_data(shuffled)), whole)
    with pytest.raises(pe.InputError, match="'z'"):
        first.update(family.data(table.rename(columns={"a": "z"})))


@pytest.mark.parametrize("family", [each for each in FAMILIES.values() if not each.flat.is_proper])
def test_an_improper_prior_says_what_it_lacks(family):
    assert family.flat._repr_html_() is None
    assert "improper" in repr(family.flat) == str(family.flat)
    name = next(iter(family.flat.variables))
    for use in (
        family.flat.mode,
        lambda: family.flat.sample(1),
        lambda: family.flat.marginal(name),
    ):
        with pytest.raises(pe.InputError, match=r"needs at least \d row"):
            use()


def test_values_may_have_any_leading_shape(posterior):
    draws = posterior.sample(9, seed=0)
    square = {name: each.reshape(3, 3, *each.shape[1:]) for name, each in draws.items()}
    assert_allclose(posterior.log_density(square).ravel(), posterior.log_density(draws))
    with pytest.raises(pe.InputError, match="lack"):
        posterior.log_density({})


def test_a_posterior_is_a_value(family, posterior):
    assert type(posterior) is type(family.prior)
    assert (family.prior.n, posterior.n) == (0, 12)
    assert pickle.loads(pickle.dumps(posterior)) == posterior != family.prior
    assert len({posterior, family.prior.update(family.data(family.rows()))}) == 1
    with pytest.raises(AttributeError, match="immutable"):
        posterior.mean = 0


def test_the_repr_is_a_call_that_rebuilds_it(posterior):
    rebuilt = eval(f"pe.{posterior!r}")
    at = posterior.sample(3, seed=0)
    assert_allclose(rebuilt.log_density(at), posterior.log_density(at), rtol=1e-8)


def test_the_seed_decides_the_draws(posterior):
    first, again, other = (posterior.sample(5, seed=seed) for seed in (1, 1, 2))
    for name in posterior.variables:
        assert np.array_equal(first[name], again[name])
        assert not np.array_equal(first[name], other[name])


def test_the_summary_describes_the_draws_of_the_datatree(posterior):
    summary, tree = posterior.summary(), posterior.to_datatree(draws=5000, chains=2)["posterior"]
    assert list(summary) == ["mean", "sd", "lower", "upper"]
    assert (tree.sizes["chain"], tree.sizes["draw"]) == (2, 5000)
    draws = posterior.variables.by_label({name: tree[name].values for name in tree.data_vars})
    assert list(draws) == list(summary.index)
    for name, (mean, sd, lower, upper) in summary.iterrows():
        assert abs(draws[name].mean() - mean) < 4.5 * sd / 100
        for share in (np.mean(draws[name] < lower), np.mean(draws[name] > upper)):
            assert abs(share - 0.025) < 4.5 * (0.025 * 0.975) ** 0.5 / 100


def test_names_reach_the_display_and_the_coordinates_as_text():
    table = pd.DataFrame([[0, 2], [1, 0], [2, 2], [1, 4]], columns=["<b>", "y"])
    posterior = pe.NormalInverseWishart.noninformative(2).update(table)
    assert list(posterior.to_datatree(2)["posterior"]["column_bis"]) == ["<b>", "y"]
    assert "mu[&lt;b&gt;]" in posterior._repr_html_()
    assert str(posterior).splitlines()[2].split()[:3] == ["mu[<b>]", "1.00", "—"]
    assert np.isnan(posterior.summary()["sd"]).all()


class ForgetsTheShiftOfTheMean(pe.NormalInverseWishart):
    def _condition(self, summary):
        return super()._condition(summary)._with(psi=self.psi + summary.scatter)


class TakesANormalForAStudent(pe.NormalInverseGamma):
    def _student(self, variance_factor):
        return stats.norm(self.mean, np.sqrt(variance_factor * self.beta / self.alpha))


def test_the_contract_fails_a_wrong_family():
    family = FAMILIES["NormalInverseWishart"]
    wrong = ForgetsTheShiftOfTheMean(**family.prior._state())
    with pytest.raises(AssertionError):
        check_bayes_rule(dataclasses.replace(family, prior=wrong))
    with pytest.raises(AssertionError):
        check_draws_have_the_marginals(TakesANormalForAStudent(0, 1, 1.5, 1))
