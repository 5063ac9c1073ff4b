"""What users stored with a release opens, and gives the answers that it gave."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ppl_estimation as pe
from tests.released.record import answers

FIRST, SECOND = (Path(__file__).with_name(name) for name in ("first", "second"))
SAVED = sorted((SECOND / "saved").glob("*.json"))
ROWS = pd.read_csv(SECOND / "rows.csv")
ANSWERS = json.loads((SECOND / "answers.json").read_text())
PICKLES = pickle.loads((SECOND / "pickles.pickle").read_bytes())
FIRST_ROWS, FIRST_PICKLES = pickle.loads((FIRST / "estimators.pickle").read_bytes())

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def assert_answers(thing, name):
    found = answers(thing, ROWS)
    assert found.keys() == ANSWERS[name].keys()
    for key, expected in ANSWERS[name].items():
        if np.asarray(expected).dtype.kind == "f":
            assert_allclose(found[key], expected, rtol=1e-7, atol=1e-10, err_msg=key)
        else:
            assert_array_equal(found[key], expected, err_msg=key)


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_a_saved_file_gives_the_same_answers(path):
    assert_answers(pe.load(path), path.stem)


@pytest.mark.parametrize("name", PICKLES)
def test_a_pickle_gives_the_same_answers_and_can_be_saved(name, tmp_path):
    assert_answers(pickle.loads(PICKLES[name]), name)
    if hasattr(thing := pickle.loads(PICKLES[name]), "save"):
        thing.save(tmp_path / "again.json")
        assert_answers(pe.load(tmp_path / "again.json"), name)


def test_a_pickled_classifier_goes_on_learning():
    model = pickle.loads(PICKLES["classifier-bayes"])
    x, twice = ROWS[model.feature_names_in_], pd.concat([ROWS, ROWS])
    expected = pe.GaussianClassifier().fit(twice[x.columns], twice.kind).predict_proba(x)
    assert_allclose(model.partial_fit(x, ROWS.kind).predict_proba(x), expected, atol=1e-6)


@pytest.mark.parametrize("name", FIRST_PICKLES)
def test_a_pickle_of_the_first_release_predicts_the_same(name):
    content, expected = FIRST_PICKLES[name]
    model = pickle.loads(content)
    assert expected
    for method, values in expected.items():
        found = getattr(model, method)(pd.DataFrame(FIRST_ROWS))
        assert_allclose(found, values, rtol=1e-9, atol=1e-12)
