import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.cmdstan import write_chains

pytestmark = pytest.mark.pymc

MODELS = Path(__file__).parents[2] / "models"

BERNOULLI = """
import pymc as pm
with pm.Model() as model:
    pm.Bernoulli("y", pm.Beta("theta", 1, 1), observed=[0, 1, 0, 0, 0, 0, 0, 0, 0, 1])
"""

# The posterior is N((1, -1), I / 2) for coef, and InverseGamma(4, 3) for variance.
CONJUGATE = """
import pymc as pm
with pm.Model() as model:
    pm.Normal("x", pm.Normal("coef", shape=2), observed=[2, -2])
    pm.Normal("y", 0, pm.InverseGamma("variance", 3, 2) ** 0.5, observed=[1, -1])
"""


@pytest.fixture
def check(cli, tmp_path, undrawn):
    """Run the command on a model's source."""

    def run(source, *options):
        (tmp_path / "model.py").write_text(source)
        return cli("check", "model.py", "--json", *options)

    return run


def write_draws(path, theta):
    chain, draw = np.indices(theta.shape).reshape(2, -1)
    pd.DataFrame({"chain": chain, "draw": draw, "theta": theta.ravel()}).to_csv(path, index=False)


def test_the_funnel_is_reported_and_its_draws_can_be_judged_again(cli, open_report, tmp_path):
    model = MODELS / "eight_schools_centered.py"
    first = cli("check", model)
    assert first.exit_code == 1
    assert "tau" in first.stdout
    page = open_report(tmp_path / "report/report.html")
    assert "tau" in page.inner_text("body")
    assert page.locator("figure").count() >= 2
    with xr.open_datatree(tmp_path / "report/draws.nc") as draws:
        mean = float(draws.posterior["tau"].mean())

    again = cli("check", model, "--draws", "report/draws.nc", "--out", "again", "--json")
    result = json.loads(again.stdout)
    assert (again.exit_code, result["cause"]) == (1, "draws")
    (tau,) = [each for each in result["parameters"] if each["name"] == "tau"]
    assert tau["exact"]["mean"] == pytest.approx(3.598, abs=1e-3)
    assert tau["sampled"]["mean"] == pytest.approx(mean)


def test_few_right_draws_from_cmdstan_are_inconclusive(check, tmp_path):
    theta = np.random.default_rng(1).beta(3, 9, (4, 30))
    outcome = check(BERNOULLI, "--draws", write_chains(tmp_path / "fit", {"theta": theta}))
    assert outcome.exit_code == 3, outcome.stderr
    assert len(json.loads(outcome.stdout)["draws_files"]) == 4


def test_draws_are_renamed_and_derived(check, tmp_path):
    rng = np.random.default_rng(1)
    sigma = np.sqrt(3 / rng.gamma(4, size=(4, 1000)))
    beta = rng.normal([1, -1], 0.5**0.5, (4, 1000, 2))
    folder = write_chains(tmp_path / "fit", {"beta": beta, "sigma": sigma})
    options = "--draws", folder, "--rename", "beta=coef", "--method", "density"
    assert check(CONJUGATE, *options, "--derive", "variance=sigma**2").exit_code == 0
    assert check(CONJUGATE, *options, "--derive", "variance=sigma").exit_code == 1
    lacking = check(CONJUGATE, *options)
    assert lacking.exit_code == 2
    assert "variance" in lacking.stderr.splitlines()[-1]


def test_an_approximation_passes_within_a_tolerance_on_either_basis(check, tmp_path):
    # The posterior is Beta(3, 9), and these draws are 0.2 sd too high.
    write_draws(tmp_path / "near.csv", np.random.default_rng(0).beta(3.29, 8.71, (4, 2000)))
    for basis in ("exact", "density"):
        options = ("--draws", "near.csv", "--method", basis)
        assert check(BERNOULLI, *options, "--tolerance", 0.1).exit_code == 1
        result = json.loads(check(BERNOULLI, *options, "--tolerance", 0.3).stdout)
        assert (result["status"], result["basis"]) == ("agree", basis)


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ("{'theta': pm.Beta.dist(3, 9)}", None),
        ("{'theta': pm.Beta.dist(3, 8)}", "closed_form"),
        (
            "pe.LogDensity(lambda v: stats.beta.logpdf(v['theta'], 3, 8), vectorized=True)",
            "closed_form",
        ),
    ],
)
def test_a_closed_form_is_judged_alone(check, form, cause):
    imports = "import ppl_estimation as pe\nfrom scipy import stats\n"
    result = json.loads(check(f"{BERNOULLI}{imports}closed_form = {form}", "--no-sample").stdout)
    assert (result["cause"], result["has_draws"]) == (cause, False)


def test_one_chain_agrees_until_a_draw_leaves_the_support(check, tmp_path):
    theta = np.random.default_rng(0).beta(3, 9, size=(1, 2000))
    write_draws(tmp_path / "draws.csv", theta)
    assert check(BERNOULLI, "--draws", "draws.csv").exit_code == 0
    theta[0, 7] = 1.01
    write_draws(tmp_path / "draws.csv", theta)
    result = json.loads(check(BERNOULLI, "--draws", "draws.csv").stdout)
    assert (result["status"], result["verdict"]["findings"][0]["aspect"]) == ("disagree", "support")


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("x = 1", [], "model"),
        ("1 / 0", [], "ZeroDivisionError"),
        (BERNOULLI, ["--rename", "a=b"], "--draws"),
        (BERNOULLI, ["--draws", "none*.csv"], "found no file"),
        (BERNOULLI, ["--draws", "model.py", "--derive", "a"], "a name, = and a value"),
    ],
    ids=["no model", "raises", "no draws", "no file", "no value"],
)
def test_bad_input_is_refused_in_one_line(check, tmp_path, source, options, message):
    outcome = check(source, *options)
    assert outcome.exit_code == 2
    assert message in outcome.stderr.splitlines()[-1]
    assert not (tmp_path / "report").exists()


def test_var_names_are_separated_by_commas_and_checked(check, tmp_path):
    write_draws(tmp_path / "draws.csv", np.random.default_rng(0).beta(3, 9, (2, 1000)))
    source = BERNOULLI + '    pm.Deterministic("odds", model["theta"] / (1 - model["theta"]))'
    result = json.loads(check(source, "--draws", "draws.csv", "--var-names", "odds, theta").stdout)
    (odds,) = result["deterministics"]
    assert (result["status"], odds["exact"]["mean"]) == ("agree", pytest.approx(3 / 8, rel=1e-3))
    assert odds["sampled"]["mean"] == pytest.approx(3 / 8, abs=0.03)
    refused = check(source, "--draws", "draws.csv", "--var-names", "odds,ods")
    assert (refused.exit_code, "'ods'" in refused.stderr) == (2, True)
