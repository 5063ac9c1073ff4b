"""A real cluster: a scheduler and two worker processes on loopback."""

import json
import os
import socket
import sys

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

from ppl_estimation import GaussianClassifier, GaussianStats, InputError
from ppl_estimation.io.cluster import connect
from ppl_estimation.io.tables.summary import summarise
from ppl_estimation.io.tables.table import open_table

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("parts"), np.random.default_rng(0)
    for i in range(12):
        frame = pd.DataFrame(random.normal(1000 + i, 1, (500 + i, 2)), columns=["x", "y"])
        frame.loc[::50, "y"] = np.nan
        frame["kind"] = random.choice(["a", "b", "c"][: 1 + i % 3], len(frame))
        if i % 2:
            frame.to_parquet(folder / f"{i:02}.parquet")
        else:
            frame.to_csv(folder / f"{i:02}.csv", index=False)
    return folder


def summary_of(source, scheduler=None):
    with open_table(source) as table:
        return summarise(table.select(label="kind"), seed=1, sample_rows=100, scheduler=scheduler)


def assert_same_stats(left, right):
    assert left.n == right.n
    np.testing.assert_allclose(left.mean, right.mean, rtol=1e-10)
    np.testing.assert_allclose(left.scatter, right.scatter, rtol=1e-10)


def assert_same(remote, local):
    assert remote.rows == local.rows == sum(range(500, 512))
    for left, right in zip(remote.groups, local.groups, strict=True):
        assert (left.label, left.rows) == (right.label, right.rows)
        np.testing.assert_array_equal(left.sample, right.sample)
        np.testing.assert_array_equal(left.sample_index, right.sample_index)
        assert left.stats.parts.keys() == right.stats.parts.keys()
        for pattern, part in left.stats.parts.items():
            assert_same_stats(part, right.stats.parts[pattern])
        for pair in zip(left.prefixes, right.prefixes, strict=True):
            assert_same_stats(*pair)


def test_the_cluster_gives_the_local_summary(client, files):
    assert_same(summary_of(files / "*", client.scheduler.address), summary_of(files / "*"))


def test_a_dask_frame_on_the_cluster(client, files):
    frame = dd.read_parquet(files / "*.parquet")[["x", "y"]].dropna()
    with dask.config.set(scheduler=client):
        remote = GaussianStats.from_data(frame, frame.y)
    rows = frame.compute(scheduler="sync")
    assert_same_stats(remote, GaussianStats.from_data(rows, rows.y))


def test_a_classifier_on_the_cluster(client, files):
    frame = dd.read_parquet(files / "*.parquet")
    with dask.config.set(scheduler=client):
        remote = GaussianClassifier().fit(frame[["x", "y"]], frame.kind)
        predicted = remote.predict_proba(frame[["x", "y"]]).compute()
    rows = frame.compute(scheduler="sync")
    x = rows[["x", "y"]]
    local = GaussianClassifier().fit(x, rows.kind)
    np.testing.assert_allclose(predicted, local.predict_proba(x), atol=1e-10)


@pytest.mark.usefixtures("no_page")
def test_the_command_reads_on_the_cluster(client, files, cli, tmp_path):
    fingerprints = []

    def exact(*flags):
        flags += ("--save", "fit.json")
        run = cli("estimate", files / "*", "--columns", "x", "--no-sample", "--json", *flags)
        fingerprints.append(json.loads((tmp_path / "fit.json").read_text())["batches"])
        (fit,) = json.loads(run.stdout)["fits"]
        return [value for each in fit["parameters"] for value in each["exact"].values()]

    client.get_task_stream()  # Starts the record.
    remote = exact("--scheduler", client.scheduler.address)
    assert sum("scan_file" in task["key"] for task in client.get_task_stream()) == 12
    np.testing.assert_allclose(remote, exact(), rtol=1e-10)
    assert fingerprints[0] == fingerprints[1] != []


def test_a_bad_cell_on_a_worker_is_named(client, tmp_path):
    (tmp_path / "t.csv").write_text("x,kind\n1,a\n2,a\nthree,a\n")
    with pytest.raises(InputError, match=r"t.csv, row 4 .* 'three'"):
        summary_of(tmp_path / "t.csv", client.scheduler.address)


def test_a_worker_killed_midway_changes_nothing(client, files, tmp_path):
    class DieOnce(WorkerPlugin):
        """Ends the first worker to start a third task, and with it the results that it holds."""

        started = 0

        def transition(self, key, start, finish, **details):
            self.started += finish == "executing"
            if self.started == 3:
                try:
                    (tmp_path / "died").mkdir()
                except FileExistsError:
                    return
                os._exit(1)

    client.register_plugin(DieOnce(), name="die-once")
    remote = summary_of(files / "*", client.scheduler.address)
    assert (tmp_path / "died").exists()
    assert_same(remote, summary_of(files / "*"))


def test_without_the_extra_the_message_says_what_to_install(files, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    run = cli("estimate", files / "00.csv", "--scheduler", "unused")
    assert run.exit_code == 2
    assert "pip install 'ppl-estimation[dask]'" in run.stderr


def test_a_scheduler_that_does_not_answer(monkeypatch):
    monkeypatch.setattr("ppl_estimation.io.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(InputError, match=f"cannot reach .* {address}"), connect(address):
            pass


def test_a_scheduler_that_lacks_the_package(client, monkeypatch):
    # A LocalCluster's scheduler shares this process, so its answer is given for it.
    monkeypatch.setattr(Client, "run_on_scheduler", lambda *_: False)
    with pytest.raises(InputError, match=r"the scheduler at .* lacks ppl-estimation"):
        connect(client.scheduler.address).__enter__()


def test_a_scheduler_with_no_workers(monkeypatch):
    monkeypatch.setattr("ppl_estimation.io.cluster._WORKER_SECONDS", 0.2)
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        pytest.raises(InputError, match="has no workers"),
        connect(cluster.scheduler_address),
    ):
        pass
