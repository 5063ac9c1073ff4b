"""Tables as spreadsheets, pandas and NumPy write them by default."""

import re
import subprocess
import sys
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from ppl_estimation import InputError
from ppl_estimation.io.tables.options import ReadOptions
from ppl_estimation.io.tables.table import open_table
from ppl_estimation.workflows.estimate.priors import PriorChoice
from ppl_estimation.workflows.estimate.run import estimate

X = [1.5, 2.5, 4.0, 8.0]
ROWS = [[x] for x in X]


def notes(source, columns=None, label=None, **options):
    with open_table(source, ReadOptions(**options)) as table:
        return " ".join(table.select(columns, label=label).notes)


@pytest.mark.parametrize("rows", range(1040, 1070, 4))
def test_a_footer_is_found_wherever_the_chunks_end(save, read, small_chunks, rows):
    path = save("name,x\n" + "abcd,1.5\n" * rows + "Total,99\nSource: our own laboratory,\n")
    with pytest.raises(InputError, match=f"'Total' .* --last-row {rows + 1} "):
        read(path)


@pytest.mark.parametrize(
    ("labels", "warned_of"),
    [
        ("SC SD TN TX", None),
        ("good average good average", None),
        ("Meander Summit Total_S2 Sumner", None),
        ("RI SC TN SD", "row 5"),
        ("a Total b Total", "row 3"),
        ("Mean a b c", "row 2"),
    ],
)
def test_a_label_that_may_name_a_summary_is_read(save, read, labels, warned_of):
    path = save(pd.DataFrame({"name": labels.split(), "x": X}).to_csv(index=False))
    assert read(path)[1] == ROWS
    assert re.findall(r"Warning: .*?(row \d)", notes(path)) == [warned_of] * bool(warned_of)


@pytest.mark.parametrize("content", ["x\n1.200\n950\n", "k\tx\na\t1.200\nb\t950\n"])
def test_a_point_that_may_part_thousands_is_warned_of(save, read, content):
    path = save(content)
    assert read(path)[1] == read(path, decimal=".")[1] == [[1.2], [950]]
    assert read(path, thousands=".")[1] == [[1200], [950]]
    for columns in (None, ["x"]):
        assert re.search(r"Warning: column 'x' has '1.200' .* --thousands", notes(path, columns))
    assert "Warning" not in notes(path, decimal=".") + notes(path, thousands=".")


@pytest.mark.parametrize(
    "content", ["x\n1.200\n3.125\n", "x\n1.200\n950\n0.5\n", "x,y\n1.5,1.200\n2,950\n"]
)
def test_a_point_that_is_plainly_decimal_is_not(save, content):
    assert "Warning" not in notes(save(content))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_missing_code_matches_at_the_columns_precision(tmp_path, read, dtype):
    frame = pd.DataFrame({"x": np.array([1.5, -999.9, -999], dtype)})
    frame.to_parquet(path := tmp_path / "t.parquet")
    for source in (frame, path):
        assert read(source, missing=("-999.9", "1e99"))[1] == [[1.5], [None], [-999]]


def test_merged_cells_label_each_of_their_rows_and_hidden_rows_are_noted(tmp_path, read):
    frame = pd.DataFrame({"site": list("aabb"), "year": [2020, 2020, 2020, 2021], "x": X})
    frame.assign(i=range(4)).set_index(["site", "year", "i"]).to_excel(path := tmp_path / "t.xlsx")
    assert read(path, ["x"], "site")[1:] == (ROWS, list("aabb"))
    assert read(path, ["x"], "year")[2] == ["2020", "2020", "2020", "2021"]
    assert "merged" in notes(path)
    assert "hidden" not in notes(path)
    book = openpyxl.load_workbook(path)
    book.create_sheet("Other", 0).row_dimensions[2].hidden = True
    for row in (3, 4, 9):
        book["Sheet1"].row_dimensions[row].hidden = True
    book.save(path)
    assert read(path, ["x"])[1] == ROWS
    assert "2 hidden row(s), from row 3" in notes(path)


def test_merged_cells_and_hidden_rows_of_an_open_document(tmp_path, read):
    def cell(text, attributes=""):
        start = f'<table:table-cell office:value-type="string" {attributes}>'
        return f"{start}<text:p>{text}</text:p></table:table-cell>"

    rows = [
        ("", cell("x") + cell("site")),
        ('table:number-rows-repeated="2"', cell("1.5") + cell("a")),
        ("", cell("4") + cell("b", 'table:number-rows-spanned="2"')),
        ('table:visibility="filter"', cell("8") + "<table:covered-table-cell/>"),
    ]
    body = "".join(f"<table:table-row {own}>{cells}</table:table-row>" for own, cells in rows)
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with ZipFile(path := tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        table = f'<table:table table:name="Data">{body}</table:table>'
        archive.writestr("content.xml", f"<office:body {spaces}>{table}</office:body>")
    assert read(path, label="site")[1:] == ([[1.5], [1.5], [4], [8]], list("aabb"))
    assert "1 hidden row(s), from row 5" in notes(path)


@pytest.mark.parametrize(
    "index",
    [pd.Index([907, 12, 455, 31], name="id"), pd.MultiIndex.from_product([[3, 1], [7, 2]])],
)
def test_the_index_in_parquet_is_no_measurement(tmp_path, read, index):
    pd.DataFrame({"x": X}, index).to_parquet(path := tmp_path / "t.parquet")
    assert read(path)[:2] == (("x",), ROWS)
    assert "index" in notes(path)
    if index.name:
        assert read(path, label="id")[2] == ["907", "12", "455", "31"]


@pytest.mark.parametrize(
    ("labels", "first"),
    [
        (pd.period_range("2020-01", periods=4, freq="M"), "2020-01"),
        (pd.interval_range(0, 4), "(0, 1]"),
        (pd.to_timedelta([10, 20, 30, 40], "min"), "0 days 00:10:00"),
    ],
)
def test_parquet_labels_are_those_of_the_data_frame(tmp_path, read, labels, first):
    frame = pd.DataFrame({"x": X, "when": labels})
    frame.to_parquet(path := tmp_path / "t.parquet")
    assert read(path, label="when") == read(frame, label="when")
    assert read(path, label="when")[2][0] == first
    assert read(path)[0] == ("x",)


def test_a_period_is_known_in_a_process_that_has_written_none(tmp_path):
    months = pd.period_range("2020-01", periods=4, freq="M")
    pd.DataFrame({"x": X, "month": months}).to_parquet(path := tmp_path / "t.parquet")
    code = (
        "import sys; from ppl_estimation.io.tables.table import open_table;"
        "print(next(open_table(sys.argv[1]).select(label='month').batches()).labels[0])"
    )
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True) == "2020-01\n"


@pytest.mark.parametrize(("suffix", "drop_first"), [(".csv", False), (".parquet", True)])
def test_a_regression_uses_dummy_variables(tmp_path, suffix, drop_first):
    rng = np.random.default_rng(0)
    kind, x, y = rng.choice(list("abc"), 40), *rng.normal(size=(2, 40))
    frame = pd.get_dummies(pd.DataFrame({"y": y, "x": x, "kind": kind}), drop_first=drop_first)
    write = frame.assign(never=False).to_csv if suffix == ".csv" else frame.to_parquet
    write(tmp_path / f"t{suffix}", index=False)
    result = estimate(
        tmp_path / f"t{suffix}", prior=PriorChoice(), target="y", sampling=None, seed=0
    )
    posterior = result.fits[0].posterior
    assert posterior.columns == ("intercept", "x", "kind_b", "kind_c")
    design = np.column_stack([np.ones(40), x, kind == "b", kind == "c"])
    np.testing.assert_allclose(posterior.mean, np.linalg.lstsq(design, y)[0])


def test_booleans_are_numbers_only_for_a_regression_or_by_name(save, read):
    path = save("x,ok\n1.5,TRUE\n2.5,NA\n4,false\n")
    assert read(path)[0] == ("x",)
    assert read(path, ["ok"])[1] == [[1], [None], [0]]
    with pytest.raises(InputError, match="not a number"):
        read(save("x,ok\n1.5,True\n2.5,perhaps\n"), ["ok"])


def test_a_baseline_is_judged_from_every_row(save, small_chunks):
    text = "a,b,x\n" + "True,False,1.5\nFalse,True,2.5\n" * 600
    for last, expected in (("", ("b", "x")), ("False,False,4\n", ("a", "b", "x"))):
        with open_table(save(text + last)) as table:
            assert tuple(table.default_columns([], predictors=True).columns) == expected


def test_a_partitioned_folder_has_its_partition_columns(tmp_path, read):
    frame = pd.DataFrame({"x": X, "site": ["01", "a/b c", "a/b c", None], "year": [7, 9, 10, 7]})
    frame.to_parquet(tmp_path, partition_cols=["site", "year"])
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "notes.txt").touch()
    columns, rows, labels = read(tmp_path, label="site")
    assert columns == ("x", "year")
    assert rows == [[1.5, 7], [8, 7], [2.5, 9], [4, 10]]
    assert labels == ["01", None, "a/b c", "a/b c"]
    assert read(tmp_path, ["year"])[1] == [[7], [7], [9], [10]]
    assert "notes.txt" in notes(tmp_path, ["x"])
    with pytest.raises(InputError, match="given twice"):
        read([tmp_path, tmp_path / "site=01"])
    (tmp_path / "cut.parquet").touch()
    with pytest.raises(InputError, match=r"cannot read .*cut\.parquet"):
        read(tmp_path)


def test_the_advice_for_any_other_folder_works(tmp_path, read):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "t.csv").write_text("x\n1.5\n")
    with pytest.raises(InputError, match="as in") as error:
        read(tmp_path)
    assert read(re.search("as in '(.*)'", str(error.value))[1])[1] == [[1.5]]


@pytest.mark.parametrize(
    ("options", "columns"),
    [
        ({}, ("x1",)),
        ({}, ("x1", "x2", "x3")),
        ({"fmt": "%.17g"}, ("x1", "x2")),
        ({"header": "a b"}, ("a", "b")),
        ({"header": "a b", "comments": ""}, ("a", "b")),
    ],
)
def test_what_numpy_saves_is_read_back(tmp_path, read, options, columns):
    values = np.random.default_rng(0).normal(size=(5, len(columns)))
    values[2, -1] = np.nan
    np.savetxt(path := tmp_path / "t.txt", values, **options)
    assert read(path)[:2] == (columns, np.where(np.isnan(values), None, values).tolist())


def test_spaces_between_thousands_are_no_delimiters(save, read):
    assert read(save("x\n1 234.5\n12 000.25\n"), thousands=" ")[1] == [[1234.5], [12000.25]]
