"""What kind of values a column holds, judged by its first ones."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

import pyarrow as pa

from ...names import tidy
from .cells import holds_numbers, holds_text, is_boolean, looks_numeric

JUDGED_VALUES = 1000
Kind = Literal["text", "mixed", "boolean", "integer", "number", "other"]


class FirstValues(NamedTuple):
    """Some values that are not missing, as text, and the type in which the file holds them."""

    texts: list[str]
    type: pa.DataType

    @property
    def kind(self) -> Kind:
        """Text is what is mostly not numbers, and mixed has some such. Dates are "other"."""
        if not _is_legible(self.type):
            return "other"
        if self.texts and all(map(is_boolean, self.texts)):
            return "boolean"
        if words := self.words:
            return "text" if 2 * len(words) > len(self.texts) else "mixed"
        is_whole = all(re.fullmatch(r"[+-]?\d+", text) for text in self.texts)
        return "integer" if is_whole and not pa.types.is_floating(self.type) else "number"

    @property
    def words(self) -> list[str]:
        """The values that are not numbers."""
        return [text for text in self.texts if not looks_numeric(text)]


def as_text(column: pa.Array, missing: Sequence[str]) -> list[str]:
    """Return the first values that are not missing, or the name of a type that has no numbers."""
    if not _is_legible(column.type):
        return [str(column.type)]
    found: list[str] = []
    for start in range(0, len(column), JUDGED_VALUES):
        cells = column[start : start + JUDGED_VALUES].drop_null().cast(pa.string()).to_pylist()
        found += [text for text in map(tidy, filter(None, cells)) if text and text not in missing]
        if len(found) >= JUDGED_VALUES:
            break
    return found


def _is_legible(kind: pa.DataType) -> bool:
    return holds_numbers(kind) or holds_text(kind) or pa.types.is_boolean(kind)
