import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ppl_estimation as pe

VERSION_1 = Path(__file__).parent / "version_1"
MODELS = [
    lambda: pe.GaussianClassifier(),
    lambda: pe.GaussianClassifier("shared", "ml", class_priors={"yes": 0.2, "no": 0.8}, ddof=1),
    lambda: pe.GaussianClassifier("diagonal", "map", pe.NormalInverseGamma(0, 1, 2, 3)),
    lambda: pe.GaussianClassifier(prior=pe.MvNormalMean.noninformative(np.eye(2))),
    lambda: pe.GibbsClassifier(random_state=1),
    lambda: pe.GibbsClassifier("shared", random_state=1, n_draws=3),
    lambda: pe.GibbsClassifier("diagonal", random_state=np.random.default_rng(1)),
    lambda: pe.GibbsClassifier(random_state=1, draw="per_row"),
    lambda: pe.GibbsClassifier(random_state=1, draw="label"),
]


@pytest.fixture
def reloaded(tmp_path):
    def reload(model):
        model.save(tmp_path / "model.json")
        return pe.load(tmp_path / "model.json")

    return reload


@pytest.mark.parametrize("make", MODELS)
@pytest.mark.parametrize("missing", [0, 0.2])
def test_a_loaded_classifier_predicts_the_same_and_goes_on_learning(make, missing, mixed, reloaded):
    x, y = mixed(missing=missing)
    model = make().fit(x[:60], y[:60])
    loaded = reloaded(model)
    assert type(loaded) is type(model)
    assert_allclose(loaded.predict_proba(x), model.predict_proba(x), atol=1e-12)
    assert_array_equal(loaded.predict(x), model.predict(x))
    found = loaded.partial_fit(x[60:], y[60:]).predict_proba(x)
    assert_allclose(found, model.partial_fit(x[60:], y[60:]).predict_proba(x), atol=1e-12)
    if isinstance(model, pe.GaussianClassifier):
        assert_allclose(found, make().fit(x, y).predict_proba(x), atol=1e-7)


@pytest.mark.parametrize("columns", [["u", "v"], ["colour", "flag"]])
@pytest.mark.parametrize("labels", [[False, True], [3, 10], [1.0, 2.0], ["1", "é"]])
def test_an_unseeded_draw_and_the_labels_type_are_kept(columns, labels, mixed, reloaded):
    x, y = mixed()
    x, y = x[columns].to_numpy(), np.array(labels)[(y == "yes") * 1]
    model = pe.GibbsClassifier().fit(x, y)
    loaded = reloaded(model)
    assert_allclose(loaded.predict_proba(x), model.predict_proba(x), atol=1e-12)
    assert_array_equal(loaded.classes_, model.classes_, strict=True)


def test_too_few_rows_can_be_saved_and_added_to(mixed, reloaded):
    x, y = mixed()
    loaded = reloaded(pe.GaussianClassifier().partial_fit(x[:1], y[:1], classes=["no", "yes"]))
    expected = pe.GaussianClassifier().fit(x, y).predict_proba(x)
    assert_allclose(loaded.partial_fit(x[1:], y[1:]).predict_proba(x), expected)


def test_classes_that_were_read_as_text_learn_from_numbers(mixed):
    x, y = mixed()
    y = (y == "yes") * 1
    model = pe.GaussianClassifier().fit(x[:50], y[:50].astype(str)).partial_fit(x[50:], y[50:])
    assert model.classes_.tolist() == ["0", "1"]
    assert_allclose(model.predict_proba(x), pe.GaussianClassifier().fit(x, y).predict_proba(x))


@pytest.mark.parametrize("rule", ["bayes", "gibbs"])
def test_a_file_of_version_1_predicts_what_it_did(rule):
    rows, model = pd.read_csv(VERSION_1 / "rows.csv"), pe.load(VERSION_1 / f"{rule}.json")
    x = rows[model.feature_names_in_]
    assert_allclose(model.predict_proba(x)[:, 1], rows[rule], atol=1e-6)
    assert model.partial_fit(x, rows.kind).class_counts_.sum() == 2 * len(rows)


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        (["version"], 2, "upgrade"),
        (["version"], "1", "no format version"),
        (["format"], "other", "is not a saved"),
        (["classifier"], "PCA", "'PCA'"),
        (["parameters", "covariance"], "round", "round"),
        (["classes"], ["no", "no"], "twice"),
        (["columns"], ["u"], "damaged"),
        (["groups", 0], {}, "patterns"),
        (["groups", 0, "patterns", 0, "n"], -1, "damaged"),
        (["groups", 0, "patterns", 0, "present"], [7], "no pattern"),
        (["groups", 0, "first_rows", "numbers", 0], [np.inf, 0], "infinite"),
        (["groups", 0, "first_rows", "levels", 0], ["pink", "true"], "pink"),
        (["categorical", 0, "position"], 9, "damaged"),
        (["categorical", 0, "counts", 0, "red"], -2, "count"),
        (["drawn", "models", 0, 0, "means"], [[0]], "means"),
        (["drawn", "models", 0, 0, "covariances", 0, 0, 0, 0], -1, "damaged"),
    ],
)
def test_a_damaged_file_is_refused(path, value, words, tmp_path):
    part = content = json.loads((VERSION_1 / "gibbs.json").read_text())
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = value
    (tmp_path / "model.json").write_text(json.dumps(content))
    with pytest.raises(pe.InputError, match=words):
        pe.load(tmp_path / "model.json")


def test_naive_bayes_with_missing_cells_is_pickled_under_its_released_path(blobs):
    """Users' pickles name this module and class, but none of the recorded pickles does."""
    x, y = blobs(missing=0.2)
    content = pickle.dumps(pe.GaussianClassifier("diagonal").fit(x, y), protocol=0)
    assert b"ppl_estimation.gaussian.uneven\nUnevenDensities\n" in content
