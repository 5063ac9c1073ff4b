"""Which columns of a table are used, and which of those are categorical."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...aliases import Array
from ...errors import InputError
from ...estimators.levels import MOST_LEVELS, why_not_levels
from ...io.tables.kinds import FirstValues
from ...io.tables.labels import Labels
from ...io.tables.options import ReadOptions
from ...io.tables.selection import Selection
from ...io.tables.table import MAX_COLUMNS, Table, counts_rows
from ...names import level_text, listed, quoted

_NAMED_AS_ID = re.compile(r"(?i:(^|[\W_])id)$|[a-z]I[dD]$")
_DATE = re.compile(r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)(?!\d)")
_FEW_CODES, _ROWS_PER_CODE = 10, 5
_ROW_NUMBER = "looks like a row number or an ID"


class TooManyLevels(Exception):
    """Further down than its first values showed, the column ``args[0]`` is IDs or free text."""


class Register:
    """Reads a categorical column as codes, and gives each new level the next."""

    def __init__(self, column: str, options: ReadOptions) -> None:
        self._column, self._options = column, options
        policy = options.similar_labels or "keep"
        self._labels = Labels(column, replace(options, similar_labels=policy))
        self.levels = self._labels.names

    def __call__(self, cells: Any) -> Array:
        codes = self._labels.encode(cells)
        if len(self.levels) > MOST_LEVELS:
            raise TooManyLevels(self._column)
        return np.where(codes < 0, np.nan, codes)

    def doubts(self) -> list[str]:
        """Warn of levels that are kept apart, though they differ only in case or form."""
        strict = Labels(self._column, self._options)
        try:
            for level in self.levels:
                strict.code(level_text(level))
        except InputError as error:
            return [f"{error}; until then they are kept apart"]
        return []


@dataclass(frozen=True)
class Features:
    """The columns to classify by, and the register of each categorical one, by its position."""

    selection: Selection
    registers: Mapping[int, Register]

    @property
    def levels(self) -> dict[int, Sequence[str]]:
        """The levels that have been read so far."""
        return {at: list(register.levels) for at, register in self.registers.items()}


def choose_features(
    table: Table,
    label: str,
    columns: Sequence[str] | None,
    categorical: Sequence[str],
    too_varied: Sequence[str],
) -> Features:
    """Take the columns that are named, or else all that could say something of a class."""
    label, declared = table.resolve(label), table.resolve_all(categorical)
    names = [name for name in table.columns if name != label]
    if columns is not None:
        names = list(table.resolve_all(columns))
    for name in set(declared).difference(names):
        raise InputError(f"--categorical names {quoted(name)}, which is not a column to use")
    first, indices = table.first_values(names), table.parts()[0].source.indices
    by_level = {
        name for name in names if name in (*declared, *table.categories) or _has_levels(first[name])
    }
    faults = dict.fromkeys(too_varied, f"IDs or free text: over {MOST_LEVELS:,} different values")
    for name in names if columns is None else ():
        fault = indices.get(name) or _fault(name, first[name], name in by_level)
        if fault and name not in declared:
            faults[name] = fault
    if not set(names).difference(faults):
        # A count is better than nothing, where it is all that there is.
        faults = {name: fault for name, fault in faults.items() if fault != _ROW_NUMBER}
    chosen = [name for name in names if name not in faults]
    left_out = ", ".join(f"{quoted(name)} ({faults[name]})" for name in names if name in faults)
    if names and not chosen:
        hint = table.parts()[0].source.hint
        raise InputError(f"{table.name} has no column to classify by; it has {left_out}{hint}")

    selection = table.select(chosen, label=label)
    registers = {
        at: Register(name, selection.options) for at, name in enumerate(chosen) if name in by_level
    }
    encoders = {chosen[at]: register for at, register in registers.items()}
    notes = [
        *selection.notes,
        *[f"Columns used: {listed(chosen, MAX_COLUMNS)}."] * (columns is None),
        *[f"Read as categories: {listed(encoders, MAX_COLUMNS)}."] * bool(encoders),
        *[f"Columns not used: {left_out}."] * bool(left_out),
    ]
    for name in names:
        if faults.get(name) == _ROW_NUMBER:
            notes.append(
                f"Warning: column {quoted(name)} {_ROW_NUMBER}, and was left out; to use it, "
                "name it in --columns."
            )
        elif name in encoders and name not in declared and first[name].kind == "mixed":
            notes.append(
                f"Warning: column {quoted(name)} has {quoted(first[name].words[0])} among a few "
                "numbers, so it is read as categories; if that means missing, pass --missing."
            )
    return Features(replace(selection, notes=tuple(notes), encoders=encoders), registers)


def _has_levels(first: FirstValues) -> bool:
    """Take text and flags for categories, and a few codes such as 0, 1, 2 and 3+ as well."""
    few = min(_FEW_CODES, len(first.texts) / _ROWS_PER_CODE)
    is_coded = first.kind == "mixed" and len(set(first.texts)) <= few
    return first.kind in ("text", "boolean") or is_coded


def _fault(name: str, first: FirstValues, has_levels: bool) -> str | None:
    """Say why a column is not used by default."""
    texts, distinct = first.texts, len(set(first.texts))
    if not texts:
        return "empty"
    if first.kind == "other":
        return f"not numbers: {quoted(texts[0])}"
    if all(map(_DATE.match, texts)):
        return f"dates, such as {quoted(texts[0])}"
    if has_levels:
        reason = why_not_levels(distinct, len(texts), classes=2)
        return reason and f"IDs or free text, such as {quoted(texts[0])}"
    is_key = first.kind == "integer" and distinct == len(texts) and _NAMED_AS_ID.search(name)
    return _ROW_NUMBER if is_key or counts_rows(texts) else None
