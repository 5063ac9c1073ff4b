"""How a regression gets X and y from a table's own columns. It is saved with the posterior."""

from collections.abc import Hashable, Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ..aliases import Array, Columns, Values
from ..errors import BadRow, InputError
from ..names import find_levels, matching_names, unseen
from ..validation import as_floats
from .frequencies import plain

if TYPE_CHECKING:
    from ..columns.reading import Reading
    from .formula import Formula

INTERCEPT = "intercept"
"""Its name where there is no formula."""


@dataclass(frozen=True)
class Design:
    """A formula, or else an intercept and each predictor, with all that was learnt from the data.

    Its methods take complete rows by column, with a text column as positions among its levels.

    Attributes
    ----------
    predictors, outcomes : tuple of str
        The table's columns that X and y are made from.
    levels : {column: levels}
        Of each text column, and each numeric one under ``C()``. The first is the baseline.
    state : {transform: numbers}
        Such as the mean that ``center(x)`` subtracts.
    adds_intercept : bool
        Where there is no formula to say so.
    """

    formula: str | None
    predictors: Columns
    outcomes: Columns
    levels: Mapping[str, tuple[Hashable, ...]] = field(default_factory=dict)
    state: Mapping[str, Any] = field(default_factory=dict)
    adds_intercept: bool = True

    @property
    def inputs(self) -> Columns:
        """Every column that is read."""
        return tuple(dict.fromkeys([*self.predictors, *self.outcomes]))

    @property
    def text_levels(self) -> dict[str, tuple[Hashable, ...]]:
        """The levels of the columns that are read as labels."""
        return {name: own for name, own in self.levels.items() if isinstance(own[0], str)}

    @property
    def intercept(self) -> str | None:
        """The name of the first column of X, if that is a column of ones that the design adds."""
        if self.formula is None:
            return INTERCEPT if self.adds_intercept else None
        return "Intercept" if self.parsed.has_intercept else None

    @property
    def response(self) -> str:
        """What y is called."""
        return self.outcomes[0] if self.formula is None else self.parsed.response

    @property
    def parsed(self) -> "Formula":
        """The formula, which is first read when it is used, and not when it is loaded."""
        from .formula import parse_formula

        parsed = parse_formula(str(self.formula), self.inputs)
        found = set(parsed.predictors), set(parsed.outcomes)
        if found != (set(self.predictors), set(self.outcomes)):
            raise InputError(f"the saved formula {self.formula!r} does not match its columns")
        return parsed

    def matrix(self, values: Values, size: int) -> tuple[Array, Columns]:
        """Return X for ``size`` rows, and the names of its columns."""
        if self.formula is not None:
            return self.parsed.matrix(self, values, size)
        columns = [(INTERCEPT, np.ones(size))] if self.intercept else []
        for name in self.predictors:
            if name not in self.levels:
                columns.append((name, values[name]))
            for at, level in enumerate(self.levels.get(name, ())[1:], 1):
                columns.append((f"{name}[T.{level}]", (values[name] == at).astype(float)))
        names, arrays = zip(*columns, strict=True)
        return np.array(arrays).T, names

    def target(self, values: Values) -> Array:
        """Return y."""
        return values[self.response] if self.formula is None else self.parsed.target(self, values)

    def read(self, frame: Any, names: Columns, record: Mapping[str, Any]) -> dict[str, Array]:
        """Take some columns of a data frame, in the form that the other methods need.

        ``record`` is the fit's account of how its own table was read.
        """
        from ..columns.reading import Reading

        reading = Reading.restored(record)
        values = {name: self._column(name, _series(frame, name), reading) for name in names}
        for name, column in values.items():
            for at in np.flatnonzero(np.isnan(column))[:1]:
                raise BadRow(at, f"column {name!r} has a missing value; drop such rows")
        return values

    def _column(self, name: str, series: Any, reading: "Reading") -> Array:
        from ..columns.frames import needs_reading, new_numbers

        if not (levels := self.text_levels.get(name)):
            if needs_reading(name, series, reading):
                return new_numbers(name, series, reading)
            return as_floats(series, "the data")
        codes, distinct = series.factorize()
        found = find_levels(levels, distinct, similar=reading.options.similar_labels != "keep")
        missing = {"", *reading.options.missing}
        for code in np.flatnonzero(found < 0):
            if str(value := plain(distinct[code])).strip() not in missing:
                raise BadRow(int(np.argmax(codes == code)), f"in {name!r}, {unseen(value, levels)}")
        return np.append(np.where(found < 0, np.nan, found), np.nan)[codes]

    def document(self) -> dict[str, Any]:
        """Return the design as it is saved."""
        return asdict(self)


def _series(frame: Any, name: str) -> Any:
    """Find a column whatever its letter case, as the commands do."""
    columns = list(frame.columns)
    if len(found := matching_names(name, columns)) != 1 or columns.count(found[0]) > 1:
        raise InputError(f"the regression needs one column {name!r}, and the data have {columns}")
    return frame[found[0]]
