"""Draws in CSV: as Stan writes them, or tidy, with chain and draw columns."""

import csv
import io
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ...aliases import Array
from ...columns.numbers import Notation, trimmed
from ...columns.options import BadCell
from ...errors import InputError
from ...names import quoted, tidy
from ..tables.options import ReadOptions
from . import stan
from .columns import assemble
from .contents import Contents, warm_up_note

# In order of preference. The dotted names are those of R's posterior package, and the
# underscored ones CmdStanPy's.
_CHAIN = ("chain", ".chain", "chain__")
_DRAW = ("draw", ".iteration", "iteration", "iter__", ".draw", "draw__")
_WARM_UP = ("warmup", "warm_up", "is_warmup", "tune", "tuning")
_MISSING = ("", *ReadOptions.missing)
_FLAGS = {"True": "1", "TRUE": "1", "true": "1", "False": "0", "FALSE": "0", "false": "0"}
_NOTATION_ROWS, _NOTATION_COLUMNS = 200, 50
"""The cells that are read to tell how a file writes its numbers. All of it is written alike."""
_INDICES = re.compile(r"\[[^][]*\]")


class _Table(NamedTuple):
    """The cells of a file as text, with each row's line number, and the comments by line."""

    header: list[str]
    rows: list[list[str]]
    lines: list[int]
    comments: dict[int, str]
    ends_in_row: bool
    notation: Notation

    def numbers(self, columns: list[int]) -> Array:
        """Convert some columns to an array of (rows, columns)."""
        values = np.empty((len(self.rows), len(columns)))
        for target, column in zip(values.T, columns, strict=True):
            cells = [row[column] for row in self.rows]
            try:
                texts = trimmed(pa.array([_FLAGS.get(e, e) for e in cells], pa.string()), _MISSING)
                target[:] = self.notation.parse(texts).to_numpy(zero_copy_only=False)
            except BadCell as cell:
                raise InputError(
                    f"line {self.lines[cell.index]} has {quoted(cells[cell.index])} in the column "
                    f"{quoted(self.header[column])}; write it as a plain number, such as 1234.5, "
                    "or delete the column"
                ) from None
        return values


def read_csv(path: Path) -> Contents:
    """Read one file of Stan's, or one tidy table."""
    try:
        with io.TextIOWrapper(pa.input_stream(path), "utf-8-sig") as file:
            table = _split(file.read())
    except (OSError, UnicodeError, pa.ArrowException) as error:
        raise InputError(f"it cannot be read as CSV in UTF-8 ({error})") from error
    # A column with no name holds the row numbers of R or pandas, or follows a last separator.
    columns = [
        index
        for index, name in enumerate(table.header)
        if name.lower() not in (*_CHAIN, *_DRAW)
        and (name or (index and any(row[index].strip() for row in table.rows)))
    ]
    header = [table.header[index] for index in columns]
    stan.refuse_diagnostic_file(header)
    notes: list[str] = []
    if run := stan.StanRun.of(table.comments):
        rows = run.draws(table.lines, table.ends_in_row, notes)
        groups = assemble(header, table.numbers(columns)[None, rows], by_stan=True)
        return Contents(groups, notes, is_tidy=False, has_own_density=run.has_own_density)
    order = _tidy_rows(table, notes)
    values = table.numbers(columns)[order]
    values = values[:, _rows_of_warm_up(header, values, notes) :]
    by_stan = not {"lp__", "chain__"}.isdisjoint(table.header)
    return Contents(assemble(header, values, by_stan=by_stan), notes, is_tidy=True)


def _split(text: str) -> _Table:
    lines = dict(enumerate(text.split("\n"), start=1))
    comments = {number: line for number, line in lines.items() if line.startswith("#")}
    filled = [n for n, line in lines.items() if n not in comments and line.strip(',;"\t \xa0')]
    if len(filled) < 2:
        raise InputError("it holds no draws; it may be cut short")
    top, *body = filled
    delimiter = max(",;\t", key=_INDICES.sub("", lines[top]).count)

    def cells(number: int) -> list[str]:
        line = [lines[number].strip(" ")]
        try:
            return next(csv.reader(line, delimiter=delimiter, skipinitialspace=True, strict=True))
        except csv.Error as error:
            raise InputError(f"line {number} is not CSV ({error})") from error

    header: list[str] = []
    for cell in map(tidy, cells(top)):
        # Not every writer quotes a name such as cov[1,2].
        unfinished = header and header[-1].count("[") > header[-1].count("]")
        header.append(f"{header.pop()},{cell}" if unfinished else cell)
    if repeated := [name for name, times in Counter(header).items() if name and times > 1]:
        raise InputError(f"the column {quoted(repeated[0])} appears more than once")
    rows = list(map(cells, body))
    for number, row in zip(body, rows, strict=True):
        if len(row) < len(header) or "".join(row[len(header) :]).strip():
            hint = (
                "; the file is cut short" if number == body[-1] and len(row) < len(header) else ""
            )
            raise InputError(
                f"line {number} has {len(row)} cells, and the header on line {top} has "
                f"{len(header)}{hint}"
            )
    first = (tidy(cell) for row in rows[:_NOTATION_ROWS] for cell in row[:_NOTATION_COLUMNS])
    notation = Notation.of(first, ReadOptions(), regional=delimiter == ";")
    return _Table(header, rows, body, comments, body[-1] == len(lines), notation)


def _tidy_rows(table: _Table, notes: list[str]) -> np.ndarray:
    """Index the rows by chain and draw, in whatever order they were written."""
    names = [name.lower() for name in table.header]
    chain, draw = (
        next((names.index(name) for name in choices if name in names), None)
        for choices in (_CHAIN, _DRAW)
    )
    if draw is None:
        raise InputError("it is not Stan's output, so it needs the columns chain and draw")
    if table.ends_in_row:
        notes.append(_doubt_last_number(table))
    if chain is None:
        notes.append("There is no column named chain, so a file is read as one chain.")
    keys = pd.DataFrame(
        {
            "chain": ["1" if chain is None else tidy(row[chain]) for row in table.rows],
            "draw": table.numbers([draw])[:, 0],
        }
    )
    for faulty, fault in (
        (keys["draw"].isna() | keys["chain"].isin(_MISSING), "lacks its chain or draw"),
        (keys.duplicated(), "repeats a chain and draw; give each draw one row"),
    ):
        if faulty.any():
            raise InputError(f"line {table.lines[faulty.argmax()]} {fault}")
    chains = {
        name: rows.sort_values("draw").index for name, rows in keys.groupby("chain", sort=False)
    }
    # Sorted by length first, so that chain 10 follows chain 9.
    labels = sorted(chains, key=lambda name: (len(name), name))
    shortest, longest = (pick(labels, key=lambda name: len(chains[name])) for pick in (min, max))
    if len(chains[shortest]) < len(chains[longest]):
        raise InputError(
            f"chain {shortest} has {len(chains[shortest])} draws and chain {longest} has "
            f"{len(chains[longest])}; the file may be cut short"
        )
    return np.array([chains[name] for name in labels])


def _rows_of_warm_up(header: list[str], values: Array, notes: list[str]) -> int:
    """Count the first rows of each chain that a column marks, or Stan's step sizes give away."""
    for name, marks in zip(header, np.moveaxis(values, -1, 0), strict=True):
        if name.lower().strip("._") in _WARM_UP and np.isin(marks, (0, 1)).all():
            rows = int(marks[0].sum())
            if marks[:, rows:].any() or not marks[:, :rows].all() or marks.all():
                raise InputError(
                    f"the column {quoted(name)} must mark the same first rows of every chain, "
                    "and not all of them"
                )
            if rows:
                notes.append(warm_up_note(rows))
            return rows
    if "stepsize__" in header:
        return stan.rows_of_adaptation(values[..., header.index("stepsize__")], notes)
    return 0


def _doubt_last_number(table: _Table) -> str:
    """Object to a file with no last line end, since its last number may be incomplete."""
    *others, last = (row[-1] for row in table.rows)
    if len(last) < min(map(len, others), default=1):
        raise InputError(
            f"it stops within line {table.lines[-1]}, so it is cut short; if that line is whole, "
            "add a line end"
        )
    return f"The draws end in {last!r} with no line end, so that number may be cut short."
