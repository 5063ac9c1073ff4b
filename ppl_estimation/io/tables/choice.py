"""The columns that a command uses when none is named, and what it says of the others."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...aliases import Array
from ...columns.identifiers import ROW_NUMBER, is_named_as_id
from ...columns.types import ColumnType, Kind
from ...names import listed, quoted

NUMBERS: tuple[Kind, ...] = ("number",)
NUMBERS_AND_FLAGS: tuple[Kind, ...] = (*NUMBERS, "flag")
FEATURES: tuple[Kind, ...] = (*NUMBERS_AND_FLAGS, "category")


class Choice(NamedTuple):
    """The columns to use, why each other one is left out, and what to warn of."""

    columns: list[str]
    left_out: dict[str, str]
    warnings: list[str]

    @property
    def reasons(self) -> list[str]:
        """Each column that is left out, with the reason."""
        return [f"{quoted(name)} ({why})" for name, why in self.left_out.items()]

    @property
    def notes(self) -> list[str]:
        """An account of every column."""
        notes = (
            [f"Columns used: {listed(self.columns, len(self.columns))}."] if self.columns else []
        )
        if self.left_out:
            notes.append(f"Columns not used: {', '.join(self.reasons)}.")
        return [*notes, *self.warnings]


def choose(
    types: Mapping[str, ColumnType],
    kinds: Collection[Kind],
    option: str = "--columns",
    unusable: Mapping[str, str] = {},
) -> Choice:
    """Take the columns of some kinds, but for IDs, row numbers and those that are ``unusable``.

    ``option`` is where the user can name a column that is left out.
    """
    left_out = {}
    for name, own in types.items():
        if why := unusable.get(name) or own.why_unused:
            left_out[name] = why
        elif own.kind not in kinds:
            left_out[name] = f"not numbers: {quoted(own.example)}"
    counters = [name for name, why in left_out.items() if why == ROW_NUMBER]
    warnings = []
    for name in counters:
        if len(counters) == 1 and len(left_out) == len(types) and not is_named_as_id(name):
            del left_out[name]
            outcome = "but is used, as there is no other"
        else:
            outcome = f"and was left out; to use it, name it in {option}"
        warnings.append(f"Warning: column {quoted(name)} {ROW_NUMBER}, {outcome}.")
    for name in left_out:
        if types[name].kind == "other":
            warnings += types[name].remarks
        elif types[name].kind == "category" and types[name].remarks:
            warnings.append(
                f"Warning: column {quoted(name)} was left out, as {quoted(types[name].example)} is "
                "read as a label; if it holds numbers, name it in --numeric."
            )
    return Choice([name for name in types if name not in left_out], left_out, warnings)


def baselines(flags: Sequence[str], batches: Callable[[], Iterable[Array]]) -> list[str]:
    """Name the columns of true and false that an intercept and the later ones determine.

    Of a full set of dummy variables that is the first, the usual baseline. Rows are read only
    until they show that there is no such column.
    """
    products, found = np.zeros((len(flags) + 1,) * 2), []
    for values in batches() if flags else ():
        complete = values[~np.isnan(values).any(axis=1)]
        design = np.column_stack([complete, np.ones(len(complete))])
        products += design.T @ design
        if not (found := _dependent(products)):
            break
    return [name for column, name in enumerate(flags) if column in found]


def _dependent(products: Array) -> list[int]:
    """Sweep out the columns from the last to the first, and list those of which nothing is left."""
    left, found = products.copy(), []
    for column in reversed(range(len(left))):
        if left[column, column] > 1e-11 * products[column, column] + 1e-6:
            left -= np.outer(left[column], left[column] / left[column, column])
        else:
            found.append(column)
    return found
