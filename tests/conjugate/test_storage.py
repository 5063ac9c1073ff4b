import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ppl_estimation as pe
from ppl_estimation.conjugate.storage import dumps
from tests.conjugate.families import FAMILIES, GAUSSIAN, NOISE

VERSION_1 = Path(__file__).parent / "version_1"
"""Files that users have. Never regenerate them: every later release must open them."""

NAMES = ['<b>"a"', "größe", "=1+1", "y"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "posterior.json"


def named_rows(family):
    rows = np.arange(8 * family.width).reshape(8, -1) ** 3 % 17 / 4
    if family not in GAUSSIAN.values():
        rows = family.rows(8)
    return family.data(pd.DataFrame(rows, columns=NAMES[: family.width]))


@pytest.mark.parametrize("start", ["prior", "flat"])
@pytest.mark.parametrize("rows", [0, 1, 12])
def test_what_is_loaded_equals_what_was_saved_and_updates_alike(family, start, rows, path):
    saved = getattr(family, start)
    if rows:
        saved = saved.update(family.data(family.rows(rows)))
    saved.save(path)
    assert pe.load(str(path)) == saved
    assert pe.load(path).update(named_rows(family)) == saved.update(named_rows(family))
    json.loads(path.read_text(), parse_constant=pytest.fail)


def test_fractional_weights_and_flat_columns_survive(path):
    half = pe.GaussianStats.from_data([1.0], weights=[0.5])
    prior = pe.NormalMean(0, 1, 1)
    waiting = pe.MvNormalMean.noninformative(NOISE).update([1, np.nan, 2])
    for saved in (prior.update(half), prior.update(half).update(half), waiting):
        saved.save(path)
        assert pe.load(path) == saved


def test_groups(path):
    groups = dict(
        zip([*NAMES, "", "p", "rate"], (each.prior for each in FAMILIES.values()), strict=True)
    )
    path.write_text(dumps(groups))
    assert pe.load(path) == groups


@pytest.mark.parametrize("name", GAUSSIAN)
def test_version_1_files_still_open(name):
    family = FAMILIES[name]
    groups = pe.load(VERSION_1 / f"{name}-groups.json")
    assert not groups["waiting"].is_proper
    for loaded, prior in (
        (pe.load(VERSION_1 / f"{name}.json"), family.prior),
        (groups["noninformative"], family.flat),
        (groups["waiting"].update(named_rows(family)), family.flat),
    ):
        expected = prior.update(named_rows(family))
        at = expected.sample(4, seed=0)
        assert loaded.log_density(at) == pytest.approx(expected.log_density(at))
        assert loaded.log_evidence == pytest.approx(expected.log_evidence)
        assert (loaded.n, loaded.columns) == (8, expected.columns)


@pytest.mark.parametrize("failure", [OSError(28, "full"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_earlier_file_whole(path, monkeypatch, failure):
    earlier = pe.NormalMean(0, 1, 1)
    earlier.save(path)

    def fail(descriptor):
        raise failure

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(pe.InputError if isinstance(failure, OSError) else KeyboardInterrupt):
        earlier.update([1.0]).save(path)
    assert pe.load(path) == earlier
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"version": 1', '"version": 2', "newer than this release"),
        ('"version": 1', '"version": 0', "no format version 0"),
        ("ppl-estimation-posterior", "other", "not a saved posterior"),
        ("NormalInverseGamma", "Beta", "no family 'Beta'"),
        ('"kappa"', '"lambda"', "lacks 'kappa'"),
        ('"beta": ', '"beta": -', "beta must not be negative"),
        ('"alpha": ', '"alpha": -', "improper"),
        ('"n": 8', '"n": NaN', "n must be finite"),
        ('"columns": [', '"columns": ["extra", ', "columns must be 1 strings"),
        ("}", "", "damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(path, old, new, words):
    path.write_text((VERSION_1 / "NormalInverseGamma.json").read_text().replace(old, new))
    with pytest.raises(pe.InputError, match=words) as refusal:
        pe.load(path)
    assert path.name in str(refusal.value)


def test_a_missing_file_and_a_folder_are_refused(path):
    for target in (path, path.parent):
        with pytest.raises(pe.InputError, match="cannot read"):
            pe.load(target)


def loads_or_is_refused(path):
    """What does load must be sound enough to save, and to use if it claims to be proper."""
    try:
        loaded = pe.load(path)
    except pe.InputError:
        return
    path.write_text(dumps(loaded))
    assert pe.load(path) == loaded
    for posterior in loaded.values() if isinstance(loaded, dict) else [loaded]:
        assert type(posterior).__name__ in repr(posterior)
        if posterior.is_proper:
            assert np.isfinite(next(iter(posterior.mode().values()))).all()


FILES = st.sampled_from(sorted(VERSION_1.glob("*.json")))
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=5,
)


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@settings(max_examples=400)
@given(source=FILES, value=JSON, remove=st.booleans(), data=st.data())
@pytest.mark.slow
def test_any_value_in_any_place(path, source, value, remove, data):
    document = json.loads(source.read_text())
    node, key = data.draw(st.sampled_from(list(places(document))))
    node[key] = value
    if remove:
        del node[key]
    path.write_text(json.dumps(document))
    loads_or_is_refused(path)


@settings(max_examples=100)
@given(source=FILES, start=st.integers(0, 900), length=st.integers(0, 900), patch=st.binary())
def test_any_bytes_in_any_place(path, source, start, length, patch):
    content = source.read_bytes()
    path.write_bytes(content[:start] + patch + content[start + length :])
    loads_or_is_refused(path)
