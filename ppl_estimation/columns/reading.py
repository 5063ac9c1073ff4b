"""What a fit remembers of how its table was read, so that new rows are read alike."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Self, TypeVar

import msgspec

from ..errors import InputError
from ..names import matching_names
from ..saving import Schema
from .options import MISSING, CellOptions
from .types import ColumnType

_Options = TypeVar("_Options", bound=CellOptions)


class _SavedType(Schema, frozen=True, omit_defaults=True):
    kind: Literal["number", "date", "time"] = "number"
    unit: str = ""
    decimal: Literal[".", ","] | None = None
    thousands: Literal[".", ",", "'", " "] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None


class _SavedReading(Schema, frozen=True, omit_defaults=True):
    decimal: str | None = None
    thousands: str | None = None
    missing: list[str] | None = None
    similar_labels: str | None = None
    date_order: str | None = None
    censored: str | None = None
    numeric: list[str] | None = None
    columns: dict[str, _SavedType] | None = None


@dataclass(frozen=True)
class Reading:
    """The options that gave cells their meaning, and the type of each column of numbers.

    A column of categories needs no entry, since the fit has its levels. ``types`` is None for a
    fit that recorded none.
    """

    options: CellOptions = field(default_factory=CellOptions)
    types: Mapping[str, ColumnType] | None = None

    @classmethod
    def restored(cls, document: Mapping[str, Any]) -> Self:
        """Check and rebuild what ``document`` gave."""
        try:
            saved = msgspec.structs.asdict(msgspec.convert(document, _SavedReading))
            columns, missing, numeric = map(saved.pop, ("columns", "missing", "numeric"))
            missing = MISSING if missing is None else tuple(missing)
            options = CellOptions(**saved, missing=missing, numeric=tuple(numeric or ()))
        except (msgspec.ValidationError, InputError) as error:
            raise InputError(f"the saved reading options are damaged: {error}") from error
        types = columns and {k: ColumnType(**msgspec.structs.asdict(v)) for k, v in columns.items()}
        return cls(options, types)

    def document(self) -> dict[str, Any]:
        """Return JSON values, without those that are defaults."""
        options = self.options
        saved = _SavedReading(
            options.decimal,
            options.thousands,
            list(options.missing) if options.names_missing else None,
            options.similar_labels,
            options.date_order,
            options.censored,
            list(options.numeric) or None,
            {name: _saved(own) for name, own in (self.types or {}).items()},
        )
        return msgspec.to_builtins(saved)

    def type_of(self, name: str) -> ColumnType | None:
        """Return how a column was read as numbers, whatever the letter case of its name."""
        types = self.types or {}
        found = [name] if name in types else matching_names(name, types)
        return types[found[0]] if len(found) == 1 else None

    def recalled(self, given: _Options) -> tuple[_Options, list[str]]:
        """Fill in the options that are not given, and list those as flags.

        The two marks go together, so that either of them overrides both.
        """
        old, default, taken = self.options, CellOptions(), {}
        for name in (each.name for each in fields(CellOptions)):
            group = ("decimal", "thousands") if name in ("decimal", "thousands") else (name,)
            is_open = all(getattr(given, each) == getattr(default, each) for each in group)
            if is_open and getattr(old, name) != getattr(default, name):
                taken[name] = getattr(old, name)
        flags = [
            f"--{name.replace('_', '-')} {each!r}"
            for name, value in taken.items()
            for each in (value if isinstance(value, tuple) else [value])
        ]
        taken["numeric"] = tuple(dict.fromkeys([*old.numeric, *given.numeric]))
        return replace(given, **taken), flags

    @property
    def matches_similar(self) -> bool:
        """Whether a classifier reads 'Male' as its level 'male'. One with no record does not."""
        policy = self.options.similar_labels
        return policy == "merge" or (policy is None and self.types is not None)


def _saved(own: ColumnType) -> _SavedType:
    kind: Any = own.kind if own.kind in ("date", "time") else "number"
    decimal: Any = own.decimal if own.decimal == "," or own.thousands else None
    return _SavedType(kind, own.unit, decimal, own.thousands, own.date_order)  # type: ignore[arg-type]
