"""One table, from any number of files, and the choice of its columns."""

from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from typing import Any, Self

import pyarrow as pa

from ...aliases import Array
from ...columns.kinds import JUDGED_VALUES, FirstValues, judge, present
from ...columns.quantities import is_quantity
from ...columns.reading import Reading
from ...columns.types import ColumnType
from ...errors import InputError
from ...names import listed, matching_names, quoted
from .choice import NUMBERS, NUMBERS_AND_FLAGS, Choice, baselines, choose
from .opening import open_sources
from .options import ReadOptions, split_names
from .selection import Part, Selection
from .source import Source, explained

MAX_COLUMNS = 2000
"""A scatter matrix of this size takes 32 MB."""

_JUDGED_ROWS = 1_000_000
"""How far down a column's first value is looked for, so that an empty one costs no second pass."""


def open_table(
    source: Any, options: ReadOptions | None = None, fit: Reading | None = None
) -> "Table":
    """Open paths, globs or "-" for standard input, or wrap a data frame or an array.

    With the reading of an earlier ``fit``, cells mean what they did then, unless ``options`` say
    otherwise.

    Examples
    --------
    >>> with open_table({"Mass": [1.5, None], "kind": ["a", "b"]}) as table:
    ...     [batch.values.tolist() for batch in table.select(["mass"]).batches()]
    [[[1.5], [nan]]]
    """
    fit = fit or Reading()
    given = options or ReadOptions()
    options, recalled = fit.recalled(given)
    with ExitStack() as cleanup:
        table = Table(open_sources(source, options, cleanup), options, fit, recalled)
        table.resolve_all(table.declared(given.categorical + given.numeric))
        table._cleanup = cleanup.pop_all()
    return table


class Table:
    """Sources with the same columns, one after another. Names are those of the first."""

    def __init__(
        self, sources: Sequence[Source], options: ReadOptions, fit: Reading, recalled: Sequence[str]
    ) -> None:
        first, more = sources[0], len(sources) - 1
        files = "file" if more == 1 else "files"
        self.name = f"{first.name} and {more} more {files}" if more else first.name
        self.columns, self.categories, self.hint = first.columns, first.categories, first.hint
        self.options, self._fit, self._cleanup = options, fit, ExitStack()
        self._layouts = [(source, _positions(source, first)) for source in sources]
        self._notes = list(dict.fromkeys(note for source in sources for note in source.notes))
        if recalled:
            self._notes.append(f"Cells are read as in the fit, with {' '.join(recalled)}.")
        self._heads: dict[str, FirstValues] = {}
        self._judged: dict[tuple[str, bool], ColumnType] = {}
        self._declared: dict[str, str] = {}
        for kind, names in ("category", options.categorical), ("number", options.numeric):
            for name in self.resolve_all(list(filter(self.has, self.declared(names)))):
                if self._declared.setdefault(name, kind) != kind and not fit.type_of(name):
                    raise InputError(f"{quoted(name)} is in both --categorical and --numeric")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def resolve(self, name: str) -> str:
        """Return the table's own spelling of a column, whatever the letter case of ``name``."""
        matches = matching_names(name, self.columns)
        if len(matches) > 1:
            raise InputError(f"{quoted(name)} could be any of the columns {listed(matches)}")
        if not matches:
            raise InputError(
                f"{self.name} has no column {quoted(name)}; "
                f"it has {listed(self.columns)}{self.hint}"
            )
        return matches[0]

    def resolve_all(self, names: str | Sequence[str] | None) -> tuple[str, ...]:
        """Resolve one name or several."""
        return tuple(map(self.resolve, [names] if isinstance(names, str) else names or ()))

    def has(self, name: str) -> bool:
        """Tell whether ``name`` could mean a column."""
        return bool(matching_names(name, self.columns))

    def declared(self, texts: Iterable[str]) -> list[str]:
        """Take each text as one column's name if it is one, and else as names with commas."""
        return [
            name for text in texts for name in ([text] if self.has(text) else split_names(text))
        ]

    def types(self, names: Sequence[str], *, fitted: bool = False) -> dict[str, ColumnType]:
        """Judge some columns. Those that a model was ``fitted`` to as numbers are held to that."""
        own = {name: self.resolve(name) for name in names}
        self._read_heads([name for name in dict.fromkeys(own.values()) if name not in self._heads])
        for column in own.values():
            if (column, fitted) not in self._judged:
                earlier = self._fit.type_of(column) or (ColumnType() if fitted else None)
                head, declared = self._heads[column], self._declared.get(column)
                self._judged[column, fitted] = judge(head, self.options, declared, earlier)
        return {name: self._judged[column, fitted] for name, column in own.items()}

    def first_word(self, name: str) -> str | None:
        """Return an example of a column of labels that could not be numbers."""
        own = self.types([name])[name]
        return own.example if own.kind == "category" and not is_quantity(own.example) else None

    def select(
        self,
        columns: Iterable[str] | None = None,
        *,
        label: str | Sequence[str] | None = None,
        exclude: Iterable[str] = (),
        levels: Collection[str] = (),
        fitted: bool = False,
        may_be_empty: bool = False,
    ) -> Selection:
        """Choose columns, by default those of numbers but for ``label`` and ``exclude``.

        Parameters
        ----------
        label : str or sequence of str
            The columns that together name a row's group.
        levels : collection of str
            Those of ``columns`` that the caller reads as labels, with an encoder of its own.
        fitted : bool
            Whether a model has settled that the other columns hold numbers.
        """
        by, notes = self.resolve_all(label), list(self._notes)
        excluded = self.resolve_all(list(exclude))
        if columns is None:
            choice = self.default_columns([*by, *excluded])
            chosen, notes = choice.columns, notes + choice.notes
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
        labels = self.resolve_all(list(levels))
        for name in labels:
            if fitted and self._declared.get(name) == "number":
                raise InputError(
                    f"the fit reads column {quoted(name)} as categories; leave it out of "
                    "--numeric, or fit afresh"
                )
        types = self.types([name for name in chosen if name not in labels], fitted=fitted)
        notes += [remark for own in types.values() for remark in own.remarks]
        # An excluded column is one that the caller reads in another role.
        notes += self._doubts([*types, *excluded])
        parts = tuple(self.parts(wanted))
        return Selection(self.name, tuple(chosen), by, tuple(notes), parts, self.options, types)

    def default_columns(self, taken: Collection[str], *, predictors: bool = False) -> Choice:
        """Choose the columns of numbers that are not ``taken``.

        As ``predictors`` also take the flags that a regression with an intercept can use.
        """
        types = self.types([name for name in self.columns if name not in taken])
        if predictors:
            choice = choose(types, NUMBERS_AND_FLAGS, unusable=self.baselines(types))
        else:
            choice = choose(types, NUMBERS)
        if not choice.columns:
            others = f"; it has {', '.join(choice.reasons[:20])}" if choice.left_out else ""
            if choice.warnings:
                others += "; name a column in --columns, and in --numeric if it looks like codes"
            raise InputError(f"{self.name} has no numeric column to use{others}{self.hint}")
        return choice

    def baselines(self, types: dict[str, ColumnType]) -> dict[str, str]:
        """Say which flags a regression must leave out, since its intercept determines them."""
        flags = [name for name, own in types.items() if own.kind == "flag" and not own.why_unused]

        def batches() -> Iterator[Array]:
            with closing(self.select(flags).batches()) as rows:
                yield from (batch.values for batch in rows)

        why = "a baseline, which the intercept stands for"
        return dict.fromkeys(baselines(flags, batches), why)

    def _doubts(self, names: list[str]) -> list[str]:
        """Warn of each column's first doubt, in whichever file it arises."""
        found: dict[str, str] = {}
        for source, at in self._layouts:
            for name in names if source.doubts else ():
                if doubt := source.doubts.get(source.columns[at[name]]):
                    found.setdefault(name, f"Warning: column {quoted(name)} {doubt}.")
        return list(found.values())

    def parts(self, names: Sequence[str] | None = None) -> list[Part]:
        """Find where each source has some columns, or all of them."""
        names = self.columns if names is None else names
        return [Part(source, [at[name] for name in names]) for source, at in self._layouts]

    def _read_heads(self, names: list[str]) -> None:
        """Read the first values of some columns, going on until each has had one."""
        found: dict[str, list[pa.Array]] = {name: [] for name in names}
        rows = 0
        with closing(self._chunks(names)) as chunks:
            for columns in chunks:
                for own, column in zip(found.values(), columns, strict=True):
                    if sum(map(len, own)) < JUDGED_VALUES:
                        own += filter(len, [present(column, self.options)])
                rows += len(columns[0])
                if rows >= _JUDGED_ROWS or (rows >= JUDGED_VALUES and all(found.values())):
                    break
        if names and not rows:
            raise InputError(f"{self.name} has no rows of data{self.hint}")
        first = self._layouts[0][0]
        for name, pieces in found.items():
            if len({piece.type for piece in pieces}) != 1:
                pieces = [pa.array([], pa.string()), *(own.cast(pa.string()) for own in pieces)]
            cells = pa.concat_arrays(pieces)[:JUDGED_VALUES]
            with explained(self.name):
                cells.validate(full=True)
            is_cut_short = not found[name] and rows >= _JUDGED_ROWS
            self._heads[name] = FirstValues(
                name,
                cells,
                first.notation,
                name in first.texts,
                name in first.categories,
                f"empty in the first {rows:,} rows" if is_cut_short else first.indices.get(name),
            )

    def _chunks(self, names: list[str]) -> Generator[list[pa.Array], None, None]:
        for source, positions in self.parts(names) if names else ():
            with explained(source.name), closing(source.chunks(positions)) as chunks:
                yield from (chunk.columns for chunk in chunks)


def _positions(source: Source, first: Source) -> dict[str, int]:
    """Find where a source has each of the first source's columns."""
    own = {name: position for position, name in enumerate(source.columns)}
    matches = {
        name: [name] if name in own else matching_names(name, source.columns)
        for name in first.columns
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
