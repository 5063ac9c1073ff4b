"""One table, from any number of files, and the choice of its columns."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from typing import Any, Self

import numpy as np
import pyarrow as pa

from ...errors import InputError
from ...names import listed, quoted, tidy
from .indicators import redundant
from .kinds import JUDGED_VALUES, FirstValues, Kind, as_text
from .opening import open_sources
from .options import ReadOptions
from .selection import Part, Selection
from .source import Source, explained

MAX_COLUMNS = 2000
"""A scatter matrix of this size takes 32 MB."""

_JUDGED_ROWS = 1_000_000


def open_table(source: Any, options: ReadOptions | None = None) -> "Table":
    """Open paths, globs or "-" for standard input, or wrap a data frame or an array.

    Examples
    --------
    >>> with open_table({"Mass": [1.5, None], "kind": ["a", "b"]}) as table:
    ...     [batch.values.tolist() for batch in table.select(["mass"]).batches()]
    [[[1.5], [nan]]]
    """
    options = options or ReadOptions()
    with ExitStack() as cleanup:
        table = Table(open_sources(source, options, cleanup), options)
        table._cleanup = cleanup.pop_all()
    return table


class Table:
    """Sources with the same columns, one after another. Names are those of the first."""

    def __init__(self, sources: Sequence[Source], options: ReadOptions) -> None:
        first, more = sources[0], len(sources) - 1
        self.name = first.name + (f" and {more} more file{'s' * (more > 1)}" if more else "")
        self.columns, self.categories = first.columns, first.categories
        self._first, self._options, self._cleanup = first, options, ExitStack()
        self._layouts = [(source, _positions(source, first)) for source in sources]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def resolve(self, name: str) -> str:
        """Return the table's own spelling of a column, whatever the letter case of ``name``."""
        matches = _matches(name, self.columns)
        if len(matches) > 1:
            raise InputError(f"{quoted(name)} could be any of the columns {listed(matches)}")
        if not matches:
            raise InputError(
                f"{self.name} has no column {quoted(name)}; "
                f"it has {listed(self.columns)}{self._first.hint}"
            )
        return matches[0]

    def resolve_all(self, names: str | Sequence[str] | None) -> tuple[str, ...]:
        """Resolve one name or several."""
        return tuple(map(self.resolve, [names] if isinstance(names, str) else names or ()))

    def has(self, name: str) -> bool:
        """Tell whether ``name`` could mean a column."""
        return bool(_matches(name, self.columns))

    def kinds(self, names: Sequence[str]) -> list[Kind]:
        """Judge what some columns hold. One that is declared categorical is text."""
        own = self.resolve_all(names)
        found = self._first_values(list(dict.fromkeys(own)))[0]
        return ["text" if name in self.categories else found[name].kind for name in own]

    def first_word(self, name: str) -> str | None:
        """Return an example of a column that is mostly text."""
        first = self._first_values([name])[0][name]
        return first.words[0] if first.kind == "text" else None

    def select(
        self,
        columns: Iterable[str] | None = None,
        *,
        label: str | Sequence[str] | None = None,
        exclude: Iterable[str] = (),
        booleans: bool = False,
        may_be_empty: bool = False,
    ) -> Selection:
        """Choose numeric columns, by default all but ``label`` and those in ``exclude``.

        Several labels name a group together. With ``booleans`` the default also takes the columns
        of true and false that a regression with an intercept can use, and warns of those of text
        that it leaves out.
        """
        by = self.resolve_all(label)
        notes = list(dict.fromkeys(note for source, _ in self._layouts for note in source.notes))
        excluded = [self.resolve(name) for name in exclude]
        if columns is None:
            taken = {*by, *excluded}
            candidates = [name for name in self.columns if name not in taken]
            chosen = self._numeric(candidates, booleans, notes)
        else:
            chosen = [self.resolve(name) for name in columns]
        if not chosen and not may_be_empty:
            raise InputError("no columns were chosen; name some with --columns")
        if len(chosen) > MAX_COLUMNS:
            raise InputError(
                f"{len(chosen)} columns are more than the limit of {MAX_COLUMNS}; "
                "choose some with --columns"
            )
        wanted = [*chosen, *by]
        if len(set(wanted)) < len(wanted):
            twice = next(name for name in wanted if wanted.count(name) > 1)
            raise InputError(f"column {quoted(twice)} is chosen twice")
        # An excluded column is one that the caller reads in another role.
        notes += self._doubts([*chosen, *excluded])
        return self._selection(chosen, by, notes)

    def _selection(self, chosen: list[str], by: tuple[str, ...], notes: list[str]) -> Selection:
        parts = tuple(self.parts([*chosen, *by]))
        return Selection(self.name, tuple(chosen), by, tuple(notes), parts, self._options)

    def _doubts(self, names: list[str]) -> list[str]:
        """Warn of each column's first doubt, in whichever file it arises."""
        found: dict[str, str] = {}
        for source, at in self._layouts:
            for name in names if source.doubts else ():
                if doubt := source.doubts.get(source.columns[at[name]]):
                    found.setdefault(name, f"Warning: column {quoted(name)} {doubt}.")
        return list(found.values())

    def first_values(self, names: Sequence[str]) -> dict[str, FirstValues]:
        """Return the values by which some columns are judged."""
        return self._first_values(list(dict.fromkeys(names)))[0]

    def parts(self, names: Sequence[str] | None = None) -> list[Part]:
        """Find where each source has some columns, or all of them."""
        names = self.columns if names is None else names
        return [Part(source, [at[name] for name in names]) for source, at in self._layouts]

    def _numeric(self, candidates: list[str], booleans: bool, notes: list[str]) -> list[str]:
        """Keep the columns whose first values are mostly numbers, and note what was decided."""
        chosen, left_out, warnings = [], [], []
        found, rows = self._first_values(candidates)
        indices = self._first.indices
        kinds = {name: first.kind for name, first in found.items() if name not in indices}
        flags = [name for name, kind in kinds.items() if booleans and kind == "boolean"]
        baselines = redundant(self._selection(flags, (), [])) if flags else []
        for name, first in found.items():
            values, words = first.texts, [] if name in flags else first.words
            if not values:
                extent = f" in the first {rows:,} rows" if rows >= _JUDGED_ROWS else ""
                left_out.append(f"{quoted(name)} (empty{extent})")
            elif 2 * len(words) > len(values):
                left_out.append(f"{quoted(name)} (not numbers: {quoted(words[0])})")
            elif name in indices:
                left_out.append(f"{quoted(name)} ({indices[name]})")
            elif name in baselines:
                left_out.append(f"{quoted(name)} (a baseline, which the intercept stands for)")
            else:
                chosen.append(name)
                if counts_rows(values):
                    warnings.append(
                        f"Warning: column {quoted(name)} looks like a row number; "
                        "leave it out with --columns."
                    )
        if not chosen:
            others = f"; it has {', '.join(left_out[:20])}" if left_out else ""
            raise InputError(f"{self.name} has no numeric column to use{others}{self._first.hint}")
        notes.append(f"Columns used: {listed(chosen, MAX_COLUMNS)}.")
        if used := [name for name in flags if name in chosen]:
            notes.append(f"True is read as 1 and false as 0 in {listed(used)}.")
        if left_out:
            notes.append(f"Columns not used: {', '.join(left_out)}.")
        if booleans and (texts := [name for name, kind in kinds.items() if kind == "text"]):
            notes.append(
                f"Warning: the regression leaves out {listed(texts)}, since text is not used by "
                "default. To use a column as categories, name it in --columns or --formula."
            )
        notes.extend(warnings)
        return chosen

    def _first_values(self, names: list[str]) -> tuple[dict[str, FirstValues], int]:
        """Return each column's first values as text, and the rows read until each had some."""
        found = {name: FirstValues([], pa.null()) for name in names}
        rows = 0
        for source, positions in self.parts(names) if names else ():
            with explained(source.name), closing(source.chunks(positions)) as chunks:
                for chunk in chunks:
                    for name, column in zip(names, chunk.columns, strict=True):
                        if len(texts := found[name].texts) < JUDGED_VALUES:
                            texts += as_text(column, self._options.missing)
                            found[name] = FirstValues(texts, column.type)
                    all_seen = all(each.texts for each in found.values())
                    rows += len(chunk.rows)
                    if rows >= _JUDGED_ROWS or (rows >= JUDGED_VALUES and all_seen):
                        return found, rows
        if names and not rows:
            raise InputError(f"{self.name} has no rows of data{self._first.hint}")
        return found, rows


def counts_rows(values: list[str]) -> bool:
    """Tell whether whole numbers rise by one, but for the gaps that filtering leaves."""
    if len(values) < 4 or not all(re.fullmatch(r"\d{1,18}", value) for value in values):
        return False
    steps = np.diff([int(value) for value in values])
    return bool(np.mean(steps > 0) > 0.95 and np.mean(steps == 1) > 0.5)


def _key(name: str) -> str:
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).casefold())


def _matches(name: str, columns: Sequence[str]) -> list[str]:
    name = tidy(name)
    return [name] if name in columns else [own for own in columns if _key(own) == _key(name)]


def _positions(source: Source, first: Source) -> dict[str, int]:
    """Find where a source has each of the first source's columns."""
    own = {name: position for position, name in enumerate(source.columns)}
    matches = {
        name: [name] if name in own else _matches(name, source.columns) for name in first.columns
    }
    positions = {name: own[found[0]] for name, found in matches.items() if len(found) == 1}
    lacking = [name for name in first.columns if name not in positions]
    used = set(positions.values())
    extra = [name for name, position in own.items() if position not in used]
    if lacking or extra or len(own) != len(first.columns):
        both = {"lacks": lacking, "adds": extra}
        faults = [f"{verb} {listed(names)}" for verb, names in both.items() if names]
        raise InputError(
            f"the files' columns differ: beside {first.name}, {source.name} "
            f"{' and '.join(faults) or 'has fewer'}; give them the same columns"
        )
    return positions
