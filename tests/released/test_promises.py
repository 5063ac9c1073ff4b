"""All that was public in the last release keeps working. Additions are free."""

import json
import pickle

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.released import record

RELEASED = json.loads(record.INTERFACE.read_text())
ROWS, PICKLED = pickle.loads(record.PICKLES.read_bytes())

# Their second place is now called y, and takes lengths as before. tests/estimators/test_hmm.py
# holds that, so only the keyword is left to hold here.
for method in ("GaussianHMM.fit", "GaussianHMM.score"):
    RELEASED["names"][method]["lengths"][0] = "keyword_only"


def broken_calls(old, new):
    """Name the arguments for which a call that worked would now fail or mean something else."""
    for name, (kind, *default) in old.items():
        now, *now_default = new.get(name, [None])
        is_passable = now == kind or (kind, now) == ("keyword_only", "positional_or_keyword")
        if (
            not is_passable
            or (kind.startswith("positional") and list(old).index(name) != list(new).index(name))
            or (default and default != now_default)
        ):
            yield name
    for name, (kind, *default) in new.items():
        if name not in old and not default and not kind.startswith("var"):
            yield name


@pytest.mark.parametrize(
    ("function", "broken"),
    [
        (lambda a, b=1, *, c=2: 0, ""),
        (lambda a=0, b=1, c=2, d=3, **more: 0, ""),
        (lambda a, *, c=2: 0, "b"),
        (lambda a, d=0, b=1, *, c=2: 0, "b"),
        (lambda a, *, b=1, c=2: 0, "b"),
        (lambda a, b=1, *, c=3: 0, "c"),
        (lambda a, b=1, *, c=2, d: 0, "d"),
    ],
)
def test_a_broken_call_is_seen(function, broken):
    old = record.arguments(lambda a, b=1, *, c=2: 0)
    assert list(broken_calls(old, record.arguments(function))) == list(broken)


@pytest.mark.pymc
def test_names_and_arguments():
    today = record.names()
    assert RELEASED["names"].keys() - today.keys() == set()
    broken = [
        f"{name}({argument})"
        for name, old in RELEASED["names"].items()
        for argument in broken_calls(old or {}, today[name] or {})
        if old is not None
    ]
    assert broken == []


def test_flags():
    assert RELEASED["flags"].items() - record.flags().items() == set()


@pytest.mark.pymc
@pytest.mark.usefixtures("undrawn")
@pytest.mark.parametrize("command", RELEASED["keys"])
def test_the_keys_of_result_json(command):
    assert set(RELEASED["keys"][command]) - set(record.result_keys(command)) == set()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", PICKLED)
def test_a_pickled_estimator_predicts_the_same(name):
    content, expected = PICKLED[name]
    found = record.predictions(pickle.loads(content), pd.DataFrame(ROWS))
    assert expected
    for method, values in expected.items():
        assert_allclose(found[method], values, rtol=1e-9, atol=1e-12)
