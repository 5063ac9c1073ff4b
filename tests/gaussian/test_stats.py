import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppl_estimation import GaussianStats, InputError
from ppl_estimation.gaussian.patterns import PatternStats

ROWS = np.random.default_rng(0).normal(size=(60, 3)) @ [[1, 2, 0], [0, 1, 3], [0, 0, 1]] + 5
FRAME = pd.DataFrame(ROWS, columns=["a", "b", "c"])
HOLED = np.where(np.random.default_rng(1).random(ROWS.shape) < 0.4, np.nan, ROWS)


def assert_describes(stats, rows):
    assert stats.n == len(rows)
    np.testing.assert_allclose(stats.mean, rows.mean(axis=0), rtol=1e-12)
    np.testing.assert_allclose(stats.cov(), np.atleast_2d(np.cov(rows.T, ddof=0)), atol=1e-11)


def test_moments_match_numpy_across_blocks():
    rows = np.random.default_rng(2).normal(3, 1, (50_000, 4))
    stats = GaussianStats.from_data(rows)
    assert_describes(stats, rows)
    np.testing.assert_allclose(stats.cov(ddof=1), np.cov(rows.T), atol=1e-13)
    np.testing.assert_allclose(stats.corr(), np.corrcoef(rows.T), atol=1e-13)


@pytest.mark.parametrize(
    ("name", "mean", "sd"), [("nist_numacc1", 10000002, 1), ("nist_numacc4", 10000000.2, 0.1)]
)
def test_nist_certified_values(public_data, name, mean, sd):
    stats = GaussianStats.from_data(pd.read_csv(public_data / f"{name}.csv"))
    assert stats.mean.item() == pytest.approx(mean, rel=1e-15)
    assert stats.cov(ddof=1).item() ** 0.5 == pytest.approx(sd, rel=1e-8)


@pytest.mark.parametrize(("origin", "unit"), [(1e12, 1), (0, 1e-100), (-1e108, 1e100)])
def test_no_digits_are_lost_to_origin_or_unit(origin, unit):
    values = origin + unit * ROWS[:, 0]
    exact = [Fraction(value) for value in values]
    mean = sum(exact) / len(exact)
    scatter = float(sum((value - mean) ** 2 for value in exact))
    assert GaussianStats.from_data(values).scatter.item() / scatter == pytest.approx(1, rel=1e-13)


@given(st.sets(st.integers(1, 59)), st.randoms())
def test_parts_merge_to_the_whole_in_any_order(cuts, random):
    parts = [GaussianStats.from_data(part) for part in np.split(ROWS, sorted(cuts))]
    random.shuffle(parts)
    assert_describes(sum(parts), ROWS)


@given(st.lists(st.integers(0, 4), min_size=60, max_size=60).filter(any))
def test_a_weight_is_that_many_copies(weights):
    assert_describes(GaussianStats.from_data(ROWS, weights), np.repeat(ROWS, weights, axis=0))


def test_columns_are_matched_by_name():
    first = GaussianStats.from_data(FRAME[:20])
    stats = first + GaussianStats.from_data(FRAME[20:][["c", "a", "b"]])
    assert stats.columns == ("a", "b", "c")
    assert_describes(stats, ROWS)
    with pytest.raises(InputError, match="'z'"):
        first + GaussianStats.from_data(FRAME.rename(columns={"c": "z"}))
    with pytest.raises(InputError, match="2 column"):
        first + GaussianStats.from_data(ROWS[:, :2])


def test_projection():
    stats, matrix = GaussianStats.from_data(ROWS), np.array([[1, 0], [2, 1], [-1, 4]])
    assert_describes(stats.project(matrix), ROWS @ matrix)
    assert_describes(stats.project(matrix[:, 0]), ROWS @ matrix[:, :1])


def test_a_constant_column_has_no_scatter_at_all():
    stats = GaussianStats.from_data(FRAME.assign(b=0.1), np.linspace(0.1, 1, 60))
    assert not (stats + stats).scatter[1].any()
    with pytest.raises(InputError, match="'b' is constant"):
        stats.corr()


def test_statistics_are_values():
    stats = GaussianStats(2, mean := np.array([1.0]), [[2.0]], ["a"])
    mean[0] = 7
    assert_describes(stats, np.array([[0.0], [2.0]]))
    assert repr(pickle.loads(pickle.dumps(stats))) == repr(stats)
    with pytest.raises(ValueError, match="read-only"):
        stats.mean[0] = 7
    with pytest.raises(AttributeError):
        stats.n = 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: GaussianStats.from_data([]), "no rows"),
        (lambda: GaussianStats.from_data([1, np.nan], [1, 0]), "missing"),
        (lambda: GaussianStats.from_data([np.inf]), "infinite"),
        (lambda: GaussianStats.from_data([1e200, -1e200]), "too large"),
        (lambda: GaussianStats.from_data([1, 2], [1, -1]), "weights"),
        (lambda: GaussianStats.from_data([1, 2], [1]), "weights"),
        (lambda: GaussianStats.from_data([1]).cov(ddof=1), "more rows"),
        (lambda: GaussianStats.from_data(ROWS).project([1, 2]), "3 rows"),
        (lambda: GaussianStats(-1, [0], [[1]]), "n must"),
        (lambda: GaussianStats(5, [0, 0], [[1, 2], [2, 1]]), "scatter"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_patterns_merge_by_name_and_keep_every_value():
    first = PatternStats.from_rows(HOLED[:25], columns=("a", "b", "c"))
    stats = first + PatternStats.from_rows(HOLED[25:, [2, 0, 1]], columns=("c", "a", "b"))
    frame = pd.DataFrame(HOLED)
    assert stats.n == len(frame.dropna(how="all")) < len(frame)
    assert_describes(stats.complete, frame.dropna().to_numpy())
    for index in range(3):
        assert_describes(stats.column(index), frame[[index]].dropna().to_numpy())
    for pattern, part in stats.parts.items():
        having = (frame.notna() == np.isin(range(3), pattern)).all(axis=1)
        assert_describes(part, HOLED[having][:, pattern])


def test_an_infinity_beside_missing_cells_is_refused():
    with pytest.raises(InputError, match="column 1 has 1 infinite"):
        PatternStats.from_rows(np.array([[1, 2], [np.nan, np.inf]]))
