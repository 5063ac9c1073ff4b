"""Labels and probabilities for the rows of another table, written as they are read."""

import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...aliases import Array, Columns
from ...errors import InputError
from ...estimators.base_classifier import BaseClassifier, Inputs, inputs_of
from ...estimators.held_out import as_frame
from ...files import write_files
from ...io.tables.labels import Labels
from ...io.tables.options import ReadOptions
from ...io.tables.selection import Selection
from ...io.tables.table import Table
from ...io.tables.writing import csv_content, joined_header, with_own_cells
from ...names import find_levels, listed, quoted

_EXAMPLES = 5


@dataclass
class Predictions:
    """A CSV file that waits in a scratch folder for the report, and what there is to say of it."""

    scratch: Path
    notes: list[str]
    rows: int = 0
    by_class: Counter[Any] = field(default_factory=Counter)
    """The rows given each label. Those with no values are under None."""

    def write(self, path: Path) -> None:
        """Move the file into place."""
        shutil.move(self.scratch, path)


@dataclass
class _Matcher:
    """Reads cells as positions among a classifier's levels. Others are counted, and missing."""

    column: str
    levels: Sequence[str]
    options: ReadOptions
    unseen: int = 0
    examples: list[str] = field(default_factory=list)

    def __call__(self, cells: Any) -> Array:
        register = Labels(self.column, replace(self.options, similar_labels="keep"))
        codes = register.encode(cells)
        found = find_levels(self.levels, register.names)
        if self.options.similar_labels == "merge":
            similar = Labels(self.column, self.options)
            known = {similar.code(level): at for at, level in enumerate(self.levels)}
            alike = [known.get(similar.code(name), -1) for name in register.names]
            found = np.where(found < 0, alike, found)
        new = np.flatnonzero(found < 0)
        self.unseen += int(np.isin(codes, new).sum())
        names = dict.fromkeys([*self.examples, *(register.names[at] for at in new)])
        self.examples = list(names)[:_EXAMPLES]
        return np.append(np.where(found < 0, np.nan, found), np.nan)[codes]

    def warnings(self) -> list[str]:
        warning = (
            f"Warning: column {quoted(self.column)} has {self.unseen:,} cell(s) with levels that "
            f"were not seen in training, such as {listed(self.examples)}; they count as missing."
        )
        return [warning] * bool(self.unseen)


def predict(model: BaseClassifier, table: Table, scratch: Path) -> Predictions:
    """Classify a table, whose columns are found by name, into a file in the folder ``scratch``."""
    inputs = inputs_of(model)
    selection, places, matchers = _select(table, inputs)
    result = Predictions(scratch / "predictions.csv", list(selection.notes))
    labels = np.array([*model.classes_.tolist(), None], dtype=object)

    def lines() -> Iterator[Sequence[Any]]:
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
            result.by_class.update(chosen.tolist())
            for label, each, own in zip(chosen, shares.tolist(), cells, strict=True):
                result.rows += 1
                yield result.rows, label, *each, *own

    added = ["row", "label", *(f"probability_{name}" for name in labels[:-1])]
    header = [*added, *joined_header(table.columns, added)[: len(table.columns)]]
    write_files({result.scratch: csv_content(header, lines())})
    result.notes += [warning for matcher in matchers for warning in matcher.warnings()]
    return result


def _select(table: Table, inputs: Inputs) -> tuple[Selection, list[int], list[_Matcher]]:
    """Find the columns in use, and their places in the classifier. Categories may be absent."""
    names: Columns = inputs.columns
    absent = [at for at in inputs.used if at in inputs.levels and not table.has(names[at])]
    # With none of them, the first is asked for, so that the error says what the table has.
    places = [at for at in inputs.used if at not in absent] or absent[:1]
    if not places:
        raise InputError("the classifier has no column that can tell the classes apart")
    selection = table.select([names[at] for at in places])
    matchers = {
        name: _Matcher(name, inputs.levels[at], selection.options)
        for name, at in zip(selection.columns, places, strict=True)
        if at in inputs.levels
    }
    lack = (
        f"Warning: {table.name} lacks {listed(names[at] for at in absent)}, which count as missing."
    )
    notes = (*selection.notes, *[lack] * bool(absent))
    return replace(selection, notes=notes, encoders=matchers), places, list(matchers.values())
