import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ppl_estimation.workflows.mixture import run, series


def humps(n, seed=0):
    high = np.arange(n) // 20 % 2
    values = np.random.default_rng(seed).normal(size=(n, 2)) + 12 * high[:, None]
    return pd.DataFrame(values, columns=["a", "b"]), high + 1


@pytest.fixture
def mixture(cli, tmp_path):
    """Run the command on a file or a data frame. Returns its result, memberships and page."""

    def run_on(data, *options):
        if isinstance(data, pd.DataFrame):
            data.to_csv(tmp_path / "data.csv", index=False)
            data = "data.csv"
        outcome = cli("mixture", data, "--json", *options)
        assert outcome.exit_code == 0, outcome.stderr
        memberships = pd.read_csv(tmp_path / "report/memberships.csv")
        page = (tmp_path / "report/report.html").read_text(encoding="utf-8")
        return json.loads(outcome.stdout), memberships, page

    return run_on


def test_old_faithful(mixture, public_data, open_report, tmp_path):
    result, memberships, _ = mixture(public_data / "faithful.csv")
    assert (result["status"], result["n_components"], result["warnings"]) == ("done", 2, [])
    assert result["log_likelihood"] == pytest.approx(-1130.264, abs=5e-4)
    assert result["history"][-1] == pytest.approx(result["log_likelihood"])
    data = pd.read_csv(public_data / "faithful.csv")
    assert_allclose(result["one_gaussian"]["cov"], data.cov(ddof=0))
    assert_array_equal(memberships["component"], 1 + (data["eruptions"] > 3))
    page = open_report(tmp_path / "report/report.html")
    assert "2 components" in page.inner_text("body")
    assert page.locator("figure").count() == 4


def test_the_nile(mixture, public_data):
    result, memberships, page = mixture(public_data / "nile.csv", "--time-series", "--time", "year")
    assert (result["model"], result["columns"], result["warnings"]) == ("hmm", ["flow"], [])
    assert result["log_likelihood"] == pytest.approx(-629.8045, abs=1e-4)
    assert [each["last_time"] for each in result["chain"]["stretches"]] == ["1898", "1970"]
    assert_array_equal(memberships["state"], 1 + (memberships["time"] <= 1898))
    assert "States through time" in page


@pytest.mark.usefixtures("undrawn")
def test_a_large_table_is_fitted_on_a_stated_sample_and_assigned_in_full(mixture, monkeypatch):
    monkeypatch.setattr("ppl_estimation.io.tables.delimited.BLOCK_BYTES", 1 << 16)
    data, truth = humps(7000)
    result, memberships, page = mixture(data, "--max-rows", 300, "--components", 2)
    assert (result["rows"], result["rows_used"]) == (7000, 300)
    assert "random sample of 300 of the 7,000 rows" in page
    assert_array_equal(memberships["row"], np.arange(7000) + 1)
    assert_array_equal(memberships["component"], truth)


def test_missing_cells_cost_no_row_and_names_stay_text(mixture):
    data, truth = humps(80)
    data.loc[:9, "a"] = data.loc[50, :] = np.nan
    data = data.assign(kind="x").rename(columns={"a": "<script>", "b": "$x_1$, [red]"})
    result, memberships, page = mixture(data, "--columns", '<script>,"$x_1$, [red]"')
    assert (result["rows"], result["rows_used"], result["rows_incomplete"]) == (80, 79, 10)
    assert_array_equal(memberships["component"], np.where(np.arange(80) == 50, np.nan, truth))
    assert "<script>" not in page
    assert "$x_1$, [red]" in page


@pytest.mark.usefixtures("undrawn")
def test_interleaved_sequences_come_back_in_the_order_of_the_file(mixture):
    data, truth = humps(120)
    data["unit"], data["day"] = np.repeat(["=1+1", "b"], 60), np.tile(np.arange(60), 2)
    data = data.sort_values("day", kind="stable")
    options = "--time-series", "--sequence", "unit", "--time", "day", "--max-rows", 90
    result, memberships, page = mixture(data, *options)
    assert_array_equal(memberships["state"], truth[data.index])
    assert list(memberships["sequence"][:2]) == ["'=1+1", "b"]
    assert (result["chain"]["n_sequences"], result["chain"]["n_stretches"]) == (2, 6)
    assert result["warnings"] == []
    assert "the first 90 of the 120 rows" in page


@pytest.mark.usefixtures("undrawn")
def test_a_doubtful_series_is_reported_with_its_causes(mixture):
    data = pd.DataFrame({"day": pd.date_range("2020", periods=30)[::-1], "x": [0, 1] * 15, "c": 4})
    options = "--time-series", "--time", "day", "--components", 2, "--rule", "ml"
    result, _, page = mixture(data, *options)
    assert (result["fit_status"], result["bic"]) == ("degenerate", None)
    for cause in ["is constant", "fit is degenerate", "goes back from 2020-01-30 to 2020-01-29"]:
        assert cause in " ".join(result["warnings"])
        assert cause in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--time", "id"], "go with --time-series"),
        (["--components", 51], "limited to 50"),
        (["--components", 45, "--columns", "a"], "need at least 45 rows"),
        (["--columns", "a,b,id"], "choose some with --columns"),
        (["--time-series", "--sequence", "id", "--columns", "a"], "sequence of its own"),
        (["--time-series", "--columns", "a,b"], "limited to 37 rows"),
        (["--out", "."], "is an input"),
    ],
)
def test_limits_and_bad_options_are_refused(cli, tmp_path, monkeypatch, options, message):
    monkeypatch.setattr(run, "MAX_COLUMNS", 2)
    monkeypatch.setattr(series, "MAX_VALUES", 450)
    humps(40)[0].to_csv(tmp_path / "memberships.csv", index_label="id")
    outcome = cli("mixture", "memberships.csv", *options)
    assert outcome.exit_code == 2
    assert message in outcome.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["memberships.csv"]
