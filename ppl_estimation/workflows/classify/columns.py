"""Which columns of a table are used, and which of those are categorical."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...aliases import Array
from ...columns.identifiers import MOST_LEVELS
from ...errors import InputError
from ...io.tables.choice import FEATURES, Choice, choose
from ...io.tables.labels import Labels
from ...io.tables.selection import Selection
from ...io.tables.table import MAX_COLUMNS, Table
from ...names import listed, quoted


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
        notes.append(f"Read as categories: {listed(levels, MAX_COLUMNS)}.")
    notes += [remark for name in levels for remark in types[name].remarks]
    return Features(
        replace(selection, notes=(*selection.notes, *notes), encoders=encoders),
        {at: encoders[name] for at, name in enumerate(choice.columns) if name in encoders},
    )
