import json
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

FILE = """
import ppl_estimation as pe

model = pe.NormalMean(mean=0, sd=1, noise_sd=1)
rows = 5

def sampler(x, seed):
    assert len(x) == rows
    if x[0] > 3:
        raise ValueError("<script>")
    return {{"mu": {posterior}.sample(200, seed)["mu"][None]}}
"""


@pytest.fixture
def run(cli):
    def run_(*options, posterior="model.update(x)"):
        Path("model.py").write_text(FILE.format(posterior=posterior))
        return cli("calibrate", "model.py", "--replicates", 200, *options)

    return run_


def test_a_right_sampler_passes_and_its_failures_are_shown(run, open_report):
    outcome = run("--json")
    result = json.loads(outcome.stdout)
    assert (outcome.exit_code, result["status"]) == (0, "agree")
    assert {each["name"] for each in result["quantities"]} == {"mu", "log-likelihood"}
    assert len(result["failures"]) == result["quantities"][0]["ranks"].count(None) > 0
    assert "200/200" in outcome.stderr
    page = open_report("report/report.html")
    assert page.locator("img").count() == 1
    assert "ValueError: <script>" in page.inner_text("main")


@pytest.mark.parametrize(
    ("posterior", "code", "text"),
    [("model", 1, "draws of log-likelihood are too low"), ("None", 3, "200 replicates failed")],
)
def test_exit_codes(run, posterior, code, text):
    outcome = run(posterior=posterior)
    assert outcome.exit_code == code
    assert text in outcome.stdout


@pytest.mark.usefixtures("undrawn")
def test_a_cluster_gives_the_local_result(run):
    local = json.loads(run("--json").stdout)
    options = {"n_workers": 2, "threads_per_worker": 2, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        assert json.loads(run("--json", "--scheduler", cluster.scheduler_address).stdout) == local
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
        assert min(executed.values()) > 0
        assert run("--scheduler", cluster.scheduler_address, "--jobs", 2).exit_code == 2
