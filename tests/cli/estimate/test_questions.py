"""The analyst's questions, as the command and ``pe.report`` answer them."""

import inspect

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ppl_estimation as pe
from ppl_estimation.cli.estimate import estimate as command_function
from ppl_estimation.io.tables.options import ReadOptions

pytestmark = pytest.mark.usefixtures("undrawn")


def test_a_comparison_opens_with_the_difference(cli, frame, tmp_path):
    frame.assign(a=np.arange(40) % 5 + (frame.kind == "v")).to_csv("data.csv", index=False)
    options = ["--columns", "a", "--by", "kind", "--rope", 0.5, "--no-sample"]
    result = cli("estimate", "data.csv", *options)
    assert result.exit_code == 0, result.stderr
    printed = result.stdout
    # Each group has the variance 40 / 19, so the gap is near a t with a scale of 0.46.
    sentence = "v is higher than u by 1.00 (95%: 0.04 to 1.96), with probability 0.98."
    assert sentence in printed.splitlines()[0]
    page = (tmp_path / "report/report.html").read_text()
    assert page.index(sentence) < page.index("<figure>") < page.index("Not sampled")
    assert "sigma2" not in page + printed


def test_a_formula_is_saved_and_predicts(cli, frame, tmp_path):
    options = ["--formula", "b ~ kind * a", "--predict", "data.csv", "--save", "saved.json"]
    result = cli("estimate", "data.csv", *options, "--no-sample")
    assert "measured against kind = u" in result.stdout
    found = pd.read_csv(tmp_path / "report/predictions.csv")
    np.testing.assert_allclose(found.upper, pe.load("saved.json").predictive(frame).ppf(0.975))
    again = cli("estimate", "data.csv", *options[:2], "--predict", "report/predictions.csv")
    assert (again.exit_code, "is an input" in again.stderr) == (2, True)


def test_a_conflict_and_left_out_columns_are_warned_of_in_the_terminal(cli, frame):
    flags = ["--columns", "a", "--prior-mean", 5, "--prior-sd", 0.5, "--no-sample"]
    printed = cli("estimate", "data.csv", *flags).stdout
    assert "The prior conflicts with the data" in printed
    assert "power-scaling" in printed
    printed = cli("estimate", "data.csv", "--target", "b", "--no-sample").stdout
    assert printed.index("leaves out 'kind'") < printed.index("Parameter")


@pytest.mark.pymc
@pytest.mark.parametrize(("family", "variable"), [("categorical", "p"), ("poisson", "rate")])
def test_labels_and_counts_are_sampled_by_group(family, variable, tmp_path):
    table = pd.DataFrame({"x": np.arange(30) // 2 % 4, "g": ["u", "v"] * 15})
    result = pe.report(table, tmp_path, family=family, by=["g"])
    assert (result["status"], result["family"]) == ("agree", family)
    with xr.open_datatree(tmp_path / "draws.nc") as draws:
        assert list(draws["posterior"][variable]["group"]) == ["u", "v"]


def test_report_has_every_option_of_the_command(frame, tmp_path):
    flags = set(inspect.signature(command_function).parameters) - {"json"}
    reading = set(vars(ReadOptions()))
    assert flags - reading <= set(inspect.signature(pe.report).parameters)
    options = {"prior_mean": 9, "prior_sd": 2, "noise_sd": 2, "last_row": 11, "missing": -999}
    saved = tmp_path / "saved.json"
    pe.report(tmp_path / "data.csv", tmp_path, columns="a", save=saved, no_sample=True, **options)
    assert pe.load(saved).mean == pytest.approx((9 + frame.a[:10].sum()) / 11)
    with pytest.raises(TypeError, match="ropes"):
        pe.report(frame, tmp_path, ropes=1)
