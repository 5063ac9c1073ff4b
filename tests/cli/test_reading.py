import dataclasses
import io
import json
from typing import Annotated

import pytest
import typer
from typer.testing import CliRunner

from ppl_estimation.cli import main
from ppl_estimation.cli.reading import reads_tables
from ppl_estimation.io.tables.options import ReadOptions


@pytest.fixture
def invoke():
    """Run a command that reads tables. Returns what it printed and what it was given."""
    app, calls = typer.Typer(), []

    @app.command()
    @reads_tables
    def command(data: str, reading: ReadOptions, seed: Annotated[int, typer.Option()] = 0):
        calls.append((data, reading, seed))

    return lambda *arguments: (CliRunner().invoke(app, arguments).output, calls)


def test_no_flags_give_the_defaults(invoke):
    assert invoke("a.csv")[1] == [("a.csv", ReadOptions(), 0)]


def test_flags_reach_the_options(invoke):
    flags = "--seed 3 --delimiter tab --header-rows 0 --missing ? --missing -999 --decimal ,"
    expected = ReadOptions(delimiter="\t", header_rows=0, missing=("?", "-999"), decimal=",")
    assert invoke("a.csv", *flags.split())[1] == [("a.csv", expected, 3)]


def test_every_option_has_a_flag(invoke):
    text, _ = invoke("--help")
    for field in dataclasses.fields(ReadOptions):
        assert "--" + field.name.replace("_", "-") in text


def test_names_survive_a_terminal_that_cannot_encode_them(tmp_path, monkeypatch, no_page):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gc.set_threshold", lambda _: None)
    (tmp_path / "a.csv").write_text("größe\n1\n2\n4\n8\n", encoding="utf-8")

    def printed(*flags):
        monkeypatch.setattr("sys.argv", ["", "estimate", "a.csv", "--no-sample", *flags])
        monkeypatch.setattr("sys.stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii"))
        with pytest.raises(SystemExit, match="0"):
            main()
        terminal.seek(0)
        return terminal.read()

    assert r"mu[gr\xf6\xdfe]" in printed()
    assert json.loads(printed("--json"))["columns"] == ["größe"]
