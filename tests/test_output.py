"""The guard on output, without the work of a command."""

import io
import json
import os
import shutil
from pathlib import Path

import pytest

import ppl_estimation as pe
from ppl_estimation.files import to_json
from ppl_estimation.output import DRAWS, MANIFEST, PREDICTIONS, REPORT, RESULT, Output, SaveTarget
from ppl_estimation.saving import POSTERIOR
from tests.released.test_saved import SECOND

OUT = Path("out")
ALL = [REPORT, DRAWS, PREDICTIONS, RESULT]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(text, inputs=(), names=ALL, folder=OUT):
    output = Output(folder, inputs, dict.fromkeys(names, True))
    output.write({folder / name: f"{name} {text}" for name in names})
    return output


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(words, *arguments, **options):
    before = snapshot()
    with pytest.raises(pe.InputError, match=words):
        Output(*arguments, **options)
    assert snapshot() == before


def test_a_run_replaces_the_one_before_also_in_a_folder_that_was_moved():
    run("first")
    run("second")
    run("third", folder=OUT.rename("moved"))
    assert Path("moved", DRAWS).read_text() == "draws.nc third"
    assert {path.name for path in Path("moved").iterdir()} == {*ALL, MANIFEST}


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("was_ours", [False, True])
def test_a_file_of_the_users_is_refused_before_the_work(name, was_ours):
    run("first") if was_ours else OUT.mkdir()
    (OUT / name).write_text('{"status": "mine"}')
    fault = "has changed" if was_ours else "is not known"
    assert_refused(f"{name} {fault}.*move it", OUT, writes=dict.fromkeys(ALL, True))


def test_a_file_that_appears_during_the_work_is_kept():
    run("first", names=[REPORT, RESULT])
    output = Output(OUT, writes={DRAWS: True})
    (OUT / DRAWS).write_text("mine")
    before = snapshot()
    with pytest.raises(pe.InputError, match=DRAWS):
        output.write({OUT / name: "second" for name in ALL})
    assert snapshot() == before


@pytest.mark.parametrize(
    "name",
    [
        "out/predictions.csv",
        "out/../out/./predictions.csv",
        "out/pre*",
        "**/predictions.csv",
        "~/out/pre*.csv",
        "symbolic.csv",
        "hard.csv",
        "linked/predictions.csv",
        "-",
    ],
)
def test_an_input_is_known_by_any_name(name, tmp_path, monkeypatch):
    run("first")
    Path("symbolic.csv").symlink_to(OUT / PREDICTIONS)
    Path("hard.csv").hardlink_to(OUT / PREDICTIONS)
    Path("linked").symlink_to(OUT)
    monkeypatch.setenv("HOME", str(tmp_path))
    with (OUT / PREDICTIONS).open() as redirected:
        monkeypatch.setattr("sys.stdin", redirected)
        assert_refused("predictions.csv is an input", OUT, [[name]], {PREDICTIONS: True})
        assert Output(OUT, [name]).stale([OUT / REPORT, OUT / RESULT]) == [DRAWS]


def test_only_a_file_that_is_read_while_it_is_watched_is_an_input():
    run("first")
    output = Output(OUT)
    with output.watching():
        assert (OUT / DRAWS).read_text() < (OUT / REPORT).read_text()
    assert output.stale([OUT / REPORT, OUT / RESULT]) == [PREDICTIONS]


def test_what_is_not_a_file_is_no_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO())
    rows = [[1.0, 2.0], [3.0, 4.0]]
    assert run("first", [rows, None, {"a": [1]}, "-", "absent*"]).to_read(rows) is rows


@pytest.mark.parametrize(
    ("pattern", "folder"), [("*.csv", Path()), ("**/*.csv", OUT), ("*", OUT), ("*", Path())]
)
def test_a_glob_does_not_read_what_its_own_run_wrote(pattern, folder):
    Path("day.csv").write_text("a\n1\n")
    assert run("first", [pattern], folder=folder).to_read(pattern) == pattern
    assert run("second", [pattern], folder=folder).to_read(pattern) == ["day.csv"]


def test_a_glob_reads_an_output_that_the_user_changed_or_that_another_run_wrote():
    Path("day.csv").write_text("a\n1\n")
    run("first", ["day*.csv"], folder=Path())
    assert_refused("is an input", ".", ["*.csv"], {PREDICTIONS: True})
    Path(PREDICTIONS).unlink()
    run("second", ["*.csv"], folder=Path())
    Path(PREDICTIONS).write_text("a\n2\n")
    assert Output(".", ["*.csv"]).to_read("*.csv") == "*.csv"


@pytest.mark.parametrize(
    "name", ["out", "out/result.json", "./out/../out/DRAWS.nc", "out/report.html/fit", "."]
)
def test_a_fit_is_not_saved_as_a_part_of_the_report(name):
    assert_refused("is a part of the report", OUT, save=SaveTarget(Path(name), POSTERIOR))


def test_a_fit_replaces_its_prior_even_if_that_was_edited():
    pe.NormalMean(0, 1, 1).save(fit := Path("fit.json"))
    fit.write_text(fit.read_text().replace('"n": 0', '"n": 5'))
    assert_refused("has been edited", OUT, save=SaveTarget(fit, POSTERIOR))
    assert_refused("is an input", OUT, ["f*.json"], save=SaveTarget(fit, POSTERIOR, fit))
    Output(OUT, save=SaveTarget(fit, POSTERIOR, "./fit.json")).write({fit: "updated"})
    assert fit.read_text() == "updated"


def test_earlier_files_are_stale_and_are_still_known():
    output = Output(OUT, save=SaveTarget(OUT / "fit.json", POSTERIOR))
    output.write({OUT / name: "first" for name in [*ALL, "fit.json"]})
    (OUT / "notes.txt").write_text("mine")
    stale = run("second", names=[REPORT, RESULT]).stale([OUT / REPORT, OUT / RESULT])
    assert stale == [DRAWS, "fit.json", PREDICTIONS]
    assert (OUT / DRAWS).read_text() == "first"
    run("third")


@pytest.mark.parametrize("moves", range(5))
@pytest.mark.parametrize("is_killed", [False, True])
def test_a_run_that_stops_between_two_files(moves, is_killed, monkeypatch):
    run("first", names=[REPORT, DRAWS, RESULT])
    before, replace, calls = snapshot(), Path.replace, []

    def stop(path, target):
        calls.append(path)
        if len(calls) == moves + 1:
            shutil.copytree(OUT, "killed") if is_killed else None
            raise KeyboardInterrupt
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", stop)
    with pytest.raises(KeyboardInterrupt):
        run("second")
    if is_killed:
        run("third", folder=Path("killed"))
        assert Path("killed", RESULT).read_text() == "result.json third"
    else:
        assert snapshot() == before


@pytest.fixture
def released():
    """A folder from the last release, which kept no manifest, with draws added as it would."""
    shutil.copytree(SECOND / "report", OUT)
    (OUT / DRAWS).write_bytes(b"\x89HDF\r\n")
    result = json.loads((OUT / RESULT).read_text())
    (OUT / RESULT).write_text(to_json(result | {"has_draws": True}))
    for second, name in enumerate(ALL):
        os.utime(OUT / name, (1e9, 1e9 + second))
    os.utime(OUT / PREDICTIONS, (1e9, 1e9 - 600))  # They are made before the sampler runs.


@pytest.mark.usefixtures("released")
def test_a_folder_of_the_last_release_is_written_again():
    run("first")
    assert (OUT / PREDICTIONS).read_text() == "predictions.csv first"


@pytest.mark.usefixtures("released")
def test_a_stale_file_of_the_last_release_is_still_known_later():
    run("first", names=[REPORT, RESULT])
    run("second")
    assert (OUT / DRAWS).read_text() == "draws.nc second"


@pytest.mark.usefixtures("released")
@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("change", ["content", "later"])
def test_a_changed_file_in_a_folder_of_the_last_release_is_refused(name, change):
    path = OUT / name
    time = path.stat().st_mtime
    if change == "content":
        path.write_bytes(b"\n" + path.read_bytes() + b"mine\n")
    os.utime(path, (time, time + (3600 if change == "later" else 0)))
    assert_refused("is not known", OUT, writes=dict.fromkeys(ALL, True))
