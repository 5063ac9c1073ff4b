import base64
import json
from xml.etree import ElementTree

import arviz_stats
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ppl_estimation as pe

SECTIONS = [
    "What the data say",
    "The posterior",
    "Check of the sampler",
    "Posterior sharpening",
    "Predictive densities",
    "ML, MAP and Bayes",
    "Does the Gaussian model fit?",
    "Inputs",
]


def text_in_figures(page):
    sources = page.evaluate("[...document.images].map(image => image.src)")
    figures = [ElementTree.fromstring(base64.b64decode(each.split(",")[1])) for each in sources]
    return {text for figure in figures for text in figure.itertext()}


@pytest.mark.pymc
def test_python_and_the_command_give_the_same_for_the_same_seed(cli, frame, tmp_path, open_report):
    printed = json.loads(cli("estimate", "data.csv", "--seed", 3, "--json").stdout)
    assert printed == json.loads((tmp_path / "report/result.json").read_text())
    assert printed == pe.report("data.csv", "again", seed=3)
    html = [(tmp_path / folder / "report.html").read_bytes() for folder in ("report", "again")]
    assert html[0] == html[1]
    assert open_report(tmp_path / "report/report.html").locator("h2").all_inner_texts() == SECTIONS

    with xr.open_datatree(tmp_path / "report/draws.nc") as draws:
        summary = arviz_stats.summary(draws, var_names="mu", round_to="none")
    sampled = [each["sampled"]["mean"] for each in printed["fits"][0]["parameters"][:2]]
    np.testing.assert_allclose(summary.loc[["mu[a]", "mu[b]"], "mean"], sampled)


@pytest.mark.usefixtures("exact_draws")
def test_users_text_stays_text(cli, frame, tmp_path, open_report):
    columns, groups = ['<script>a"b', "$x_1$ [red] a/b"], ["=1+1", "_[/]日本 $y$"]
    frame.set_axis([*columns, "<i>"], axis=1).assign(**{"<i>": groups * 20}).to_csv(
        "odd.csv", index=False
    )
    result = cli("estimate", "odd.csv", "--by", "<i>")
    assert result.exit_code == 0, result.stderr
    page = open_report(tmp_path / "report/report.html")
    for name in columns + groups:
        assert name in result.stdout
        assert name in page.inner_text("main")
        assert name in text_in_figures(page)
    for header in page.locator("thead").all():
        headings = header.locator("th").all_inner_texts()
        assert len(set(headings)) == len(headings)
    for width in (1100, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        sizes = page.evaluate(
            "[...document.querySelectorAll('.tiles img')].map(i => i.width / i.naturalWidth)"
        )
        assert 0.65 < min(sizes) <= max(sizes) < 1.2, "text is drawn at near its own size"
    with xr.open_datatree(tmp_path / "report/draws.nc") as draws:
        mu = draws["posterior"]["mu"]
        assert (list(mu["column"]), list(mu["group"])) == (columns, groups)


def test_twenty_columns_fit_the_page(tmp_path, open_report):
    rows = np.random.default_rng(0).normal(size=(80, 20)) * np.logspace(-4, 4, 20)
    pe.report(pd.DataFrame(rows).add_prefix("a long name "), tmp_path, sampler=None)
    page = open_report(tmp_path / "report.html")
    assert "mu[a long name 19]" in text_in_figures(page)
    assert page.locator(".table").first.evaluate("box => box.scrollWidth <= box.clientWidth")


@pytest.mark.pymc
def test_the_demo_passes_the_right_run_and_catches_the_mistake(cli, tmp_path, undrawn):
    assert cli("demo").exit_code == 0
    result = json.loads((tmp_path / "report/result.json").read_text())
    assert (result["status"], result["mistake"]["status"]) == ("agree", "disagree")
    assert result["mistake"]["verdict"]["findings"][0]["aspect"] == "spread"
    assert "Iris setosa" in result["source"]
    assert (tmp_path / "report/report.html").read_text().count('"callout disagree"') == 1
