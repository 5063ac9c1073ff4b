import _thread
import signal
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ppl_estimation import InputError
from ppl_estimation.io.tables import scan
from ppl_estimation.io.tables.options import ReadOptions
from ppl_estimation.io.tables.summary import summarise
from ppl_estimation.io.tables.table import open_table


def summary_of(source, label=None, seed=0, options=None, **arguments):
    with open_table(source, options) as table:
        return summarise(table.select(label=label), seed=seed, **arguments)


def assert_describes(summary, rows):
    centred = rows - rows.mean(axis=0)
    assert summary.n == len(rows)
    np.testing.assert_allclose(summary.mean, rows.mean(axis=0), rtol=1e-12)
    np.testing.assert_allclose(summary.scatter, centred.T @ centred, rtol=1e-8, atol=1e-8)


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    values = random.normal(1e6, 1, (900, 3))
    values[random.random(values.shape) < 0.2] = np.nan
    kinds = random.choice(["b", "a", "c", None], 900, p=[0.6, 0.3, 0.02, 0.08])
    return pd.DataFrame(values, columns=["x", "y", "z"]).assign(kind=kinds)


@pytest.fixture(params=[[], [1, 1, 300, 310, 700]], ids=["one file", "six files"])
def files(request, frame, tmp_path, small_chunks):
    cuts = [0, *request.param, len(frame)]
    for i in range(len(cuts) - 1):
        frame[cuts[i] : cuts[i + 1]].to_parquet(tmp_path / f"{i}.parquet", index=False)
    return tmp_path / "*.parquet"


def test_groups_match_the_whole_table(frame, files):
    summary = summary_of(files, "kind", sample_rows=50)
    assert [group.label for group in summary.groups] == ["a", "b", "c"]
    assert (summary.rows, summary.unlabelled) == (900, frame.kind.isna().sum())
    for group in summary.groups:
        rows = frame[frame.kind == group.label].drop(columns="kind")
        assert (group.rows, group.every_pattern) == (len(rows), True)
        assert group.stats.n == len(rows.dropna(how="all"))
        for pattern, part in group.stats.parts.items():
            having = (rows.notna() == np.isin(range(3), pattern)).all(axis=1)
            assert_describes(part, rows[having].to_numpy()[:, pattern])
        np.testing.assert_array_equal(group.sample, rows.loc[group.sample_index])
        assert len(group.sample) == min(50, len(rows))
        assert (np.diff(group.sample_index) > 0).all()
        complete = rows.dropna().to_numpy()
        for prefix in group.prefixes:
            assert_describes(prefix, complete[: prefix.n])
            assert prefix.columns == ("x", "y", "z")
        sizes = np.array([prefix.n for prefix in group.prefixes])
        assert (sizes[0], sizes[-1]) == (1, len(complete))
        assert ((sizes[:-1] < sizes[1:]) & (sizes[1:] < 4 * sizes[:-1])).all()


def test_prefixes_of_one_file_double(small_chunks):
    (group,) = summary_of(np.arange(300.0) / 2).groups
    assert group.label is None
    assert [prefix.n for prefix in group.prefixes] == [1, 2, 4, 8, 16, 32, 64, 128, 256, 300]


def test_the_sample_is_uniform_over_files_and_chunks(files):
    with open_table(files) as table:
        selection = table.select(["x"])
        samples = [summarise(selection, seed=seed, sample_rows=180).groups[0] for seed in range(10)]
    counts = np.bincount(np.concatenate([group.sample_index for group in samples]) // 90)
    assert stats.chisquare(counts).pvalue > 0.001
    assert len({tuple(group.sample_index) for group in samples}) == 10


def test_the_sample_follows_the_seed_and_not_the_format(frame, tmp_path, small_chunks):
    frame.to_csv(tmp_path / "t.csv", index=False)
    one, other = (summary_of(s, "kind", sample_rows=20) for s in (frame, tmp_path / "t.csv"))
    for left, right in zip(one.groups, other.groups, strict=True):
        np.testing.assert_array_equal(left.sample, right.sample)


def test_groups_share_a_budget_for_samples(frame, files, monkeypatch):
    monkeypatch.setattr(scan, "_SAMPLE_CELLS", 200 * 5)
    few = (frame.kind == "c").sum()
    groups = summary_of(files, "kind").groups
    assert [len(group.sample) for group in groups] == [(200 - few) // 2] * 2 + [few]
    monkeypatch.setattr(scan, "_SAMPLE_CELLS", 10**6)
    asked = summary_of(files, "kind", sample_rows=(200 - few) // 2).groups
    np.testing.assert_array_equal(groups[1].sample_index, asked[1].sample_index)


def test_too_many_patterns_leave_the_complete_rows(frame, files, monkeypatch):
    monkeypatch.setattr(scan, "_PATTERN_CELLS", 5000)
    for group in summary_of(files, "kind").groups:
        assert not group.every_pattern
        (only,) = group.stats.parts.values()
        assert_describes(only, frame[frame.kind == group.label].dropna().iloc[:, :3].to_numpy())


def test_memory_is_bounded_when_every_row_has_its_own_pattern():
    random = np.random.default_rng(1)
    rows = np.where(random.random((3000, 300)) < 0.05, np.nan, random.normal(size=(3000, 300)))
    selection = open_table(rows).select([f"x{i + 1}" for i in range(300)])
    tracemalloc.start()
    (group,) = summarise(selection, seed=0).groups
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not group.every_pattern
    assert peak < 150e6  # Every pattern would take 2 GB.


def test_an_id_column_is_refused_before_the_file_is_read(save):
    path = save("id,x\n" + "".join(f"r{i},1.5\n" for i in range(600_000)) + "r,unread\n")
    with pytest.raises(InputError, match=r"'id' has .* limit is 1000 groups"):
        summary_of(path, "id")


def test_limits_on_groups_hold_across_files_and_tighten_with_width(save):
    paths = [save("g,x\na,1\nb,2\n", "1.csv"), save("g,x\nb,1\nc,2\n", "2.csv")]
    assert len(summary_of(paths, "g", max_groups=3).groups) == 3
    with pytest.raises(InputError, match="limit is 2"):
        summary_of(paths, "g", max_groups=2)
    with pytest.raises(InputError, match="limit with 1000 columns is 16"):
        summary_of(pd.DataFrame(np.ones((17, 1000))).assign(g=range(17)), "g")


def test_similar_labels_are_caught_across_files(save):
    paths = [save("g,x\nMale,1\n", "1.csv"), save("g,x\nmale,2\n", "2.csv")]
    with pytest.raises(InputError, match="'Male' and 'male'"):
        summary_of(paths, "g")
    (group,) = summary_of(paths, "g", options=ReadOptions(similar_labels="merge")).groups
    assert (group.label, group.rows) == ("Male", 2)


def test_nothing_to_summarise(save):
    with pytest.raises(InputError, match="'g' has no labels"):
        summary_of(save("g,x\n,1\n"), "g")
    with pytest.raises(InputError, match="no rows"):
        summarise(open_table([save("x\n", "1.csv"), save("x\n", "2.csv")]).select(["x"]), seed=0)


@pytest.fixture
def ctrl_c():
    """Heed Ctrl-C, which a process that was started in the background ignores."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


def test_progress_is_told_and_ctrl_c_stops_the_scan(save, small_chunks, monkeypatch, ctrl_c):
    monkeypatch.setattr("ppl_estimation.progress._FIRST_WAIT", 0)
    said = []

    def interrupt(message):
        said.append(message)
        _thread.interrupt_main()

    monkeypatch.setattr("ppl_estimation.progress.logger.info", interrupt)
    with pytest.raises(KeyboardInterrupt):
        summary_of(save("x\n" + "1.5\n" * 5000))
    assert said == ["Reading: 63 rows"]
