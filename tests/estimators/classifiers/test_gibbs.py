import numpy as np
import pytest
from scipy import stats

import ppl_estimation as pe

X, Y = np.array([[-1.0], [0.5], [1.0], [2.5]]), np.array([0, 0, 1, 1])
KNOWN = pe.NormalMean(mean=0, sd=2, noise_sd=1)


def second_class_wins(x, size=400_000):
    """Draw both means from their posteriors by hand, and see which is nearer."""
    means = np.random.default_rng(1).normal([-0.5 / 2.25, 3.5 / 2.25], 1 / 1.5, (size, 2))
    return np.mean(np.abs(x - means[:, 1]) < np.abs(x - means[:, 0]))


def is_binomial(hits, chance):
    return stats.binomtest(int(np.sum(hits)), len(hits), chance).pvalue > 1e-4


def test_one_draw_serves_all_rows_and_follows_the_seed(blobs, shape):
    x, y = blobs()
    first, again, other = (pe.GibbsClassifier(shape, random_state=s).fit(x, y) for s in (0, 0, 1))
    shares = first.predict_proba(x)
    np.testing.assert_allclose(first.predict_proba(x[::-1])[::-1], shares)
    np.testing.assert_array_equal(again.predict_proba(x), shares)
    assert not np.allclose(other.predict_proba(x), shares)


def test_a_fresh_draw_for_each_row_and_a_drawn_label_are_different_rules():
    rows = np.full((20_000, 1), 1.5)
    bayes = pe.GaussianClassifier(prior=KNOWN).fit(X, Y).predict_proba(rows[:1])[0, 1]
    chances = {"per_row": second_class_wins(1.5), "label": bayes}
    for draw in chances:
        labels = pe.GibbsClassifier(prior=KNOWN, draw=draw, random_state=0).fit(X, Y).predict(rows)
        assert [name for name, p in chances.items() if is_binomial(labels, p)] == [draw]


def test_the_error_distribution_is_that_of_single_draws():
    model = pe.GibbsClassifier(prior=KNOWN, random_state=0).fit(X, Y)
    result = model.error_distribution([[1.5]], [1], n_draws=2000)
    assert is_binomial(result.errors, 1 - second_class_wins(1.5))
    assert (result.bayes_error, result.twice_bayes) == (0, 0)


def test_an_average_of_draws_tends_to_the_bayes_rule(blobs, shape):
    x, y = blobs(n=40, dim=2)
    prior = pe.NormalInverseWishart(mean=[0, 0], kappa=1, nu=5, psi=2 * np.eye(2))
    bayes = pe.GaussianClassifier(shape, prior=prior).fit(x, y).predict_proba(x)

    def gap(n_draws):
        models = (
            pe.GibbsClassifier(shape, "exact", s, prior=prior, n_draws=n_draws) for s in range(6)
        )
        return np.sqrt(np.mean([(m.fit(x, y).predict_proba(x) - bayes) ** 2 for m in models]))

    # Monte Carlo error falls tenfold, and a gap that stayed would show.
    assert gap(400) < gap(4) / 5


@pytest.mark.pymc
def test_nuts_and_exact_draws_give_the_same_errors(blobs, shape):
    x, y = blobs(n=240, dim=2)
    prior = pe.NormalInverseWishart(mean=[0, 0], kappa=1, nu=5, psi=2 * np.eye(2))

    def errors(sampler, n=20):
        model = pe.GibbsClassifier(shape, sampler, 0, prior=prior).fit(x[:n], y[:n])
        return model.error_distribution(x[40:], y[40:], n_draws=500).errors

    nuts = errors("nuts")
    assert stats.ks_2samp(nuts, errors("exact")).pvalue > 1e-4
    assert stats.ks_2samp(nuts, errors("exact", n=40)).pvalue < 1e-4


@pytest.mark.pymc
def test_nuts_and_exact_draws_agree_with_categories_and_missing_cells(mixed):
    x, y = mixed(300, missing=0.2)
    models = (pe.GibbsClassifier("shared", sampler, 0) for sampler in ("nuts", "exact"))
    found = [m.fit(x[:24], y[:24]).error_distribution(x[24:], y[24:], 300).errors for m in models]
    assert stats.ks_2samp(*found).pvalue > 1e-4


@pytest.mark.parametrize(("dim", "spread", "ratio"), [(1, 1, 1.11), (5, 3, 2.24)])
@pytest.mark.slow
def test_the_factor_of_two_is_sure_only_for_drawn_labels(dim, spread, ratio):
    rng, eye = np.random.default_rng(0), np.eye(dim)
    prior = pe.MvNormalMean(mean=np.zeros(dim), cov=spread**2 * eye, noise_cov=eye)
    y, found = np.arange(202) % 2, []
    for _ in range(1500):
        x = rng.normal(0, spread, (2, dim))[y] + rng.normal(size=(len(y), dim))
        model = pe.GibbsClassifier(prior=prior, random_state=rng).fit(x[:2], y[:2])
        result = model.error_distribution(x[2:], y[2:], n_draws=2)
        found.append([result.errors.mean(), result.bayes_error, result.label_error])
    gibbs, bayes, label = np.transpose(found)
    excess = gibbs - ratio * bayes
    assert abs(excess.mean()) < 4 * stats.sem(excess)
    assert label.mean() < 2 * bayes.mean()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sampler": "gibbs"}, "sampler"),
        ({"n_draws": 0}, "n_draws"),
        ({"draw": "label", "n_draws": 2}, "only 'once'"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(pe.InputError, match=message):
        pe.GibbsClassifier(**options).fit(X, Y)
