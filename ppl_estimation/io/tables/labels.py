"""The labels of groups, classes and categories, numbered as they stream past."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ...aliases import Array, Index
from ...columns.numbers import holds_numbers
from ...columns.options import BadCell, CellOptions
from ...errors import InputError
from ...names import find_levels, label_key, level_text, listed, quoted, tidy, unseen
from .options import split_names

_LIKE_LABELS = ("NA", "N/A", "n/a", "null", "Null", "NULL", "NAN")
"""Codes for missing that are also North America, Namibia, sodium, a null allele or an answer."""

_LABEL_SHARE = 0.1
"""From this share of the rows such a code is warned of, whatever the other labels look like."""


class Labels:
    """Numbers the labels of one column as they are met, and catches a label spelt two ways.

    A label that is similar to one of the ``known``, from an earlier fit, takes its spelling.
    """

    def __init__(self, column: str, options: CellOptions, known: Sequence[str] = ()) -> None:
        self.names: list[str] = []
        self.column, self._options, self._known = column, options, list(dict.fromkeys(known))
        self._codes: dict[str, int] = {}
        self._spellings: dict[str, int] = {}
        self._rows, self._missing = 0, Counter[str]()

    def code(self, label: str) -> int:
        """Return the position of a tidied label in ``names``, adding it if it is new."""
        if label not in self._spellings:
            self._spellings[label] = self._new_spelling(label)
        return self._spellings[label]

    def _new_spelling(self, label: str) -> int:
        policy = self._options.similar_labels
        if self._known and policy != "keep":
            (at,) = find_levels(self._known, [label], similar=True)
            label = label if at < 0 else self._known[at]
        key = label if policy == "keep" else label_key(label)
        code = self._codes.setdefault(key, len(self.names))
        if code == len(self.names):
            self.names.append(label)
        elif policy is None and level_text(label) != level_text(self.names[code]):
            raise InputError(
                f"column {quoted(self.column)} has the labels {quoted(self.names[code])} and "
                f"{quoted(label)}, which differ only in case or form; "
                "pass --similar-labels merge, or --similar-labels keep"
            )
        return code

    def encode(self, column: pa.Array) -> Index:
        """Return each cell's position in ``names``, or -1 where it has no label."""
        try:
            if not holds_numbers(column.type):
                column = column.cast(pa.string())
        except pa.ArrowException as error:
            raise InputError(
                f"column {quoted(self.column)} has type {column.type}, which gives no labels"
            ) from error
        encoded = column.dictionary_encode(null_encoding="encode")
        texts = [tidy(text or "") for text in encoded.dictionary.cast(pa.string()).to_pylist()]
        index, missing = encoded.indices.to_numpy(), {"", *self._options.missing}
        if not self._options.names_missing:
            missing.difference_update(self._known)
        self._rows += len(index)
        for at, text in enumerate(texts):
            if text in missing:
                self._missing[text] += int(np.count_nonzero(index == at))
        codes = [-1 if text in missing else self.code(text) for text in texts]
        return np.array(codes, dtype=np.intp)[index]

    def count_as_read(self, other: "Labels") -> None:
        """Add to the counts behind ``doubts`` those of another file."""
        self._rows += other._rows
        self._missing += other._missing

    def doubts(self) -> list[str]:
        """Warn of an NA that may be a label.

        It may be if many rows have it, if the other labels are codes in capitals, or if the column
        also has empty cells, which are then its way to mark a missing value.
        """
        if self._options.names_missing or all(map(_is_number, self.names)):
            return []
        are_codes = 2 * sum(map(_is_code, self.names)) >= len(self.names)
        return [
            f"Warning: column {quoted(self.column)} has {quoted(text)} in {count:,} row(s), which "
            f"is read as missing, beside the labels {listed(self.names, 3)}; if it is a label too, "
            f"pass --missing '', and if not, --missing {quoted(text)}."
            for text, count in self._missing.items()
            if text in _LIKE_LABELS
            and (
                count >= _LABEL_SHARE * self._rows
                or (are_codes and text.isupper())
                or "" in self._missing
            )
        ]


def too_few_labels(fact: str, remedy: str, doubts: Sequence[str], column: str) -> InputError:
    """Refuse a column of one label. If its NA may be the other, that is the remedy to give."""
    start = f"Warning: column {quoted(column)} "
    own = (f"it {each.removeprefix(start)[:-1]}" for each in doubts if each.startswith(start))
    return InputError(f"column {quoted(column)} {fact}; {next(own, remedy)}")


def _is_number(label: str) -> bool:
    return re.fullmatch(r"-?[\d.]+|true|false", label, re.IGNORECASE) is not None


def _is_code(label: str) -> bool:
    return 2 <= len(label) <= 5 and label.isupper()


class JointLabels:
    """Numbers the combinations of several columns' labels, and names each as "OJ, 0.5"."""

    def __init__(
        self, columns: Sequence[str], options: CellOptions, known: Sequence[str] = ()
    ) -> None:
        self.names: list[str] = []
        parts = [own for own in map(split_names, known) if len(own) == len(columns)]
        self._registers = [
            Labels(column, options, [own[at] for own in parts]) for at, column in enumerate(columns)
        ]
        self._codes: dict[tuple[int, ...], int] = {}

    def code(self, label: str) -> int:
        """Return the position of a name that another register of these columns gave."""
        return self._joint(tuple(map(Labels.code, self._registers, split_names(label))))

    def encode(self, *columns: pa.Array) -> Index:
        """Return each row's position in ``names``, or -1 where any of its labels is missing."""
        codes = np.array(list(map(Labels.encode, self._registers, columns)))
        joint = np.zeros(codes.shape[1], dtype=np.int64)
        for own in codes + 1:
            encoded = pa.array(joint * (own.max() + 1) + own).dictionary_encode()
            joint = encoded.indices.to_numpy().astype(np.int64)
        example = np.empty(joint.max() + 1, dtype=np.intp)
        example[joint] = np.arange(len(joint))
        found = [-1 if -1 in own else self._joint(tuple(own)) for own in codes.T[example].tolist()]
        return np.array(found, dtype=np.intp)[joint]

    def count_as_read(self, other: "JointLabels") -> None:
        """Add to the counts behind ``doubts`` those of another file."""
        for own, theirs in zip(self._registers, other._registers, strict=True):
            own.count_as_read(theirs)

    def doubts(self) -> list[str]:
        """Warn of an NA that may be a label, in any of the columns."""
        return [doubt for own in self._registers for doubt in own.doubts()]

    def _joint(self, codes: tuple[int, ...]) -> int:
        if codes not in self._codes:
            self._codes[codes] = len(self.names)
            parts = (own.names[code] for own, code in zip(self._registers, codes, strict=True))
            self.names.append(", ".join(map(_as_field, parts)))
        return self._codes[codes]


def _as_field(label: str) -> str:
    """Quote a label as CSV would, so that different combinations never share a name."""
    return '"{}"'.format(label.replace('"', '""')) if re.search('[,"\r\n]', label) else label


@dataclass(frozen=True)
class KnownLevels:
    """Reads labels as their positions among ``levels``. Those in ``unused`` count as missing."""

    column: str
    levels: Sequence[Hashable]
    options: CellOptions
    unused: Collection[str] = ()

    def __call__(self, cells: pa.Array) -> Array:
        positions, new = self.match(cells)
        for label, rows in new.items():
            remedy = f"correct it, or pass --missing {quoted(label)}"
            raise BadCell(int(rows[0]), unseen(label, self.levels), remedy)
        return positions

    def match(self, cells: pa.Array) -> tuple[Array, dict[str, Index]]:
        """Return the positions, with NaN for a new label too, and the rows of each new label."""
        known = [*self.levels, *self.unused]
        as_written = replace(self.options, similar_labels="keep")
        register = Labels(self.column, as_written, [str(each) for each in known])
        codes = register.encode(cells)
        found = find_levels(known, register.names, similar=self.options.similar_labels != "keep")
        positions = np.where((found >= 0) & (found < len(self.levels)), found, np.nan)
        rows = np.flatnonzero(np.append(found < 0, False)[codes])
        rows = rows[np.argsort(codes[rows], kind="stable")]
        distinct, starts = np.unique(codes[rows], return_index=True)
        new = zip((register.names[at] for at in distinct), np.split(rows, starts[1:]), strict=False)
        return np.append(positions, np.nan)[codes], dict(new)
