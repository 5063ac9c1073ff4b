"""One pass over a table, here or on a cluster, into statistics and a sample for each group."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest

import numpy as np

from ...aliases import Array, Index
from ...conjugate.fingerprints import Fingerprinter
from ...errors import InputError
from ...gaussian.partitions import merge_in_tree
from ...gaussian.patterns import PatternStats
from ...gaussian.stats import GaussianStats
from ...names import quoted
from ...progress import Progress, announce
from ..cluster import connect
from .scan import Scan, merge_scans, scan_file
from .selection import Selection


@dataclass(frozen=True, eq=False)
class GroupSummary:
    """The rows with one label.

    Attributes
    ----------
    label : str or None
        None if the table has no label column.
    rows : int
        All its rows, complete or not.
    stats : PatternStats
    every_pattern : bool
        False if there were too many patterns of missing cells, so ``stats`` has only complete rows.
    sample : array of shape (k, d)
        A uniform sample of its rows in file order, or all of them if they fit.
    sample_index : array of shape (k,)
        The table row of each, from 0.
    prefixes : tuple of GaussianStats
        Of its first 1, 2, 4, ... complete rows, and last of all of them. Past the first file the
        sizes double only roughly. Very wide or many groups keep the last alone.
    """

    label: str | None
    rows: int
    stats: PatternStats
    every_pattern: bool
    sample: Array
    sample_index: Index
    prefixes: tuple[GaussianStats, ...]


@dataclass(frozen=True, eq=False)
class TableSummary:
    """The groups in label order, the rows read, and how many of those had no label."""

    groups: tuple[GroupSummary, ...]
    rows: int
    unlabelled: int
    fingerprints: Fingerprinter | None = None
    doubts: tuple[str, ...] = ()
    """Warnings of labels that were read as missing."""


def summarise(
    selection: Selection,
    *,
    seed: int | None,
    sample_rows: int = 5000,
    max_groups: int = 1000,
    scheduler: str | None = None,
    fingerprinter: Fingerprinter | None = None,
) -> TableSummary:
    """Read a selection once, in bounded memory.

    Files are summarised apart and merged in a tree. With a ``scheduler`` that is done by a Dask
    cluster, which gives the same result, sample included.
    """
    seeds = np.random.SeedSequence(seed).spawn(len(selection.parts))
    files = [
        (replace(selection, parts=(part,)), own_seed, sample_rows, max_groups, fingerprinter)
        for part, own_seed in zip(selection.parts, seeds, strict=True)
    ]
    if scheduler is None:
        counter = Progress("Reading", "rows")
        scan = merge_in_tree(lambda file: scan_file(*file, counter.add), merge_scans, files)
    else:
        with connect(scheduler) as client:
            announce(f"Reading {len(files)} file(s) on {scheduler}")
            submit = partial(client.submit, pure=False)
            root = merge_in_tree(
                lambda file: submit(scan_file, *file), partial(submit, merge_scans), files
            )
            scan = root.result()
    selection.require_rows(scan.rows)
    if not scan.tallies:
        raise InputError(f"column {quoted(selection.label or '')} has no labels")
    return _finished(scan)


def _finished(scan: Scan) -> TableSummary:
    size, columns = scan.sample_size(), scan.selection.columns
    groups = []
    for label, tally in zip_longest(scan.labels.names, scan.tallies):
        complete, sample = tally.complete, tally.sample(size)
        parts = {**PatternStats.of(complete).parts, **(tally.patterns or {})}
        earlier = [prefix for prefix in tally.prefixes or () if prefix.n < complete.n]
        groups.append(
            GroupSummary(
                label=label,
                rows=tally.rows,
                stats=PatternStats(len(columns), parts, columns),
                every_pattern=scan.every_pattern or complete.n == tally.rows,
                sample=sample.rows,
                sample_index=sample.positions,
                prefixes=(*earlier, complete) if complete.n else (),
            )
        )
    groups.sort(key=lambda group: group.label or "")
    unlabelled = scan.rows - sum(group.rows for group in groups)
    return TableSummary(
        tuple(groups), scan.rows, unlabelled, scan.fingerprints, tuple(scan.labels.doubts())
    )
