"""Categorical columns, against counts, SciPy's densities and refitting without a row."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn.naive_bayes import CategoricalNB

import ppl_estimation as pe
from ppl_estimation.estimators.categories import STRENGTHS, Category

PRIOR = pe.NormalInverseGamma(0, 1, 2, 2)


def chances(model, frame, column):
    """Return the posterior mean (n, k) of each cell's level, and 1 if it is missing."""
    by_class = model.category_posteriors_[column].values()
    means = [dict(zip(p.categories, p.alpha / p.alpha.sum(), strict=True)) for p in by_class]
    return np.array([[own.get(str(cell).lower(), 1.0) for own in means] for cell in frame[column]])


def test_ml_is_a_gaussian_times_the_frequencies_of_the_present_cells(mixed):
    x, y = mixed(missing=0.2)
    expected = np.ones((len(x), 2))
    for k, (_, own) in enumerate(x.groupby(y)):
        density = stats.norm.pdf(x[["u", "v"]], own[["u", "v"]].mean(), own[["u", "v"]].std(ddof=0))
        expected[:, k] = len(own) * np.nanprod(density, axis=1)
        for name in "colour", "flag":
            shares = own[name].value_counts(normalize=True)
            expected[:, k] *= x[name].map(shares).astype(float).fillna(1)
    found = pe.GaussianClassifier("diagonal", "ml").fit(x, y).predict_proba(x)
    assert_allclose(found, expected / expected.sum(axis=1, keepdims=True), atol=1e-8)


def test_a_table_of_categories_alone_is_naive_bayes(mixed, shape):
    x, y = mixed()
    x = x[["colour", "flag"]]
    codes = x.apply(lambda column: pd.factorize(column)[0])
    expected = CategoricalNB(alpha=1e-12).fit(codes, y).predict_proba(codes)
    found = pe.GaussianClassifier(shape, "ml").fit(x, y).predict_proba(x)
    assert_allclose(found, expected, atol=1e-8)
    for model in pe.GaussianClassifier(shape), pe.GibbsClassifier(shape, random_state=0):
        assert model.fit(x, y).score(x, y) > 0.7


@pytest.mark.parametrize("rule", ["map", "bayes"])
def test_under_a_stated_prior_the_parts_multiply(mixed, rule):
    x, y = mixed(missing=0.2)
    x, y = x[x.u.notna()], y[x.u.notna()]
    model, numbers = (pe.GaussianClassifier("diagonal", rule, PRIOR) for _ in range(2))
    expected = numbers.fit(x[["u", "v"]], y).predict_joint_log_proba(x[["u", "v"]])
    model.fit(x, y)
    expected += np.log(chances(model, x, "colour") * chances(model, x, "flag"))
    assert_allclose(model.predict_joint_log_proba(x), expected)


def test_the_priors_strength_is_averaged_under_the_evidence(mixed):
    x, y = mixed()
    counts = pd.crosstab(y, x.colour).to_numpy()
    centre = (counts.sum(axis=0) + 1) / (counts.sum() + 3)
    evidence = [
        stats.dirichlet_multinomial.logpmf(counts, 3 * t * centre, counts.sum(axis=1)).sum()
        for t in STRENGTHS
    ]
    rows = stats.gmean(3 * STRENGTHS, weights=special.softmax(evidence))
    found = pe.GaussianClassifier().fit(x, y).category_posteriors_["colour"]
    assert_allclose([each.alpha for each in found.values()], counts + rows * centre)


def test_a_cell_left_out_is_predicted_as_if_it_had_never_been_counted():
    counts = np.array([[3.0, 1, 0], [2, 4, 5]])
    whole = Category(0, [*"abc"], counts)
    for own, level in zip(*np.nonzero(counts), strict=True):
        rest = Category(0, [*"abc"], counts - np.outer(np.eye(2)[own], np.eye(3)[level]))
        vars(rest)["prior_rows"] = whole.prior_rows
        found = whole.left_out(np.array([level]), np.array([own]), np.ones(1))
        assert_allclose(found[:, 0], rest.predictive[:, level])


def test_copies_of_a_column_are_not_counted_as_fresh_evidence(mixed):
    x, y = mixed(600)
    copies = pd.DataFrame(dict.fromkeys("abcde", x.flag))
    once = pe.GaussianClassifier().fit(copies[["a"]], y).predict_proba(copies[["a"]])
    assert_allclose(pe.GaussianClassifier().fit(copies, y).predict_proba(copies), once, atol=0.03)
    naive = pe.GaussianClassifier(rule="ml").fit(copies, y).predict_proba(copies)
    assert np.abs(naive - once).min() > 0.1


@pytest.mark.parametrize("draw", ["once", "per_row"])
def test_the_gibbs_rule_draws_the_chance_of_each_level(mixed, draw):
    x, y = mixed(24)
    x, row, size = x[["flag"]], pd.DataFrame({"flag": [True]}), 300
    model = pe.GibbsClassifier(draw=draw, random_state=np.random.default_rng(0)).fit(x, y)
    if draw == "once":
        rules, equal = model._fitted.parameters.single_rules(size), np.zeros((2, 1))
        found = [np.diff(each.scores(model._rows(row), equal)[:, 0])[0] for each in rules]
    else:
        found = np.diff(model.predict_log_proba(row.loc[[0] * size]))[:, 0]
    first, second = (
        stats.beta.rvs(*each.alpha[::-1], size=20_000, random_state=seed)
        for seed, each in enumerate(model.category_posteriors_["flag"].values())
    )
    assert stats.ks_2samp(found, np.log(second / first)).pvalue > 1e-3


def test_many_gibbs_draws_tend_to_the_bayes_rule(mixed):
    x, y = mixed(missing=0.2)
    gibbs = pe.GibbsClassifier(n_draws=1000, random_state=0).fit(x, y).predict_proba(x[:20])
    # One draw's probabilities have an sd under 0.15, so the mean of these has one under 0.005.
    assert_allclose(gibbs, pe.GaussianClassifier().fit(x, y).predict_proba(x[:20]), atol=0.02)


def test_an_unseen_level_counts_as_missing(mixed, rule):
    x, y = mixed()
    model = pe.GaussianClassifier(rule=rule).fit(x, y)
    with pytest.warns(pe.EstimationWarning, match="'colour'.*not seen.*'pink'"):
        found = model.predict_proba(x.assign(colour="pink"))
    assert_array_equal(found, model.predict_proba(x.assign(colour=None)))
    assert not np.allclose(found, model.predict_proba(x))


@pytest.mark.parametrize("rows", [60, 2500])
def test_ids_are_left_out_by_name(mixed, rows):
    x, y = mixed(rows)
    named = x.assign(who=[f"p{i}" for i in range(rows)])
    with pytest.warns(pe.EstimationWarning, match="IDs or free text: column 'who'"):
        model = pe.GaussianClassifier().fit(named, y)
    assert_allclose(model.predict_proba(named), pe.GaussianClassifier().fit(x, y).predict_proba(x))


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x.convert_dtypes(),
        lambda x: x.convert_dtypes(dtype_backend="pyarrow"),
        lambda x: x.astype({"colour": "category", "flag": "category"}),
        lambda x: x.assign(
            colour=x.colour.map({"red": 3, "green": 1, "blue": 2}).astype("category")
        ),
        lambda x: x.to_numpy(),
        lambda x: x.iloc[:, ::-1],
        lambda x: x.assign(u=x.u * 1e-9, v=x.v * 1e3 + 1e8),
    ],
)
def test_types_spelling_order_and_units_make_no_difference(mixed, change):
    x, y = mixed(missing=0.1)
    expected = pe.GaussianClassifier().fit(x, y).predict_proba(x)
    found = pe.GaussianClassifier().fit(change(x), y).predict_proba(change(x))
    assert_allclose(found, expected, atol=1e-7)


def test_batches_partitions_and_weights_give_the_same_fit(mixed):
    x, y = mixed(missing=0.1)
    weights = np.arange(len(y)) % 3
    order = np.argsort(x.colour.fillna("z").to_numpy())
    copies = order.repeat(weights[order])
    rows, labels = x.iloc[copies].convert_dtypes(), y[copies]
    expected = pe.GaussianClassifier().fit(x, y, weights).predict_proba(x)
    batched = pe.GaussianClassifier()
    for batch in np.array_split(np.arange(len(rows)), 4):
        batched.partial_fit(rows.iloc[batch], labels[batch])
    parts = dd.from_pandas(rows.assign(y=labels).reset_index(drop=True), 3)
    for model in batched, pe.GaussianClassifier().fit(parts[list(x)], parts.y):
        assert_allclose(model.predict_proba(x), expected, atol=1e-7)


def test_a_later_batch_may_hold_a_flag_as_numbers(mixed):
    x, y = mixed()
    model = pe.GaussianClassifier().fit(x[:50], y[:50])
    model.partial_fit(x[50:].astype({"flag": float}), y[50:])
    assert_allclose(model.predict_proba(x), pe.GaussianClassifier().fit(x, y).predict_proba(x))


def test_a_prior_that_covers_a_flag_too_gives_its_marginal(mixed):
    x, y = mixed()
    x, psi = x[["u", "flag", "v"]], np.array([[2, 0.3, 0.5], [0.3, 1, 0], [0.5, 0, 3]])
    whole = pe.NormalInverseWishart([1, 0, -1], 2, 6, psi)
    marginal = pe.NormalInverseWishart([1, -1], 2, 5, psi[::2, ::2])
    found = [pe.GaussianClassifier(prior=p).fit(x, y).predict_proba(x) for p in (whole, marginal)]
    assert_allclose(*found)


def test_bad_columns_are_named(mixed):
    x, y = mixed()
    with pytest.raises(pe.InputError, match="'u' of X mixes text"):
        pe.GaussianClassifier().fit(x.assign(u=["?", *x.u[1:]]), y)
    with pytest.raises(pe.InputError, match=r"'colour'.*empty in the first batch"):
        pe.GaussianClassifier().partial_fit(x.assign(colour=np.nan), y).partial_fit(x, y)
    with pytest.raises(pe.InputError, match="'v' has 100 infinite"):
        pe.GaussianClassifier().fit(x, y).predict(x.assign(v=np.inf))
