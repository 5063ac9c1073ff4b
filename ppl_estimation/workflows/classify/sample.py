"""From a table to the columns and the labelled rows that the rules are compared on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...aliases import Array
from ...columns.identifiers import MOST_LEVELS
from ...errors import InputError
from ...estimators.held_out import Labelled
from ...io.tables.choice import FEATURES, Choice, choose
from ...io.tables.labels import Labels, too_few_labels
from ...io.tables.selection import Selection
from ...io.tables.summary import summarise
from ...io.tables.table import Table
from ...names import listed, quoted
from ..result import split_notes
from .effort import affordable_rows, can_fit_once
from .record import Counts

MAX_COLUMNS = 1000
MAX_CLASSES = 1000
"""With more of either, one fit of the many in a comparison takes minutes."""

DEFAULT_ROWS = 20_000
"""On this many rows an error rate has a standard error of at most 0.4 percentage points."""


class TooManyLevels(Exception):
    """Further down than its first values showed, the column ``args[0]`` is IDs or free text."""


class LevelEncoder(Labels):
    """Reads a categorical column as codes, and gives each new level the next."""

    def __call__(self, cells: Any) -> Array:
        codes = self.encode(cells)
        if len(self.names) > MOST_LEVELS:
            raise TooManyLevels(self.column)
        return np.where(codes < 0, np.nan, codes)


@dataclass(frozen=True)
class Features:
    """The columns to classify by, and the encoder of each categorical one, by its position."""

    selection: Selection
    encoders: Mapping[int, LevelEncoder]

    @property
    def levels(self) -> dict[int, Sequence[str]]:
        """The levels that have been read so far."""
        return {at: list(encoder.names) for at, encoder in self.encoders.items()}


def choose_features(
    table: Table, label: str, columns: Sequence[str] | None, too_varied: Sequence[str]
) -> Features:
    """Take the columns that are named, or else all that could say something of a class."""
    label = table.resolve(label)
    names = [name for name in table.columns if name != label]
    if columns is not None:
        names = list(table.resolve_all(columns))
    for name in {*table.resolve_all(table.declared(table.options.categorical))} - {*names, label}:
        raise InputError(f"--categorical names {quoted(name)}, which is not a column to use")
    types = table.types(names)
    faults = dict.fromkeys(too_varied, f"IDs or free text: over {MOST_LEVELS:,} different values")
    if columns is None:
        choice = choose(types, FEATURES, unusable=faults)
        notes = choice.notes
    else:
        choice = Choice([name for name in names if name not in faults], faults, [])
        notes = choice._replace(columns=[]).notes
    if names and not choice.columns:
        reasons = ", ".join(choice.reasons)
        raise InputError(f"{table.name} has no column to classify by; it has {reasons}{table.hint}")

    levels = [name for name in choice.columns if types[name].kind in ("category", "flag")]
    selection = table.select(choice.columns, label=label, levels=levels)
    encoders = {name: LevelEncoder(name, table.options) for name in levels}
    if levels:
        notes.append(f"Read as categories: {listed(levels, len(levels))}.")
    notes += [remark for name in levels for remark in types[name].remarks]
    return Features(
        replace(selection, notes=(*selection.notes, *notes), encoders=encoders),
        {at: encoders[name] for at, name in enumerate(choice.columns) if name in encoders},
    )


class LabelledSample(NamedTuple):
    """Rows in a stratified random order, and counts of the table that they come from."""

    data: Labelled
    class_rows: Counts
    rows: int
    unlabelled: int
    empty: int
    warnings: list[str]
    streams: bool
    """Whether the whole table has few enough patterns of missing cells to be fitted."""

    @property
    def is_whole(self) -> bool:
        """Whether it has every row with a label and a value."""
        return len(self.data.codes) == self.class_rows.sum()


def read_sample(
    features: Features,
    max_rows: int | None,
    rng: np.random.Generator,
) -> LabelledSample:
    """Read the table once, and keep its rows or a sample with each class in proportion."""
    selection = features.selection
    if len(selection.columns) > MAX_COLUMNS:
        raise InputError(
            f"{len(selection.columns)} columns are more than the {MAX_COLUMNS} that classify is "
            "limited to; choose some with --columns"
        )
    size = max_rows or DEFAULT_ROWS
    summary = summarise(
        selection,
        seed=int(rng.integers(2**63)),
        sample_rows=size,
        max_groups=MAX_CLASSES,
    )
    names, parts, counts = [], [], []
    doubts = [doubt for encoder in features.encoders.values() for doubt in encoder.doubts()]
    warnings = split_notes([*summary.doubts, *doubts])[1]
    for group in summary.groups:
        has_values = ~np.isnan(group.sample).all(axis=1)
        if not has_values.any():
            warnings.append(f"class {quoted(group.label or '')} has no values, and was left out")
            continue
        names.append(group.label)
        parts.append(group.sample[has_values])
        # With too many patterns the reader has not counted rows without values, so they stay in.
        counted = group.stats.n if group.every_pattern else group.rows
        counts.append(len(parts[-1]) if len(group.sample) == group.rows else counted)
    class_rows = np.array(counts, dtype=np.intp)
    _require_classes(selection.label or "", class_rows, summary.doubts)

    # The reader's budget of memory may have left the largest classes with fewer rows than asked.
    share = min(size / class_rows.sum(), *(len(p) / n for p, n in zip(parts, counts, strict=True)))
    data = _stratified(parts, np.array(names, object), features, class_rows * share, rng)
    if max_rows is None and (fewer := affordable_rows(data) / len(data.codes)) < 1:
        data = _stratified(parts, data.classes, features, class_rows * share * fewer, rng)
    empty = summary.rows - summary.unlabelled - int(class_rows.sum())
    numeric = set(data.numeric.tolist())
    patterns = sum(
        len({frozenset(numeric.intersection(pattern)) for pattern in group.stats.parts}) - 1
        for group in summary.groups
    )
    are_counted = all(group.every_pattern for group in summary.groups)
    if not are_counted and data.levels:
        # The reader's patterns may be those of the categories, which cost nothing.
        are_counted = not np.isnan(data.rows[:, data.numeric]).any()
    streams = are_counted and can_fit_once(patterns, len(numeric))
    return LabelledSample(
        data, class_rows, summary.rows, summary.unlabelled, empty, warnings, streams
    )


def _stratified(
    parts: list[Array],
    classes: NDArray[Any],
    features: Features,
    sizes: NDArray[np.floating],
    rng: np.random.Generator,
) -> Labelled:
    """Keep about ``sizes`` rows of each class, and at least two, so that each can be scored."""
    kept = [rng.permutation(part)[: max(round(n), 2)] for part, n in zip(parts, sizes, strict=True)]
    codes = np.repeat(np.arange(len(kept)), [len(part) for part in kept])
    columns = features.selection.columns
    return Labelled(np.vstack(kept), codes, classes, columns, features.levels).shuffled(rng)


def _require_classes(label: str, class_rows: Counts, doubts: Sequence[str]) -> None:
    classes, rows = len(class_rows), int(class_rows.sum())
    if classes < 2:
        fact = f"has {classes} class(es) with values, and at least 2 are needed"
        raise too_few_labels(fact, "choose another --label", doubts, label)
    if rows < 2 * classes:
        raise InputError(
            f"column {quoted(label)} has {classes:,} different values in {rows:,} rows, and "
            "classes need two rows each on average; is it an ID or a measurement?"
        )
