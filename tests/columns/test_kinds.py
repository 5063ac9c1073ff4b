"""The rule for what a column is, cell by cell, against values worked out by hand."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from ppl_estimation import InputError
from ppl_estimation.io.tables.options import ReadOptions
from ppl_estimation.io.tables.table import open_table

NAN = np.nan
JAN_5, FEB_1, FEB_13 = (
    (dt.date(2024, *day) - dt.date(1970, 1, 1)).days for day in [(1, 5), (2, 1), (2, 13)]
)


@pytest.fixture(params=["csv", "frame"])
def source(request, as_csv):
    """Put cells, parted by bars, in a column v beside one of numbers."""

    def make(cells):
        cells = cells.split("|") if isinstance(cells, str) else cells
        table = pd.DataFrame({"y": np.arange(len(cells)) + 0.5, "v": cells})
        return as_csv(table) if request.param == "csv" else table

    return make


def numbers(source, **options):
    with open_table(source, ReadOptions.of(**options)) as table:
        selection = table.select(["v"])
        return np.concatenate([b.values[:, 0] for b in selection.batches()]), selection.notes


def type_of(source, name="v", **options):
    with open_table(source, ReadOptions.of(**options)) as table:
        return table.types([name])[name]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("12.5%|7 %|-0.5%|NA|0", [12.5, 7, -0.5, NAN, 0]),
        ("12,5 %|7\u00a0%|1,250 %", [12.5, 7, 1.25]),
        ("$2,454.00|$12|-$3.50|$-4|($1,000.25)|$(2)|7", [2454, 12, -3.5, -4, -1000.25, -2, 7]),
        ("$2,454|$950", [2454, 950]),
        ("1.234,50 €|12,00 €|2.000 €", [1234.5, 12, 2000]),
        ("R$ 1.200.000|R$ 450.000", [1_200_000, 450_000]),
        ("CHF 1'234.50|CHF 20", [1234.5, 20]),
        ("₹1,23,456|₹999", [123_456, 999]),
        ("10 USD|2.5 USD", [10, 2.5]),
        ("1,234.50|(20.00)|3", [1234.5, -20, 3]),
        ("1,234,567|1,200|5", [1_234_567, 1200, 5]),
        ("1 234,5|20,25", [1234.5, 20.25]),
        ("5 kg|7.5kg|1e2 kg", [5, 7.5, 100]),
        ("21.5°C|−3 °C", [21.5, -3]),
        ("3 µg/L|4 μg/L", [3, 4]),
        ("80 m²|95 m2", [80, 95]),
        ("$5/mo|$7/mo", [5, 7]),
        ("900 sq ft|1,200.5 sq ft", [900, 1200.5]),
        ([f"{n}pts" for n in range(13)], range(13)),
        ("02/2024|2/2024", [FEB_1, FEB_1]),
        ("1 year|2 years|10 Years", [1, 2, 10]),
        ("2024-01-05|2024-02-01 12:00:00|NA", [JAN_5, FEB_1 + 0.5, NAN]),
        ("2024-01-05T06:00:00+06:00|2024/2/1|2024-02", [JAN_5, FEB_1, FEB_1]),
        ("05/01/2024|13/02/2024", [JAN_5, FEB_13]),
        ("1/5/2024 6:00 PM|2/13/2024 0:00", [JAN_5 + 0.75, FEB_13]),
        ("05.01.2024|13.02.2024", [JAN_5, FEB_13]),
        ("1/5/24|2/13/24", [JAN_5, FEB_13]),
        ("5 Jan 2024|February 1, 2024|13-Feb-24", [JAN_5, FEB_1, FEB_13]),
        ("2024-Jan-05|2024 Feb 1|2024-Feb", [JAN_5, FEB_1, FEB_1]),
        ([20240105, 20240201, None, 20240213], [JAN_5, FEB_1, NAN, FEB_13]),
        ("01:30:00|1:15 pm|12:30 AM|1 days 02:00:00", [1.5, 13.25, 0.5, 26]),
    ],
)
def test_a_number_in_disguise_is_read_with_a_note(source, cells, expected):
    values, notes = numbers(source(cells))
    assert_allclose(values, expected, rtol=1e-15)
    assert any(note.startswith("Column 'v'") for note in notes)


@pytest.mark.parametrize(
    ("cells", "cell", "options", "expected"),
    [
        ("<4.0|4.5|>9|5", "<4.0", {"censored": "limit"}, [4, 4.5, 9, 5]),
        ("5|< 4|≤2|65+", "< 4", {"censored": "half"}, [5, 2, 1, 65]),
        ("<1 mg|<1 mg|<1 mg|2 mg", "<1 mg", {"censored": "missing"}, [NAN, NAN, NAN, 2]),
        ("1.5|oops|2.5|NA", "oops", {"missing": "oops"}, [1.5, NAN, 2.5, NAN]),
        ("1|2|?|4", "?", {"missing": "?"}, [1, 2, NAN, 4]),
        ("n.d.|n.d.|n.d.|1.5|2.5", "n.d.", {"missing": "n.d."}, [NAN, NAN, NAN, 1.5, 2.5]),
        ("$5|$-|$7", "$-", {"missing": "$-"}, [5, NAN, 7]),
        ("5%|0.5|7%", "0.5", {"numeric": "v"}, [5, 0.5, 7]),
        ("5|6|7 kg", "7 kg", {"numeric": "v"}, [5, 6, 7]),
        ("-1|(2)|3", "(2)", {"numeric": "v"}, [-1, -2, 3]),
        ("007|012|340", "007", {"numeric": "v"}, [7, 12, 340]),
        ("1:30|2:45", "1:30", {"numeric": "v"}, [1.5, 2.75]),
        ("€1.200|€950", "1.200", {"decimal": "."}, [1.2, 950]),
        ("€1,200|€950", "1,200", {"thousands": ","}, [1200, 950]),
        ("05/01/2024|01/02/2024", "05/01/2024", {"date_order": "dmy"}, [JAN_5, FEB_1]),
        ("24-01-05|24-02-01", "24-01-05", {"date_order": "ymd"}, [JAN_5, FEB_1]),
        ("2024-01-05|soon|2024-02-01", "soon", {"missing": "soon"}, [JAN_5, NAN, FEB_1]),
    ],
)
def test_a_doubt_names_the_column_a_cell_and_what_settles_it(
    source, cells, cell, options, expected
):
    with pytest.raises(InputError) as error:
        numbers(source(cells))
    flag = "--" + next(iter(options)).replace("_", "-")
    assert all(part in str(error.value) for part in ("column 'v'", repr(cell), flag))
    assert_allclose(numbers(source(cells), **options)[0], expected)
    assert type_of(source(cells), categorical="v").kind == "category"


def test_one_column_may_have_a_decimal_mark_of_its_own(as_csv):
    path = as_csv({"y": [0.5, 1.5, 2.5], "z": 0.5, "v": ["1,5", "2,25", "3"]})
    with pytest.raises(InputError, match=r"'1,5'.*--numeric"):
        numbers(path)
    assert numbers(path, numeric="v")[0].tolist() == [1.5, 2.25, 3]


@pytest.mark.parametrize("cells", ["5 kg|6 kg|300 g", "$5|$6|€4", "$500|$900|$1.2k"])
def test_mixed_units_are_never_added_up(source, cells):
    for options in ({}, {"numeric": "v"}):
        with pytest.raises(InputError, match=r"row [34].*'v'.* the column's unit"):
            numbers(source(cells), **options)


@pytest.mark.parametrize("cells", ["2024-01-05|2024-13-01", "2024-01-05|2023-02-29"])
def test_a_day_that_is_not_in_the_calendar_is_refused(source, cells):
    with pytest.raises(InputError, match="is not a date"):
        numbers(source(cells))


@pytest.mark.parametrize(
    "cells",
    [
        "007|012|340",
        "1st|2nd|3rd",
        "1A|2A|3A",
        "3G|4G|5G",
        "Q1|Q2|Q3",
        "20s|30s|40s",
        "<18|18-25|26-64|65+",
        "<=50K|>50K",
        "(1)|(2)|(3)",
        "1 low|2 medium|3 high",
        "1.2.10|1.3.11|2.0.12",
        "2018-19|2019-20",
        "2009-10|2010-11|2011-12|2012-13",
        "May|June|July",
        "0|1|2|3+",
        "2|4|more",
        "6 months|1 year|2 years",
    ],
)
def test_labels_with_digits_are_categories(source, cells):
    assert type_of(source(cells.split("|") * 10)).kind == "category"


@pytest.mark.parametrize(
    "form", ["{} ± 2", "~{}", "{}/100", "<{}", "{}h 30m", "Apr-{}", "{}-Apr", "20{}Q1"]
)
def test_many_numbers_in_an_unknown_form_are_never_levels_unasked(source, form):
    table = source([form.format(n) for n in range(10, 30)] * 3)
    with pytest.raises(InputError, match=r"column 'v'.*10.*--categorical"):
        numbers(table)
    with open_table(table) as opened:
        selection = opened.select()
    assert selection.columns == ("y",)
    assert "--categorical" in selection.notes[-1]


@pytest.mark.parametrize(
    "form", ["{0}-{0}4", "({0}, {0}4]", "S{0}", "1.{0}.0", "555-01{0}", "19{0}F1"]
)
def test_many_ranges_or_codes_are_categories(source, form):
    assert type_of(source([form.format(n) for n in range(10, 30)] * 3)).kind == "category"


def test_a_type_of_text_makes_categories_where_numbers_could_have_been_stored(as_csv, tmp_path):
    table = pd.DataFrame({"y": np.arange(9.5), "v": list("1231231231")})
    table.to_parquet(tmp_path / "t.parquet")
    table.to_excel(tmp_path / "t.xlsx", index=False)
    for source in table, table.astype({"v": object}), tmp_path / "t.parquet", tmp_path / "t.xlsx":
        assert type_of(source).kind == "category"
        assert type_of(source, numeric="v").kind == "number"
    (declared := table.astype({"v": int}).astype({"v": "category"})).to_parquet(tmp_path / "c.pq")
    assert type_of(declared).kind == type_of(tmp_path / "c.pq").kind == "category"
    table.astype(str).to_excel(tmp_path / "text.xlsx", index=False)
    for source in as_csv(table), tmp_path / "text.xlsx", table.astype({"v": int}).astype(object):
        assert type_of(source).kind == "number"


@pytest.mark.parametrize(
    ("late", "flag"), [("007", "--categorical"), ("5%", "--numeric"), ("<4", "--censored")]
)
def test_a_cell_below_those_that_were_judged_is_held_to_the_rule(as_csv, late, flag):
    with pytest.raises(InputError, match=f"row 1502 .*'{late}'.*{flag}"):
        numbers(as_csv({"v": ["340", "512", "198"] * 500 + [late]}))


@pytest.mark.parametrize(
    ("name", "values", "is_used"),
    [
        ("v", range(1, 41), False),
        ("v", range(5001, 5041), False),
        ("v", np.arange(40) * 7 % 40, False),
        ("v", np.delete(np.arange(50), np.arange(0, 50, 5)), False),
        ("Unnamed: 0", np.arange(40) * 37 % 101, False),
        ("customerID", np.arange(40) * 37 % 101, False),
        ("subject_id", np.arange(40) // 4, False),
        ("v", [f"P{i}" for i in range(40)], False),
        ("v", np.arange(40) * 37 % 101, True),
        ("paid", np.arange(40) * 37 % 101, True),
        ("v", range(1981, 2021), True),
        ("week", range(40), True),
        ("x", range(40), True),
        ("X", range(40), False),
        ("v", [3, 4, 5, 7, 8, 11], True),
        ("v", np.arange(40.0), False),
        ("v", np.arange(40) * 7 % 40 + 101, False),
        ("ID", [*np.arange(39) * 37 % 101, None], False),
        ("userid", np.arange(40) * 37 % 101, False),
        ("Order No", np.arange(40) * 37 % 101, False),
        ("invoice", np.arange(40) * 37 % 101, True),
        ("Subject", np.arange(40) // 2 * 3, False),
        ("student", np.arange(40) % 2, True),
        ("height", range(58, 73), True),
    ],
)
def test_row_numbers_and_ids_are_told_from_measurements(as_csv, name, values, is_used):
    table = pd.DataFrame({name: list(values), "y": 0.5})
    for source in table, as_csv(table):
        assert (type_of(source, name).why_unused is None) == is_used


def test_large_numbers_are_dates_only_if_all_of_them_could_be(source):
    assert type_of(source([20240105, 20240201, 20241313])).kind == "number"
    assert type_of(source([20240105, 20240201, 20240213]), numeric="v").kind == "number"


def test_a_declared_column_must_exist_and_have_one_kind():
    table = pd.DataFrame({"a,b": [1, 2], "a": [1, 2], "b": [1, 2]})
    assert [type_of(table, name, categorical="a,b").kind for name in table] == [
        "category",
        "number",
        "number",
    ]
    assert [type_of(table, name, categorical="A, b").kind for name in table] == [
        "number",
        "category",
        "category",
    ]
    with pytest.raises(InputError, match="no column 'c'"):
        type_of(table, "a", numeric="c")
    with pytest.raises(InputError, match="both --categorical and --numeric"):
        type_of(table, "a", numeric="a", categorical="a")


@given(
    cents=st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=8),
    form=st.sampled_from(["${}", "{} €", "EUR {}", "{}%", "{} kg"]),
    negative=st.sampled_from(["-{}", "({})"]),
    marks=st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_any_spelling_of_amounts_gives_them_back(cents, form, negative, marks):
    def spelt(amount):
        text = form.format(f"{abs(amount) / 100:,.2f}".translate(str.maketrans(",.", marks)))
        return negative.format(text) if amount < 0 else text

    values, _ = numbers(pd.DataFrame({"v": list(map(spelt, cents))}))
    assert values.tolist() == [amount / 100 for amount in cents]


@given(st.lists(st.text("019.,-+()<%$€ ek/:T", max_size=7), min_size=1, max_size=5), st.booleans())
def test_any_cells_are_read_or_refused(cells, is_declared):
    try:
        values, _ = numbers(pd.DataFrame({"v": cells}), numeric="v" if is_declared else None)
    except InputError as error:
        assert "'v'" in str(error)  # noqa: PT017
    else:
        assert np.isnan(values).tolist() == [not cell.strip() for cell in cells]
