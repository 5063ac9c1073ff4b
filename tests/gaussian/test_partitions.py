import operator

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppl_estimation import GaussianStats, InputError
from ppl_estimation.gaussian.partitions import is_partitioned, merge_in_tree, reduce_partitions

ROWS = np.random.default_rng(0).normal(1e6, 1, (40, 3))
WEIGHTS = np.r_[np.zeros(15), np.arange(1.0, 26)]
FRAME = pd.DataFrame(ROWS, columns=["a", "b", "c"])


def assert_describes(stats, rows, weights=None):
    assert stats.n == (len(rows) if weights is None else weights.sum())
    np.testing.assert_allclose(stats.mean, np.average(rows, axis=0, weights=weights), rtol=1e-14)
    expected = np.cov(rows.T, aweights=weights, ddof=0)
    np.testing.assert_allclose(stats.cov().squeeze(), expected, atol=1e-9)


@given(st.integers(1, 70))
def test_the_tree_keeps_order_at_logarithmic_depth(count):
    assert merge_in_tree(lambda i: [i], operator.add, range(count)) == list(range(count))
    assert merge_in_tree(lambda _: 0, lambda a, b: max(a, b) + 1, range(count)) == np.ceil(
        np.log2(count)
    )


@pytest.mark.parametrize(
    "x",
    [
        da.from_array(ROWS, chunks=((7, 0, 1, 32), (2, 1))),
        dd.from_pandas(FRAME, npartitions=4),
        dd.from_pandas(FRAME, npartitions=4).to_dask_array(),
    ],
    ids=["array", "frame", "array of unknown length"],
)
@pytest.mark.parametrize(
    "weights",
    [
        None,
        list(WEIGHTS),
        da.from_array(WEIGHTS, chunks=9),
        dd.from_pandas(pd.Series(WEIGHTS), npartitions=3),
        dd.from_pandas(pd.Series(WEIGHTS), npartitions=4),
    ],
    ids=["none", "list", "array", "series", "matching series"],
)
def test_partitions_give_the_statistics_of_the_whole(x, weights):
    assert is_partitioned(x)
    stats = GaussianStats.from_data(x, weights)
    assert_describes(stats, ROWS, None if weights is None else WEIGHTS)
    assert stats.columns == (("a", "b", "c") if hasattr(x, "columns") else None)


def test_a_filtered_and_shuffled_frame_keeps_each_row_with_its_weight():
    frame = FRAME.assign(w=WEIGHTS)
    lazy = dd.from_pandas(frame, npartitions=8).query("w > 3").shuffle("w")
    kept = frame.query("w > 3")
    assert_describes(GaussianStats.from_data(lazy.a, lazy.w), kept.a.to_numpy(), kept.w.to_numpy())


def test_partitions_reach_the_function_in_order():
    x, labels = da.arange(10, chunks=3), np.array(list("abcdefghij"))
    pairs = reduce_partitions(lambda *part: list(zip(*part, strict=True)), operator.add, x, labels)
    assert pairs == list(enumerate("abcdefghij"))
    assert not is_partitioned(FRAME)


def test_bad_input_is_named():
    x, lazy = da.from_array(ROWS, chunks=10), dd.from_pandas(FRAME, npartitions=4)
    holed = FRAME.copy()
    holed.loc[25, "b"] = np.nan
    for arguments, message in [
        ((x[:0],), "no rows"),
        ((x, np.ones(39)), "40 rows"),
        ((lazy, lazy.a[lazy.b > 1e6]), "differ in length"),
        ((x, np.zeros(40)), "all zero"),
        ((x, -WEIGHTS), "negative"),
        ((lazy.assign(t="text"),), "'t' .* not numeric"),
        ((dd.from_pandas(holed, npartitions=4),), "partition 2, column 'b' has 1 missing"),
    ]:
        with pytest.raises(InputError, match=message):
            GaussianStats.from_data(*arguments)


@pytest.fixture(scope="module")
def parquet(tmp_path_factory):
    """A wide table in many files, whose partitions Dask fuses when few columns are read."""
    wide = FRAME.assign(w=WEIGHTS, **dict.fromkeys("defghijk", 0.5))
    folder = tmp_path_factory.mktemp("parquet")
    dd.from_pandas(wide, npartitions=8).to_parquet(folder, write_index=False)
    table = dd.read_parquet(folder)
    assert table["a"].optimize().npartitions < table.npartitions
    return table


def test_fused_partitions_keep_each_row_with_its_weight(parquet):
    assert_describes(GaussianStats.from_data(parquet["a"]), ROWS[:, 0])
    for weights in (WEIGHTS, parquet["w"], da.from_array(WEIGHTS, chunks=(3, 0, 30, 7))):
        stats = GaussianStats.from_data(parquet[["a", "b"]], weights)
        assert_describes(stats, ROWS[:, :2], WEIGHTS)
    assert_describes(GaussianStats.from_data(da.from_array(ROWS, 9), parquet["w"]), ROWS, WEIGHTS)


@given(*[st.lists(st.integers(0, 6), max_size=4)] * 2)
def test_any_two_divisions_of_the_rows_are_matched(cuts, other_cuts):
    x, labels = (
        da.from_array(np.arange(6), chunks=(tuple(np.diff([0, *sorted(each), 6])),))
        for each in (cuts, other_cuts)
    )
    pairs = reduce_partitions(lambda *part: list(zip(*part, strict=True)), operator.add, x, labels)
    assert pairs == list(enumerate(range(6)))
