import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ppl_estimation as pe
from ppl_estimation.workflows.classify.effort import Effort


def blobs(n, labels=("a", "b"), gap=3.0, seed=0):
    codes = np.arange(n) % len(labels)
    values = np.random.default_rng(seed).normal(size=(n, 2)) + gap * codes[:, None]
    return pd.DataFrame(values, columns=["x", "y"]).assign(kind=np.array(labels)[codes])


@pytest.fixture
def classify(cli, tmp_path, monkeypatch):
    """Run the command on a data frame labelled by ``kind``, with a short study, for its result."""
    monkeypatch.setattr("ppl_estimation.workflows.classify.run.plan", lambda _: Effort(3, 2, 5, 2))

    def run(data, *options, new=None):
        data.to_csv(tmp_path / "data.csv", index=False)
        if new is not None:
            new.to_csv(tmp_path / "new.csv", index=False)
            options = (*options, "--predict", "new.csv")
        outcome = cli("classify", "data.csv", "--label", "kind", "--json", *options)
        assert outcome.exit_code == 0, outcome.stderr
        return json.loads(outcome.stdout)

    return run


def test_penguins(cli, public_data, open_report, tmp_path):
    outcome = cli("classify", public_data / "penguins.csv", "--label", "species", "--json")
    result = json.loads(outcome.stdout)
    assert (outcome.exit_code, result["status"]) == (0, "done")
    assert result["classes"] == ["Adelie", "Chinstrap", "Gentoo"]
    assert set(result["rules"]) == {"ml", "map", "bayes", "gibbs"}
    confusion = np.array(result["confusion"])
    assert confusion.sum() == result["rows_scored"]
    assert result["rules"]["bayes"]["error"]["mean"] == pytest.approx(
        1 - confusion.trace() / confusion.sum()
    )
    assert result["rules"]["bayes"]["error"]["mean"] < 0.03
    assert open_report(tmp_path / "report/report.html").locator("figure").count() >= 6


@pytest.mark.usefixtures("no_page")
@pytest.mark.usefixtures("undrawn")
def test_nothing_leaks_from_the_held_out_rows(classify):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 20))).add_prefix("x")
    result = classify(noise.assign(kind=["a", "b"] * 40))
    for rule in result["rules"].values():
        assert rule["error"]["mean"] > 0.5 - 3 * np.sqrt(0.25 / 80)


@pytest.mark.usefixtures("undrawn")
def test_predictions_match_columns_by_name_and_use_every_row(classify, tmp_path):
    data, new = blobs(600), blobs(8, seed=1)
    new.loc[1, "x"] = new.loc[2, ["x", "y"]] = np.nan
    result = classify(data, "--max-rows", 60, new=new[["y", "kind", "x"]])
    assert (result["rows_used"], result["rows_behind_predictions"]) == (60, 600)
    assert "60 of the 600" in (tmp_path / "report/report.html").read_text(encoding="utf-8")

    written = pd.read_csv(tmp_path / "report/predictions.csv")
    model = pe.GaussianClassifier().fit(data[["x", "y"]], data["kind"])
    assert_array_equal(written["row"], np.arange(8) + 1)
    assert_array_equal(written["label"].isna(), np.arange(8) == 2)
    assert_allclose(written.iloc[:, 2:4], model.predict_proba(new[["x", "y"]]), atol=1e-9)


def test_labels_and_names_stay_text(classify, open_report, tmp_path):
    labels = ("<script>", "$x_1$", "=1+1")
    data = blobs(45, labels, gap=20).rename(columns={"x": "[red]", "y": 'a"b/$\\'})
    data["<i>"] = np.array(["$\\q$", "<script>"])[np.arange(45) % 2]
    assert classify(data, new=data[:3])["classes"] == sorted(labels)
    written = pd.read_csv(tmp_path / "report/predictions.csv")
    assert list(written["label"]) == ["<script>", "$x_1$", "'=1+1"]
    text = open_report(tmp_path / "report/report.html").inner_text("body")
    assert all(name in text for name in [*labels, "[red]", "<i>"])


@pytest.mark.usefixtures("undrawn")
def test_a_class_of_one_row_is_named_and_costs_only_the_ml_rule(classify):
    data = blobs(31)
    data.loc[30, "kind"] = "rare"
    result = classify(data)
    assert [name for name, score in result["rules"].items() if score is None] == ["ml"]
    assert "rare" in result["not_fitted"]["ml"]
    assert "rare" in " ".join(result["warnings"])


@pytest.mark.usefixtures("no_page")
def test_the_seed_fixes_the_result(classify):
    data = blobs(30, gap=1).drop(columns="y")
    assert classify(data, "--seed", 3) == classify(data, "--seed", 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--label", "id"], "is it an ID"),
        (["--label", "sort"], "sort"),
        (["--label", "kind", "--covariance", "tied"], "tied"),
        (["--label", "kind", "--columns", "x,y", "--predict", "new.csv"], "'y'"),
    ],
)
def test_bad_input_is_refused_in_one_line(cli, tmp_path, options, message):
    data = blobs(3000)
    data.to_csv(tmp_path / "data.csv", index_label="id")
    data[["x"]].to_csv(tmp_path / "new.csv", index=False)
    outcome = cli("classify", "data.csv", *options)
    assert outcome.exit_code == 2
    assert message in outcome.stderr.splitlines()[-1]
    assert not (tmp_path / "report").exists()
