"""Tables with categories through ``classify --save`` and ``predict``."""

import html
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ppl_estimation as pe
from ppl_estimation.workflows.classify.effort import Effort

_rng, _second = np.random.default_rng(0), np.arange(120) % 2
TABLE = pd.DataFrame(
    {
        "name": [f"person {i}" for i in range(120)],
        "TicketId": _rng.permutation(120),
        "day": _rng.choice(["2024-01-05", "2024-02-11"], 120),
        "age": np.where(_rng.random(120) < 0.2, np.nan, _rng.normal(40 + 5 * _second, 9).round(1)),
        "deck": np.array(["<b>", "$a$", "=1"])[_rng.binomial(2, 0.15 + 0.7 * _second)],
        "alone": _rng.random(120) < 0.3 + 0.4 * _second,
        "port": _rng.integers(1, 4, 120),
        "kind": np.array(["no", "yes"])[_second],
    }
)
X = TABLE[["age", "deck", "alone", "port"]].astype({"port": "category"})


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    """Run a command beside data.csv, with a short study, and return its result."""
    monkeypatch.setattr("ppl_estimation.workflows.classify.run.plan", lambda _: Effort(3, 2, 5, 2))
    TABLE.to_csv(tmp_path / "data.csv", index=False)
    pe.GaussianClassifier().fit(X, TABLE.kind).save(tmp_path / "python.json")

    def run_(line):
        outcome = cli(*line.split(), "--json")
        assert outcome.exit_code == 0, outcome.stderr
        return json.loads(outcome.stdout)

    return run_


@pytest.fixture
def unreported(monkeypatch):
    monkeypatch.setattr("ppl_estimation.reporting.classify.page._classes", lambda _: [])


def written(folder="report"):
    return pd.read_csv(f"{folder}/predictions.csv", dtype={"id": str})


@pytest.mark.usefixtures("undrawn")
def test_the_report_uses_categories_and_names_what_it_leaves_out(run, tmp_path):
    result = run("classify data.csv --label kind --categorical port")
    assert (result["columns"], result["categorical"]) == (list(X), list(X)[1:])
    assert all(score["error"]["mean"] < 0.2 for score in result["rules"].values())
    text = html.unescape((tmp_path / "report/report.html").read_text(encoding="utf-8"))
    for words in "'name' (IDs or free text", "'TicketId' (looks like", "'day' (dates", "each level":
        assert words in text


@pytest.mark.usefixtures("undrawn", "unreported")
@pytest.mark.parametrize(
    ("options", "model", "columns"),
    [
        ("--rule ml --max-rows 40", pe.GaussianClassifier(rule="ml"), list(X)),
        ("--rule map --columns deck,port", pe.GaussianClassifier(rule="map"), ["deck", "port"]),
        ("--rule gibbs --seed 4", pe.GibbsClassifier(random_state=4), list(X)),
    ],
)
def test_both_commands_predict_what_python_does(run, options, model, columns):
    line = "classify data.csv --label kind --categorical port --predict data.csv --save saved.json"
    assert run(f"{line} {options}")["rows_behind_predictions"] == 120
    result = run("predict saved.json data.csv --out later")
    pd.testing.assert_frame_equal(written("later"), written())
    expected = model.fit(X[columns], TABLE.kind).predict_proba(X[columns])
    assert_allclose(written().filter(like="probability_"), expected, atol=1e-7)
    assert result["class_predictions"] == np.bincount(expected.argmax(axis=1)).tolist()


def test_new_rows_keep_their_own_cells_and_may_lack_levels(run, tmp_path):
    lines = ["id,DECK,label,Age,alone", "007,$a$,x,30,TRUE", "=1+1,roof,y,,0", "c,,z,,"]
    (tmp_path / "new.csv").write_text("\n".join(lines))
    result, found = run("predict python.json new.csv"), written()
    assert list(found)[:4] == ["row", "label", "probability_no", "probability_yes"]
    assert list(found)[4:] == ["id", "DECK", "label_given", "Age", "alone"]
    assert list(found.id) == ["007", "'=1+1", "c"]
    assert list(found.label.isna()) == [False, False, True]
    rows = [[30, "$a$", True, None], [None, None, False, None], [None] * 4]
    expected = pe.load("python.json").predict_proba(pd.DataFrame(rows, columns=list(X)))
    assert_allclose(found.iloc[:, 2:4], expected)
    assert "lacks 'port'" in result["warnings"][0]
    assert "'roof'" in result["warnings"][1]


def test_batches_make_no_difference(run, monkeypatch):
    many = pd.concat([TABLE] * 40).sort_values("deck")
    many.to_parquet("many.parquet", index=False, row_group_size=700)
    monkeypatch.setattr("ppl_estimation.io.tables.columnar.CHUNK_CELLS", 6000)
    run("predict python.json many.parquet")
    assert list(written().name) == list(many.name)
    assert list(written().row) == list(range(1, len(many) + 1))
    assert_allclose(written().iloc[:, 2:4], pe.load("python.json").predict_proba(many[list(X)]))


@pytest.mark.usefixtures("undrawn", "unreported")
def test_the_flags_of_training_are_remembered(run):
    TABLE.fillna(-9).to_csv("coded.csv", index=False)
    run("classify coded.csv --label kind --columns age --missing -9.0 --save saved.json")
    assert run("predict saved.json coded.csv")["rows_empty"] == TABLE.age.isna().sum()


def test_predict_imports_no_pymc(run, command):
    done = command("predict", "python.json", "data.csv", python_options=["-X", "importtime"])
    modules = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert modules & {"sklearn", "pymc", "pytensor"} == {"sklearn"}


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("predict data.csv python.json", "not a saved classifier"),
        ("predict posterior.json data.csv", "is a saved posterior"),
        ("predict unnamed.json data.csv", "no column names"),
        ("predict python.json ageless.csv", "no column 'age'"),
        ("predict python.json typo.csv", "'4o' is not a number"),
        ("estimate data.csv --prior python.json", "is not a saved posterior"),
        ("classify data.csv --label kind --rule best", "--rule must be one of"),
        ("classify data.csv --label kind --save data.csv", "is an input"),
        ("classify data.csv --label kind --columns age --categorical port", "'port'"),
    ],
)
def test_bad_input_is_refused_in_one_line(run, cli, tmp_path, line, words):
    pe.NormalMean(0, 1, 1).save("posterior.json")
    pe.GaussianClassifier().fit(X.to_numpy(), TABLE.kind).save("unnamed.json")
    TABLE.drop(columns="age").to_csv("ageless.csv", index=False)
    TABLE.assign(age=[*TABLE.age[:-1], "4o"]).to_csv("typo.csv", index=False)
    outcome = cli(*line.split())
    assert outcome.exit_code == 2
    assert words in outcome.stderr.splitlines()[-1]
    assert not (tmp_path / "report").exists()
