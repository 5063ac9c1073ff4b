"""Each file in models/ gets the verdict that its docstring promises."""

import json
import re
from pathlib import Path

import pytest

pytestmark = [pytest.mark.pymc, pytest.mark.usefixtures("undrawn")]

MODELS = sorted((Path(__file__).parents[1] / "models").glob("*.py"))
EXPECTED = {
    "agree": (0, None),
    "disagree, caused by the draws": (1, "draws"),
    "disagree, caused by the closed form": (1, "closed_form"),
}


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_expected_verdict(path, cli):
    (promise,) = re.findall(r"^Expected verdict: (.*)\.$", path.read_text(), re.MULTILINE)
    run = cli("check", path, "--json")
    assert run.stdout, run.stderr
    assert (run.exit_code, json.loads(run.stdout)["cause"]) == EXPECTED[promise]
