"""However right draws are stored, they are matched with the right entries of the model."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import ppl_estimation as pe
from ppl_estimation.targets.variables import Axis, Variables
from ppl_estimation.verdict.alignment import aligned
from ppl_estimation.verdict.exact.marginals import Marginals

pytestmark = [
    pytest.mark.both_stacks,
    pytest.mark.filterwarnings("ignore::ppl_estimation.EstimationWarning"),
]

MEANS = 5.0 * np.arange(9).reshape(3, 3)
"""Square, so that a transposed matrix has the right shape, and far apart."""
THETA = np.random.default_rng(0).normal(MEANS, size=(4, 300, 3, 3))
RUNS, DIMS = ["chain", "draw"], ["site", "dose"]
SITES = [["b", "c", "a"], [2, 0, 1], [3, 1, 2], [1, 2, 3], pd.date_range("2020-01-01", periods=3)]
DOSES = [["low", "mid", "high"], [10, 0, 5], [0.5, 2.0, 1.5]]
STAN = "# stan_version_major = 2\n# method = sample\n# num_samples = 300\n# num_warmup = 9\n"
STAN += "# save_warmup = false\n# thin = 1\n"


def target(labels):
    axes = [Axis(dim, tuple(each)) for dim, each in zip(DIMS, labels, strict=True)]
    return Marginals({"theta": stats.norm(MEANS)}, Variables({"theta": (3, 3)}, {"theta": axes}))


def table(theta, name):
    """Give each entry a column, under ``name(its two coordinates)``."""
    theta = theta.transpose(*RUNS, ...)
    rows, columns = (theta[dim].to_index() for dim in theta.dims[2:])
    entries = {name(rows[i], columns[j]): theta.values[..., i, j] for i, j in np.ndindex(3, 3)}
    chain, draw = np.indices(theta.shape[:2])
    flat = {"chain": chain, "draw": draw, **entries}
    return pd.DataFrame({key: values.ravel() for key, values in flat.items()})


def as_netcdf(theta, folder):
    as_tree(theta, folder).to_netcdf(folder / "draws.nc", engine="h5netcdf")
    return pe.read_draws(folder)


def as_zarr(theta, folder):
    as_tree(theta, folder).to_zarr(folder / "draws.zarr", consolidated=False)
    return pe.read_draws(folder)


def as_tree(theta, _):
    return xr.DataTree.from_dict({"posterior": xr.Dataset({"theta": theta})})


def as_tidy(theta, folder):
    table(theta, "theta[{},{}]".format).to_csv(folder / "draws.csv", index=False)
    return pe.read_draws(folder)


def as_cmdstan(theta, folder):
    for chain, rows in table(theta, lambda i, j: f"theta.{i + 1}.{j + 1}").groupby("chain"):
        (folder / f"{chain}.csv").write_text(STAN + rows.drop(columns=RUNS).to_csv(index=False))
    return pe.read_draws(folder)


def as_cmdstanpy(theta, folder):
    rows = table(theta, lambda i, j: f"theta[{i + 1},{j + 1}]")
    rows.rename(columns={"chain": "chain__", "draw": "iter__"}).to_csv(folder / "draws.csv")
    return pe.read_draws(folder)


XARRAY = [as_tree, as_netcdf, as_zarr, lambda theta, _: {"theta": theta}]


@st.composite
def storages(draw):
    """Draw a model's labels, right draws that are arranged in some way, and a way to store them."""
    labels = [draw(st.sampled_from(SITES)), draw(st.sampled_from(DOSES))]
    naming = draw(st.sampled_from(["names and labels", "labels", "names", "positions"]))
    dims = DIMS if "names" in naming else ["theta_dim_0", "theta_dim_1"]
    saved = draw(st.sampled_from([THETA, THETA.astype("float32"), THETA.round(3)]))
    theta = xr.DataArray(saved, dims=RUNS + dims)
    writers = XARRAY
    if naming != "names":
        coords = labels if "labels" in naming else [range(3)] * 2
        theta = theta.assign_coords(dict(zip(dims, coords, strict=True)))
        writers = [*XARRAY, *([as_tidy] if "labels" in naming else [as_cmdstan, as_cmdstanpy])]
    if naming == "labels":
        theta = theta.rename(theta_dim_0="first", theta_dim_1="second")
    write = draw(st.sampled_from(writers))
    if naming != "names":
        theta = theta.isel({dim: draw(st.permutations(range(3))) for dim in theta.dims[2:]})
    if write not in (as_cmdstan, as_cmdstanpy):
        theta = theta.transpose(*draw(st.permutations(theta.dims)))
    return labels, theta, write


@settings(max_examples=40)
@given(storages())
def test_no_way_of_storing_right_draws_changes_the_verdict(storage):
    labels, theta, write = storage
    reference = target(labels)
    with tempfile.TemporaryDirectory() as folder:
        draws = write(theta, Path(folder))
    try:
        outcome = pe.validate(draws, reference, resolution=0.5).status
    except pe.InputError as error:
        outcome = str(error)
    # Whole numbers that are both positions and the model's labels may be refused, and no others.
    may_be_refused = list(labels[0]) in ([2, 0, 1], [3, 1, 2])
    assert outcome == "agree" or (may_be_refused and "could be positions" in outcome)


@pytest.mark.parametrize("write", [as_tree, as_tidy])
def test_draws_under_the_wrong_labels_disagree(write, tmp_path):
    coords = {"site": ["a", "b", "c"], "dose": DOSES[0]}
    draws = write(xr.DataArray(THETA, coords, RUNS + DIMS), tmp_path)
    assert pe.validate(draws, target([SITES[0], DOSES[0]])).status == "disagree"


def order(labels, coords, dim="group"):
    values = xr.DataArray([[np.arange(len(coords))]], {dim: coords}, [*RUNS, dim])
    return aligned(values, "theta", [Axis("group", labels)]).values.ravel().tolist()


@pytest.mark.parametrize(
    ("labels", "coords", "dim", "expected"),
    [
        ([2, 0, 1], [0, 1, 2], "theta_dim_0", [0, 1, 2]),
        ([3, 1, 2], [1, 2, 3], "theta_dim_1", [0, 1, 2]),
        ([2, 0, 1], [2, 0, 1], "theta_dim_0", [0, 1, 2]),
        ([3, 1, 2], [1, 2, 3], "group", [2, 0, 1]),
        ([2, 0, 1], [1, 0, 2], "group", [2, 1, 0]),
        (None, [3, 1, 2], "group", [0, 1, 2]),
        ([1, 2, 3], [0, 1, 2], "group", [0, 1, 2]),
        ([20.0, 10.0], [10, 20], "group", [1, 0]),
        (["1.10", "1.1"], ["1.1", "1.10"], "group", [1, 0]),
        (["b", "é"], ["e\u0301".encode(), b"b"], "group", [1, 0]),
    ],
)
def test_labels_and_positions(labels, coords, dim, expected):
    assert order(labels, coords, dim) == expected


@pytest.mark.parametrize(
    ("labels", "coords", "message"),
    [
        ([2, 0, 1], [0, 1, 2], "could be positions"),
        ([2021, 2022], [2020, 2021], "is labelled"),
        (["f", "m"], ["M", "F"], "is labelled"),
        (["f", "m"], ["f", "f"], "is labelled"),
    ],
)
def test_doubtful_labels_are_refused(labels, coords, message):
    with pytest.raises(pe.InputError, match=message):
        order(labels, coords)


def test_labels_with_nothing_in_common_go_by_position_with_a_warning():
    with pytest.warns(pe.EstimationWarning, match="matched by position"):
        assert order(["f", "m"], ["women", "men"]) == [0, 1]


@pytest.mark.parametrize(
    ("header", "labels", "expected"),
    [
        ("t[3],t[1],t[2]", [3, 1, 2], [0, 1, 2]),
        ("t[3],t[1],t[2]", [2, 3, 1], [2, 0, 1]),
        ("t[3],t[1],t[2]", None, [1, 2, 0]),
        ("t[30],t[10],t[20]", None, [0, 1, 2]),
        ("t[1],t[2],t[4]", [4, 2, 1], [2, 1, 0]),
        ("t[1],t[2],t[3]", [2, 0, 1], [0, 1, 2]),
        ("t.1.,t.2.,t.3.", [3, 1, 2], [0, 1, 2]),
    ],
)
def test_whole_numbers_in_the_names_of_columns(tmp_path, header, labels, expected):
    (tmp_path / "draws.csv").write_text(f"chain,draw,{header}\n1,1,0,1,2\n")
    values = pe.read_draws(tmp_path).posterior["t"]
    assert aligned(values, "t", [Axis("group", labels)]).values.ravel().tolist() == expected
