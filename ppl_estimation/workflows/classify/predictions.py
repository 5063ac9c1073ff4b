"""Labels and probabilities for the rows of another table, written as they are read."""

import shutil
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from ...aliases import Array, Columns
from ...columns.reading import Reading
from ...errors import InputError
from ...estimators.base_classifier import BaseClassifier, Inputs, inputs_of
from ...estimators.held_out import as_frame
from ...estimators.inputs import with_reading
from ...files import write_files
from ...io.tables.labels import KnownLevels
from ...io.tables.options import ReadOptions
from ...io.tables.selection import Selection
from ...io.tables.table import Table, open_table
from ...io.tables.writing import csv_content, joined_header, with_own_cells
from ...loading import load_classifier
from ...names import listed, quoted
from ..result import collected_warnings, split_notes

_EXAMPLES = 5
"""The unseen levels that a warning names: enough to show a misspelling or a wrong column."""


@dataclass(frozen=True)
class ClassifiedRows:
    """A CSV file that waits in a scratch folder for the report, and what there is to say of it."""

    source: str
    scratch: Path
    notes: tuple[str, ...]
    by_class: Mapping[Any, int]
    """The rows given each label. Those with no values are under None."""

    @property
    def rows(self) -> int:
        """The number of rows in the file."""
        return sum(self.by_class.values())

    def write(self, path: Path) -> None:
        """Move the file into place."""
        shutil.move(self.scratch, path)


@dataclass(frozen=True)
class PredictResult:
    """What was predicted. Each field is a key of the JSON."""

    classifier: str
    source: str
    rule: str
    covariance: str
    columns: list[str]
    classes: list[Any]
    class_rows: list[float]
    class_predictions: list[int]
    rows_predicted: int
    rows_empty: int
    notes: list[str]
    warnings: list[str]

    status = "done"
    draws = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass
class _Matcher:
    """Reads cells as positions among a classifier's levels. Others are counted, and missing."""

    known: KnownLevels
    unseen: int = 0
    examples: list[str] = field(default_factory=list)

    def __call__(self, cells: Any) -> Array:
        positions, new = self.known.match(cells)
        self.unseen += sum(map(len, new.values()))
        self.examples = list(dict.fromkeys([*self.examples, *new]))[:_EXAMPLES]
        return positions

    @property
    def warning(self) -> str:
        return (
            f"Warning: column {quoted(self.known.column)} has {self.unseen:,} cell(s) with levels "
            f"that were not seen in training, such as {listed(self.examples)}; they count as "
            "missing."
        )


def predict_saved(
    path: Path, new: Sequence[str], reading: ReadOptions, scratch: Path
) -> tuple[PredictResult, ClassifiedRows]:
    """Classify the tables ``new`` by the classifier saved at ``path``."""
    model, provenance = load_classifier(path)
    with collected_warnings() as cautions:
        written = predict(model, Reading.restored(provenance.reading), new, reading, scratch)
    inputs, classes = inputs_of(model), model.classes_.tolist()
    notes, flagged = split_notes(written.notes)
    result = PredictResult(
        classifier=str(path),
        source=written.source,
        rule=getattr(model, "rule", "gibbs"),
        covariance=model.covariance,
        columns=[inputs.columns[at] for at in inputs.used],
        classes=classes,
        class_rows=model.class_counts_.tolist(),
        class_predictions=[written.by_class[label] for label in classes],
        rows_predicted=written.rows,
        rows_empty=written.by_class[None],
        notes=notes,
        warnings=[*flagged, *cautions],
    )
    return result, written


def predict(
    model: BaseClassifier, fit: Reading, new: Any, options: ReadOptions, scratch: Path
) -> ClassifiedRows:
    """Classify a table, whose columns are found by name, into a file in the folder ``scratch``."""
    # The table's reader converts the cells, and the model must not do so again.
    model = with_reading(copy(model), Reading())
    inputs, path = inputs_of(model), scratch / "predictions.csv"
    labels, by_class = np.array([*model.classes_.tolist(), None], dtype=object), Counter[Any]()

    def lines() -> Iterator[Sequence[Any]]:
        numbers = count(1)
        for values, _, cells in with_own_cells(table, selection):
            rows = np.full((len(values), len(inputs.columns)), np.nan)
            rows[:, places] = values
            frame = as_frame(rows, inputs.columns, inputs.levels)
            shares = model.predict_proba(frame)
            chosen = labels[shares.argmax(axis=1)]
            if getattr(model, "draw", None) == "label":
                chosen = model.predict(frame).astype(object)
            # A row with no values has only the classes' frequencies, and gets no label.
            chosen[np.isnan(values).all(axis=1)] = None
            by_class.update(chosen.tolist())
            for label, each, own in zip(chosen, shares.tolist(), cells, strict=True):
                yield next(numbers), label, *each, *own

    with open_table(new, options, fit) as table:
        matching = table.options
        if not (matching.similar_labels or fit.matches_similar):
            matching = replace(matching, similar_labels="keep")
        selection, places, matchers = _select(table, inputs, matching)
        added = ["row", "label", *(f"probability_{name}" for name in labels[:-1])]
        header = [*added, *joined_header(table.columns, added)[: len(table.columns)]]
        write_files({path: csv_content(header, lines())})
    notes = (*selection.notes, *(matcher.warning for matcher in matchers if matcher.unseen))
    return ClassifiedRows(table.name, path, notes, by_class)


def _select(
    table: Table, inputs: Inputs, matching: ReadOptions
) -> tuple[Selection, list[int], list[_Matcher]]:
    """Find the columns in use, and their places in the classifier. Categories may be absent."""
    names: Columns = inputs.columns
    absent = [at for at in inputs.used if at in inputs.levels and not table.has(names[at])]
    # With none of them, the first is asked for, so that the error says what the table has.
    places = [at for at in inputs.used if at not in absent] or absent[:1]
    if not places:
        raise InputError("the classifier has no column that can tell the classes apart")
    levels = [names[at] for at in places if at in inputs.levels]
    selection = table.select([names[at] for at in places], levels=levels, fitted=True)
    matchers = {
        name: _Matcher(KnownLevels(name, inputs.levels[at], matching))
        for name, at in zip(selection.columns, places, strict=True)
        if at in inputs.levels
    }
    notes = selection.notes
    if absent:
        lacking = listed(names[at] for at in absent)
        notes += (f"Warning: {table.name} lacks {lacking}, which count as missing.",)
    return replace(selection, notes=notes, encoders=matchers), places, list(matchers.values())
