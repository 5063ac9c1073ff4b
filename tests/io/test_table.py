import io
import os
import threading
from contextlib import suppress
from datetime import date
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppl_estimation import InputError
from ppl_estimation.io.tables.options import ReadOptions
from ppl_estimation.io.tables.table import open_table


def notes(source, **arguments):
    with open_table(source) as table:
        return " ".join(table.select(**arguments).notes)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_every_format_gives_the_penguins(public_data, tmp_path, read, small_chunks):
    frame = pd.read_csv(public_data / "penguins.csv")
    numeric = frame.select_dtypes("number")
    expected = (
        tuple(numeric),
        np.where(numeric.isna(), None, numeric).tolist(),
        [None if pd.isna(label) else label for label in frame.sex],
    )
    frame.astype({"sex": "category"}).to_parquet(tmp_path / "p.parquet", row_group_size=50)
    frame.to_excel(tmp_path / "p.xlsx", index=False)
    frame.to_csv(tmp_path / "p.tsv.gz", sep="\t", decimal=",")
    for source in (
        public_data / "penguins.csv",
        frame,
        frame.convert_dtypes(),
        *tmp_path.iterdir(),
    ):
        assert read(source, label="Sex") == expected


def test_arrays(read):
    assert read(np.array([[1, 2.5], [np.nan, 4]]))[:2] == (("x1", "x2"), [[1, 2.5], [None, 4]])
    assert read([1.0, 2.0])[1] == [[1], [2]]
    assert read(np.ma.masked_equal([1.0, 2.0], 2))[1] == [[1], [None]]
    for bad in ([], np.zeros((2, 2, 2)), np.zeros((0, 2)), 3.0, np.ones(3) * 1j):
        with pytest.raises(InputError):
            read(bad)


def test_parquet_types(tmp_path, read):
    columns = {
        "exact": [Decimal("10000000.1"), None],
        "large": [2**62 + 1, 1],
        "a.b": ["1.5", "NA"],
        "day": [date(2024, 1, 1), None],
        "flag": [True, False],
        "nested": [[1], [2]],
        "bytes": [b"\xff", b""],
    }
    pq.write_table(pa.table(columns), path := tmp_path / "t.parquet")
    assert read(path, label="day") == (
        ("exact", "large"),
        [[10000000.1, 2.0**62], [None, 1]],
        ["2024-01-01", None],
    )
    assert read(path, ["flag", "day"])[1] == [[1, 19723], [0, None]]
    assert read(path, ["a.b"], numeric=("a.b",))[1] == [[1.5], [None]]
    with pytest.raises(InputError, match=r"'nested'.* not numbers"):
        read(path, ["nested"])
    with pytest.raises(InputError, match=r"'nested'.* labels"):
        read(path, label="nested")


def test_sheets(tmp_path, read):
    data = [[], [None, "x", "kind"], [None, 0.125, 1], [None, "2,5", "01"], [], [None, 1.234, 1]]
    path = workbook(tmp_path / "b.xlsx", Empty=[], Notes=[["Read me"]], Data=data)
    with pytest.raises(InputError, match=r"--sheet .*'Data'"):
        read(path)
    expected = ("x",), [[0.125], [2.5], [1.234]], ["1", "01", "1"]
    assert read(path, label="kind", sheet="data") == read(path, label="kind", sheet="3") == expected
    with pytest.raises(InputError, match="no sheet 'Other'"):
        read(path, sheet="Other")
    assert "not 'More'" in notes(workbook(path, Data=data, More=data))


def test_only_the_text_of_a_sheet_can_be_ambiguous(tmp_path, read):
    rows = [["x", "y"], [1.234, "3.750"], [1.5e-7, "4.100"]]
    path = workbook(tmp_path / "b.xlsx", Data=rows)
    assert read(path, ["x"])[1] == [[1.234], [1.5e-7]]
    with pytest.raises(InputError, match=r"row 2 .* 'y': '3.750' is ambiguous"):
        read(path)
    assert read(path, thousands=".")[1] == [[1.234, 3750], [1.5e-7, 4100]]


def test_text_far_down_a_sheet_is_ambiguous_too(tmp_path, read):
    path = workbook(tmp_path / "b.xlsx", Data=[["x"], *[[1.125]] * 1100, ["3.750"]])
    with pytest.raises(InputError, match=r"row 1102 .* ambiguous"):
        read(path)


@pytest.mark.parametrize("write", [pd.DataFrame.to_parquet, pd.DataFrame.to_excel])
@given(place=st.floats(0, 1), damage=st.binary(max_size=4), cut=st.booleans())
def test_a_damaged_file_is_read_or_refused(write, save, read, place, damage, cut):
    write(pd.DataFrame({"x": [1.5, 2.5], "kind": ["a", "b"]}), buffer := io.BytesIO())
    whole = buffer.getvalue()
    at = int(place * len(whole))
    with suppress(InputError):
        assert read(save(whole[:at] + damage + whole[at + len(damage) :] * (not cut)))[1]


def test_several_files_are_matched_by_name(save, read, tmp_path):
    first, second = save("x,y\n1,2\n", "1.csv"), save("Y;X\n4,5;3\n", "2.csv")
    save("x,y\n", "3.csv")
    expected = ("x", "y"), [[1, 2], [3, 4.5]], None
    assert read([first, second]) == read(tmp_path / "*.csv") == expected
    with pytest.raises(InputError, match=r"4.csv lacks 'y' and adds 'z'"):
        read([first, save("x,z\n1,2\n", "4.csv")])
    with pytest.raises(InputError, match="given twice"):
        read([first, tmp_path / "[12].csv"])
    with pytest.raises(InputError, match=r"5.csv, row 3"):
        read([first, save("x,y\n1,2\n3,?\n", "5.csv")])


def test_paths(save, read, tmp_path):
    save("x\n1\n", "a1.csv")
    assert read(save("x\n2\n", "a[1].csv"))[1] == read(save("x\n2\n", "it's *?.csv"))[1] == [[2]]
    with pytest.raises(InputError, match="no such file"):
        read(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="is a folder"):
        read(tmp_path)


def test_standard_input_can_be_read_twice_and_leaves_no_copy(monkeypatch, tmp_path):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"x\n1\n2\n")))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with open_table(["-"]) as table:
        for _ in range(2):
            assert [batch.values.sum() for batch in table.select().batches()] == [3]
    assert (table.name, list(tmp_path.iterdir())) == ("standard input", [])


def test_a_named_pipe(tmp_path, read):
    os.mkfifo(path := tmp_path / "pipe")
    threading.Thread(target=path.write_text, args=["x\n1\n"], daemon=True).start()
    assert read(path)[1] == [[1]]


def test_names_are_found_in_any_case_but_never_guessed():
    table = open_table(pd.DataFrame(columns=[" Body mass ", "t", "T", "Cafe\u0301", "Ab", "aB"]))
    found = [table.resolve(name) for name in ("BODY_MASS", "t", "T", "café")]
    assert found == ["Body mass", "t", "T", "Café"]
    for name, message in (("ab", "any of"), ("mass", "no column 'mass'; it has 'Body mass'")):
        with pytest.raises(InputError, match=message):
            table.resolve(name)
    with pytest.raises(InputError, match="chosen twice"):
        table.select(["t"], label="t")


def test_names_and_labels_stay_text(tmp_path, read):
    texts = ["<script>", "$x_1$", "[red]", 'a"b', "a/b", "=1+1", "a'; --"]
    frame = pd.DataFrame(np.eye(7), columns=texts).assign(kind=texts)
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    for path in tmp_path.iterdir():
        assert read(path, texts, "kind") == (tuple(texts), np.eye(7).tolist(), texts)


def test_labels_stay_as_written(save, read):
    path = save("x,g\n1,01\n1,1\n1, e\u0301 \n1,é\n1,None\n1,Na\n1,NA\n1,\n1,种\n")
    assert read(path, label="g")[2] == ["01", "1", "é", "é", "None", "Na", None, None, "种"]
    assert read(save("x,g\n1,NA\n1,-\n"), label="g", missing=("-",))[2] == ["NA", None]


@pytest.mark.parametrize(("one", "other"), [("aa", "Aa"), ("a", "ａ"), ("1", "1.0"), ("a", "a.")])
def test_similar_labels(one, other, save, read):
    path = save(f"x,g\n1,{one}\n2,{other}\n")
    with pytest.raises(InputError, match="differ only in case or form"):
        read(path, label="g")
    assert read(path, label="g", similar_labels="keep")[2] == [one, other]
    assert read(path, label="g", similar_labels="merge")[2] == [one, one]


def test_automatic_choice_accounts_for_every_column(save):
    rows = [f"{i},{i + 1},{i * i % 7},{i % 3},red," for i in range(20)]
    path = save("\n".join([",id,x,y,colour,void", *rows]))
    assert notes(path, exclude=["Y"]) == (
        "Columns used: 'x'. Columns not used: 'x1' (no name, like a row index), "
        "'id' (looks like a row number or an ID), 'colour' (not numbers: 'red'), 'void' (empty). "
        "Warning: column 'id' looks like a row number or an ID, and was left out; to use it, "
        "name it in --columns."
    )
    assert notes(path, columns=["id"]) == ""


def test_the_index_of_a_shuffled_frame_is_no_measurement(tmp_path, read):
    frame = pd.DataFrame({"x": [1.5, 2.5, 3.5]}, index=[7, 2, 4])
    frame.to_csv(tmp_path / "t.csv")
    frame.to_parquet(tmp_path / "t.parquet")
    for path in tmp_path.iterdir():
        assert read(path)[0] == ("x",)
        assert "(no name" in notes(path)
    assert read(tmp_path / "t.csv", ["x1"])[1] == [[7], [2], [4]]


def test_assumptions_are_noted(save, small_chunks, monkeypatch):
    assert "decimal marks" in notes(save("a;b\n1,5;2\n"))
    assert "decimal marks" not in notes(save("a;b\n1.5;2\n"))
    monkeypatch.setattr("ppl_estimation.io.tables.table._JUDGED_ROWS", 100)
    assert "'y' (empty in the first" in notes(save("x,y\n" + "1,\n" * 500 + "1,2\n"))


def test_a_column_that_starts_late_is_used(save, read, small_chunks):
    assert read(save("x,y\n" + "1,\n" * 3000 + "1,2\n"))[0] == ("x", "y")


def test_the_limit_on_columns(monkeypatch):
    monkeypatch.setattr("ppl_estimation.io.tables.table.MAX_COLUMNS", 20)
    table = open_table(np.ones((2, 21)))
    with pytest.raises(InputError, match=r"limit of 20; .* --columns"):
        table.select()
    assert len(table.select(exclude=["x1"]).columns) == 20


@pytest.mark.parametrize(
    "options",
    [
        {"encoding": "klingon"},
        {"encoding": "hex"},
        {"delimiter": ",,"},
        {"decimal": ";"},
        {"decimal": ",", "thousands": ","},
        {"similar_labels": "yes"},
    ],
)
def test_bad_options(options):
    with pytest.raises(InputError, match="--" + next(iter(options)).replace("_", "-")):
        ReadOptions(**options)
