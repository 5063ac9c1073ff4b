import bz2
import csv
import gzip
import io
import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppl_estimation import InputError

CLEAN = "kind,length,mass\na,39.1,3750\nb,40.25,NA\na,-0.5,3250\nb,41,4100\n"
ROWS = [[39.1, 3750], [40.25, None], [-0.5, 3250], [41, 4100]]
EXPECTED = ("length", "mass"), ROWS, ["a", "b", "a", "b"]
REGIONAL = CLEAN.replace(",", ";").replace(".", ",")
QUOTED = re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN)

SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": REGIONAL,
    "decimal commas and tabs": REGIONAL.replace(";", "\t"),
    "quoted decimal commas": QUOTED.replace(".", ","),
    "byte-order mark": "\ufeff" + QUOTED,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.strip(),
    "blank rows": "\n\n" + CLEAN.replace("\n", "\n\n  \n"),
    "bare separators": ",,\n" + CLEAN.replace("\nb", "\n,,\nb") + ",,\n , ,\n,\n,,,,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": CLEAN.replace("\n", ",\n", 1),
    "trailing separator in the data": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "trailing separator in one row": CLEAN.replace("3250", "3250,,"),
    "leading separator": re.sub(r"(?m)^(?=.)", ",", CLEAN),
    "spaces": CLEAN.replace(",", " ,\u00a0 "),
    "spaces before quotes": QUOTED.replace(",", ", "),
    "sep line": "sep=;\n" + REGIONAL,
    "thousands spaces": REGIONAL.replace("3750", "3\u202f750"),
    "signs and exponents": CLEAN.replace("-", "−").replace("3750", "+3.75E3"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    **{f"missing {m}": CLEAN.replace("NA", m) for m in ("", "N/A", "NaN", "null", "#N/A", '""')},
}


@pytest.mark.parametrize("variant", SAME)
def test_variants_read_as_the_clean_file(variant, save, read):
    assert read(save(SAME[variant]), label="kind") == EXPECTED


SETTLED = {
    "title": ("Birds, 2024\n\n" + CLEAN, "--skip-rows 2", {"skip_rows": 2}),
    "padded title": ("Birds;;\n" + REGIONAL, "--skip-rows 1", {"skip_rows": 1}),
    "title of two lines": ('"Birds\nof 2024",,\n' + CLEAN, "--skip-rows 1", {"skip_rows": 1}),
    "details": ("Rows,4\nBy,me\n" + CLEAN, "--skip-rows 2", {"skip_rows": 2}),
    "groups above": (",size,size\n" + CLEAN, "--skip-rows 1", {"skip_rows": 1}),
    "units": (CLEAN.replace("\n", "\n,mm,g\n", 1), "--header-rows 2", {"header_rows": 2}),
    "one unit": (CLEAN.replace("\n", "\n,mm,\n", 1), "--header-rows 2", {"header_rows": 2}),
    "UTF-16": (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
    "unmarked UTF-16": (CLEAN.encode("utf-16le"), "--encoding", {"encoding": "utf-16le"}),
    "thousands": (CLEAN.replace("3750", '"3,750"'), "--thousands ','", {"thousands": ","}),
    "thousands points": (REGIONAL.replace("3750", "3.750"), "--thousands '.'", {"thousands": "."}),
    "total": (CLEAN + "Total,119.85,11100\n", "--last-row 5", {"last_row": 5}),
    "mean and sd": (CLEAN + "Mean,30.2,3700\nSD,20.5,427\n", "--last-row 5", {"last_row": 5}),
    "total and note": (CLEAN + "\nTotal (n=4),1,2\nBy us,,\n", "--last-row 6", {"last_row": 6}),
    "total and line": (CLEAN + ",,,,\nSum,1,2\n\nBy us\n", "--last-row 6", {"last_row": 6}),
    "count first": (CLEAN + "n,4,3\nStd. dev.,2,4\n", "--last-row 5", {"last_row": 5}),
    "unknown last": (CLEAN + "Mean,3,7\nSD,2,4\nSkew,0,1\n", "--last-row 5", {"last_row": 5}),
    "footer": (CLEAN + "Source: us\n", "--last-row 5", {"last_row": 5}),
    "own missing text": (CLEAN.replace("NA", "?"), "--missing", {"missing": ("?",)}),
    "case": (CLEAN.replace("a,-", "A,-"), "--similar-labels merge", {"similar_labels": "merge"}),
    "spaces as delimiter": (CLEAN.replace(",", " "), "--delimiter", {"delimiter": " "}),
}


@pytest.mark.parametrize("variant", SETTLED)
def test_a_doubtful_file_names_the_option_that_settles_it(variant, save, read):
    content, remedy, options = SETTLED[variant]
    with pytest.raises(InputError, match=re.escape(remedy)) as error:
        read(save(content), label="kind")
    assert "\n" not in str(error.value)
    assert read(save(content), label="kind", **options) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("a,b", "no rows"),
        ("a,b\n\n,\n", "no rows"),
        ("a,b\nx,y\n", "no numeric column"),
        ("a,b,a\n1,2,3\n", "duplicate column names: 'a'"),
        (CLEAN.replace("3250", "heavy"), r"row 4 \(row 3 of the data\), column 'mass': 'heavy'"),
        (CLEAN.replace("3250", "-inf"), "row 4 .* 'mass': .* infinite"),
        (CLEAN.replace("3250", "1e999"), "row 4 .* 'mass': .* infinite"),
        (CLEAN.replace("3250", "1e200"), "row 4 .* 'mass': .* too large"),
        (CLEAN.replace("3250", "0x10"), "row 4 .* 'mass'"),
        (CLEAN.replace(",3250", ""), "row 4 .* ragged"),
        (CLEAN.replace("3250", "3,250"), "row 4 .* ragged"),
        (REGIONAL.replace("-0,5", "-0.5"), "row 4 .* 'length': .* --decimal"),
        ("a;b\n1,234;5\n2,500;6\n", "'1,234' is ambiguous"),
        ("a;b\n1.234;5\n2.500;6\n", "'1.234' is ambiguous"),
        ("a\n1,234\n2,500\n", "'1,234' is ambiguous"),
        ('x,note\n1,ok\n2,"oops\n3,ok\n4,ok\n', "row 3 .* quote"),
        ('x,note\n1,ok\n2,"oops\n3,ok\n4,"again\n5,ok\n', "row 3 .* quote"),
        ('note,x\nok,1\n"oops,2\nok,3\nok,4\n', "row 3 .* quote"),
        ("Title\ny\n1.5\n2.5\n", "--skip-rows 1"),
        ("0\n3\n4\n", "--header-rows 0 .* --header-rows 1"),
        ("2020\n3.5\n4.5\n", "--header-rows 0 .* --header-rows 1"),
        ("2019,2020\n1.5,2\n", "--header-rows 0 .* --header-rows 1"),
        ("GDP,,\nland,2019,2020\na,1.5,2\nb,3,4\n", "names none .* --skip-rows 1"),
        ("NA,a\n1.5,b\n2.5,b\n", "names none .* --header-rows 0"),
        ("a\tb\nAl\t1.5\t2\nBo\t2.5\t3\n", "field 3, .* row names"),
        ("a;b\n" + "1;2\n" * 3000 + "1.000;2\n", "row 3002 .* ambiguous"),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", "--header-rows 0 .* --header-rows 1"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cannot read"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(content, message, save, read):
    with pytest.raises(InputError, match=message):
        read(save(content))


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (b"n.d.,a", r"row 1000001 \(row 1000000 of the data\), column 'x': 'n.d.'"),
        (b"1", "row 1000001 .* ragged"),
        (b"1,\xe9", "--encoding"),
    ],
)
def test_a_fault_in_the_millionth_row_is_found(last, message, save, read):
    with pytest.raises(InputError, match=message):
        read(save(b"x,kind\n" + b"1,a\n" * 999_999 + last + b"\n"))


def test_a_quote_that_would_swallow_many_blocks_is_located(save, read, small_chunks):
    with pytest.raises(InputError, match=r"row 102 .* quote"):
        read(save("x,note\n" + "1,ok\n" * 100 + '2,"oops\n' + "1,ok\n" * 500))


def test_a_late_value_in_a_field_with_no_name_is_not_lost(save, read):
    with pytest.raises(InputError, match=r"row 2002 .* field 3"):
        read(save("a,b,\n" + "1,2,\n" * 2000 + "1,2,3\n"))


def test_a_headerless_file_keeps_its_first_row(save, read):
    assert read(save("3\n4\n5\n"))[:2] == (("x1",), [[3], [4], [5]])
    assert read(save("1.5,2\n3,4\n"))[:2] == (("x1", "x2"), [[1.5, 2], [3, 4]])
    assert read(save("1,2\n3,4\n"), header_rows=0)[1] == [[1, 2], [3, 4]]
    assert read(save("1,2\n3,4\n"), header_rows=1)[:2] == (("1", "2"), [[3, 4]])


def test_one_column(save, read, small_chunks):
    assert read(save("y\n1,5\n2,25\n"))[1] == [[1.5], [2.25]]
    assert read(save("y\n1,5\nNA\n2\n"))[1] == [[1.5], [None], [2]]
    gaps = "y\n1\n" + "\n" * 600 + '2\n""\n3\n\n\n'
    assert read(save(gaps))[1] == [[1], *[[None]] * 600, [2], [None], [3]]


def test_a_row_is_blank_only_if_unused_columns_are_blank_too(save, read):
    assert read(save("x,note\n1,a\n,b\n,\nNA,NA\n2,c\n"))[1] == [[1], [None], [None], [2]]


def test_another_encoding_and_another_compression(save, read):
    path = save(bz2.compress("Größe,Art\n1,é\n".encode("cp1252")), "data.csv.bz2")
    with pytest.raises(InputError, match="--encoding"):
        read(path)
    assert read(path, label="art", encoding="cp1252") == (("Größe",), [[1]], ["é"])


def test_a_numeric_code_for_missing_matches_however_it_is_written(save, read):
    assert read(save("x\n-999\n-999.0\n1\n"), missing=("-999",))[1] == [[None], [None], [1]]
    assert read(save("x\n-9,90\n1,5\n"), missing=("-9,9",))[1] == [[None], [1.5]]


def test_a_decimal_comma_may_first_appear_late(save, read):
    assert read(save("a;b\n" + "1;2\n" * 3000 + "1,5;NA\n"))[1][-2:] == [[1, 2], [1.5, None]]


def test_a_label_that_recurs_is_no_row_of_totals(save, read):
    assert len(read(save("x,grade\n1,average\n2,good\n3,average\n"))[1]) == 3


def test_thousands_must_be_in_threes(save, read):
    with pytest.raises(InputError, match="'12,34'"):
        read(save("a;b\n1,234;1\n12,34;2\n"), thousands=",")


def test_a_very_long_cell(save, read):
    assert read(save(f"x,shape\n1,{'p' * 500_000}\n2,q\n"))[1] == [[1], [2]]


def test_nist_values_are_the_nearest_floats(public_data, read):
    path = public_data / "nist_numacc4.csv"
    assert read(path)[1] == [[float(text)] for text in path.read_text().split()[1:]]


@given(
    st.lists(
        st.from_regex(r"-?[0-9]{1,25}\.[0-9]{4,25}(e-?[0-9]{1,2})?", fullmatch=True), min_size=1
    )
)
def test_decimal_text_becomes_the_nearest_float(save, read, texts):
    expected = [[float(text)] for text in texts]
    column = "\n".join(["y", *texts])
    for content in (column, column.replace(".", ","), column.replace("-", "−")):
        assert read(save(content))[1] == expected


@given(
    rows=st.lists(
        st.tuples(
            st.floats(-1e100, 1e100),
            st.text('ab ,;"\n\té', max_size=6).map("<{}>".format),
            st.sampled_from(["", "blank", "trailing"]),
        ),
        min_size=1,
        max_size=60,
    ),
    delimiter=st.sampled_from(",;\t"),
    end=st.sampled_from(["\n", "\r\n"]),
)
def test_what_python_writes_is_read_back(save, read, small_chunks, rows, delimiter, end):
    writer = csv.writer(text := io.StringIO(), delimiter=delimiter, lineterminator=end)
    writer.writerow(["x", "kind"])
    for value, label, quirk in rows:
        writer.writerow([f"{value:.17e}", label] + [""] * (quirk == "trailing"))
        writer.writerows([["  "]] * (quirk == "blank"))
    _, values, labels = read(save(text.getvalue()), label="kind", similar_labels="keep")
    assert np.ravel(values).tolist() == [row[0] for row in rows]
    assert labels == [row[1] for row in rows]


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([*b'12.,;"\n\r a-\0\xff', *b",\n1" * 3]), max_size=40).map(bytes),
    st.sampled_from([b"", b"a,b\n", b"a,b\n1,2\n3,4\n"]),
    st.fixed_dictionaries(
        {}, optional=dict.fromkeys(["skip_rows", "header_rows", "last_row"], st.integers(0, 4))
    ),
)
def test_any_bytes_are_read_or_refused(save, read, tail, top, options):
    with suppress(InputError):
        columns, rows, _ = read(save(top + tail), **options)
        assert len(rows[0]) == len(columns)
