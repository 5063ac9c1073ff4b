"""Every form of draws and of reference."""

import arviz
import numpy as np
import pandas as pd
import pytest
from arviz_base import from_dict
from scipy import stats

import ppl_estimation as pe

pytestmark = pytest.mark.both_stacks

NORMAL = {"x": stats.norm()}
COV = np.array([[4.0, 3.0], [3.0, 9.0]])
NAMED = pe.MvNormalMean.noninformative(COV).update(pd.DataFrame({"a": [0.0], "b": [50.0]}))


def labelled(mu, labels):
    return from_dict({"posterior": {"mu": mu}}, dims={"mu": ["column"]}, coords={"column": labels})


def test_every_container_gives_the_same_verdict(chains_of):
    mu = chains_of(NAMED)["mu"]
    tree = labelled(mu, ["a", "b"])
    dataset = tree["posterior"].to_dataset()
    forms = [
        tree,
        tree["posterior"],
        dataset,
        dataset.transpose("column", "draw", "chain"),
        labelled(mu[..., ::-1], ["b", "a"]),
        labelled(mu, [0, 1]),
        {"mu": dataset["mu"]},
        {"mu": mu.tolist(), "ignored": "anything"},
    ]
    if arviz.__version__.startswith("0."):
        forms.append(arviz.InferenceData(posterior=dataset))
    expected = pe.validate({"mu": mu}, NAMED)
    assert expected.status == "agree"
    assert [pe.validate(form, NAMED) for form in forms] == [expected] * len(forms)


def test_labels_that_partly_match_are_refused(chains_of):
    with pytest.raises(pe.InputError, match="labelled"):
        pe.validate(labelled(chains_of(NAMED)["mu"], ["b", "c"]), NAMED)


def test_an_axis_of_length_one_is_optional(z):
    assert pe.validate({"x": z[..., None]}, NORMAL)
    assert pe.validate({"mu": z}, pe.MvNormalMean([0], [[1]], [[1]]))


def test_swapped_axes_are_suggested(z):
    assert "(chain, draw, ...)" in str(pe.validate({"x": z.T}, NORMAL))
    assert "Are the axes" in str(pe.validate({"x": z.reshape(400, 10) + 1}, NORMAL))


@pytest.mark.parametrize(
    ("draws", "words"),
    [
        (np.zeros((4, 10)), "not ndarray"),
        (pd.DataFrame({"x": [1.0]}), "not DataFrame"),
        ({"y": np.zeros((4, 10))}, r"lack the variable 'x'; they have \['y'\]"),
        ({"x": np.zeros(40)}, r"shape \(chain, draw\), not \(40,\)"),
        ({"x": np.zeros((4, 10, 2))}, r"not \(4, 10, 2\)"),
        ({"x": np.zeros((4, 0))}, "no draws"),
        ({"x": [[1.0, 2.0], [1.0]]}, "not a rectangular array"),
        ({"x": [["a", "b"]]}, "real numbers"),
        ({"x": [[1.0, 2.0], [np.nan, np.inf]]}, "2 NaN or infinite.*chain 1, draw 0"),
        ({"x": np.ma.masked_equal([[1.0, 2.0]], 2)}, "1 NaN"),
    ],
)
def test_bad_draws_are_refused(draws, words):
    with pytest.raises(pe.InputError, match=words):
        pe.validate(draws, NORMAL)


def test_variables_of_unequal_length_are_refused(z):
    with pytest.raises(pe.InputError, match="differ in their numbers"):
        pe.validate({"x": z, "y": z[:, 1:]}, NORMAL | {"y": stats.norm()})


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (stats.beta(3, 9), stats.beta(3, 8)),
        (stats.halfcauchy(), stats.halfcauchy(scale=1.3)),
        (stats.gamma([[2, 3], [4, 5]]), stats.gamma([[2, 4], [3, 5]])),
        (stats.multivariate_normal([1, 2], COV), stats.multivariate_normal([1, 2], [4, 9])),
        (stats.multivariate_normal(1, 4), stats.multivariate_normal(1, 2)),
        (stats.multivariate_t([1, 2], COV, df=4), stats.multivariate_t([1, 2], COV, df=30)),
        (stats.multivariate_t([1, 2], COV, df=np.inf), stats.multivariate_t([1, 2], COV, df=4)),
        (stats.invwishart(7.5, COV), stats.invwishart(7, COV)),
        (stats.invwishart(7.5, 2), stats.invwishart(6, 2)),
    ],
)
def test_scipy_distributions_accept_their_own_draws_only(right, wrong, rng):
    size = (4, 1000, *np.shape(right.support()[0])) if hasattr(right, "support") else (4, 1000)
    for source, status in ((right, "agree"), (wrong, "disagree")):
        draws = {"x": source.rvs(size=size, random_state=rng)}
        assert pe.validate(draws, {"x": right}).status == status


def test_a_dictionary_claims_nothing_about_dependence_and_says_so(z):
    verdict = pe.validate({"x": z, "y": z}, NORMAL | {"y": stats.norm()})
    assert verdict.status == "agree"
    assert "dependence between them was not checked" in str(verdict)


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        ({}, "reference must be"),
        (stats.norm(), "reference must be"),
        ({"x": stats.norm}, "frozen continuous"),
        ({"x": stats.poisson(3)}, "frozen continuous"),
        ({"x": stats.wishart(3, np.eye(2))}, "frozen continuous"),
        ({"x": 3.0}, "frozen continuous"),
        ({"x": stats.norm(0, -1)}, "invalid parameters"),
        ({"x": stats.norm(np.nan, 1)}, "invalid parameters"),
        ({"x": stats.norm(0, np.inf)}, "invalid parameters"),
        (pe.NormalMean.noninformative(1), "improper"),
    ],
)
def test_bad_references_are_refused(z, reference, words):
    with pytest.raises(pe.InputError, match=words):
        pe.validate({"x": z, "mu": z}, reference)
