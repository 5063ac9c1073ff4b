"""Every command and function keeps the user's files, and names stale ones."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ppl_estimation as pe
from ppl_estimation.output import Output

pytestmark = pytest.mark.usefixtures("undrawn")

REGRESS = "estimate data.csv --formula y~x --no-sample"
COIN = """import pymc as pm
with pm.Model() as model:
    pm.Binomial("heads", 10, pm.Beta("theta", 1, 1), observed=2)
"""


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, noise = np.random.default_rng(0).normal(size=(2, 30))
    frame = pd.DataFrame({"x": x, "y": 2 * x + noise, "kind": ["a", "b"] * 15})
    frame.to_csv("data.csv", index=False)
    return frame


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("demo", "draws.nc"),
        ("estimate data.csv", "draws.nc"),
        ("estimate data.csv", "result.json"),
        (f"{REGRESS} --predict data.csv", "predictions.csv"),
        (f"{REGRESS} --predict report/p*.csv", "predictions.csv"),
        (f"{REGRESS} --save report/mine.json", "mine.json"),
        ("estimate report/?.csv --save report/2.csv", "2.csv"),
        ("check a.py", "draws.nc"),
        ("check a.py --draws report/result.json", "result.json"),
        ("compare a.py b.py", "draws.nc"),
        ("calibrate a.py", "report.html"),
        ("classify data.csv --label kind --predict data.csv", "predictions.csv"),
        ("classify data.csv --label kind --save report/mine.json", "mine.json"),
        ("predict fit.json data.csv", "predictions.csv"),
        ("mixture data.csv", "memberships.csv"),
    ],
)
def test_a_command_refuses_before_any_work(line, name, cli):
    Path("report").mkdir()
    (mine := Path("report", name)).write_text("mine")
    outcome = cli(*line.split())
    assert outcome.exit_code == 2
    (message,) = outcome.stderr.splitlines()
    assert str(mine) in message
    assert "another" in message
    assert (list(mine.parent.iterdir()), mine.read_text()) == ([mine], "mine")


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("check a.py", "draws.nc"),
        ("compare a.py b.py", "draws.nc"),
        ("calibrate a.py", "result.json"),
    ],
)
def test_an_earlier_output_that_a_model_file_reads_is_an_input(line, name, cli):
    Output("report").write({Path("report", name): "earlier"})
    Path("a.py").write_text(f"import pyarrow\nmodel = pyarrow.OSFile('report/{name}').read()")
    Path("b.py").write_text("model = None")
    outcome = cli(*line.split())
    assert (outcome.exit_code, Path("report", name).read_text()) == (2, "earlier")
    assert f"{name} is an input" in outcome.stderr


def test_a_stale_file_is_kept_and_named_everywhere(cli):
    assert cli(*REGRESS.split(), "--predict", "data.csv").exit_code == 0
    before = Path("report/predictions.csv").read_bytes()
    outcome = cli(*REGRESS.split(), "--json")
    assert json.loads(outcome.stdout)["stale_files"] == ["predictions.csv"]
    assert "report/predictions.csv is stale" in outcome.stderr
    assert "predictions.csv" in Path("report/report.html").read_text()
    assert Path("report/predictions.csv").read_bytes() == before


def test_the_same_call_twice_gives_the_same_though_its_glob_matches_its_output():
    options = {"formula": "y ~ x", "predict": "*.csv", "save": "fit.json", "no_sample": True}
    first = pe.report("*", ".", **options)
    assert pe.report("*", ".", **options) == first
    with pytest.raises(pe.InputError, match=r"predictions\.csv is an input"):
        pe.report("data.csv", ".", **options | {"predict": "predictions.csv"})


@pytest.mark.pymc
def test_a_verdict_keeps_the_draws_that_it_judged(cli):
    Path("coin.py").write_text(COIN)
    assert cli("check", "coin.py").exit_code == 0
    before, names = Path("report/draws.nc").read_bytes(), {}
    exec(COIN, names)
    pe.check(names["model"], draws=pe.read_draws("report/*.nc")).report("report")
    assert Path("report/draws.nc").read_bytes() == before
    assert json.loads(Path("report/result.json").read_text())["stale_files"] == []
