"""The labels of groups and classes."""

import csv
import re
import unicodedata
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ...aliases import Array, Index
from ...errors import InputError
from ...names import find_levels, quoted, tidy, unseen
from .cells import BadCell, holds_numbers
from .options import ReadOptions


class Labels:
    """Numbers the labels of one column as they are met, and catches a label spelt two ways."""

    def __init__(self, column: str, options: ReadOptions) -> None:
        self.names: list[str] = []
        self._column, self._options = column, options
        self._codes: dict[str, int] = {}

    def code(self, label: str) -> int:
        """Return the position of a tidied label in ``names``, adding it if it is new."""
        policy = self._options.similar_labels
        code = self._codes.setdefault(label if policy == "keep" else _key(label), len(self.names))
        if code == len(self.names):
            self.names.append(label)
        elif policy is None and label != self.names[code]:
            raise InputError(
                f"column {quoted(self._column)} has the labels {quoted(self.names[code])} and "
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
                f"column {quoted(self._column)} has type {column.type}, which gives no labels"
            ) from error
        encoded = column.dictionary_encode(null_encoding="encode")
        texts = [tidy(text or "") for text in encoded.dictionary.cast(pa.string()).to_pylist()]
        missing = {"", *self._options.missing}
        codes = [-1 if text in missing else self.code(text) for text in texts]
        return np.array(codes, dtype=np.intp)[encoded.indices.to_numpy()]


class JointLabels:
    """Numbers the combinations of several columns' labels, and names each as "OJ, 0.5"."""

    def __init__(self, columns: Sequence[str], options: ReadOptions) -> None:
        self.names: list[str] = []
        self._registers = [Labels(column, options) for column in columns]
        self._codes: dict[tuple[int, ...], int] = {}

    def code(self, label: str) -> int:
        """Return the position of a name that another register of these columns gave."""
        parts = next(csv.reader([label], skipinitialspace=True))
        return self._joint(tuple(map(Labels.code, self._registers, parts)))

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
    options: ReadOptions
    unused: Collection[str] = ()

    def __call__(self, column: pa.Array) -> Array:
        register = Labels(self.column, replace(self.options, similar_labels="keep"))
        codes, known = register.encode(column), [*self.levels, *self.unused]
        found = find_levels(known, register.names)
        if self.options.similar_labels == "merge":
            similar = find_levels([_key(str(each)) for each in known], map(_key, register.names))
            found = np.where(found < 0, similar, found)
        for code in np.flatnonzero(found < 0)[:1]:
            raise BadCell(int(np.argmax(codes == code)), unseen(register.names[code], self.levels))
        return np.append(np.where(found < len(self.levels), found, np.nan), np.nan)[codes]


def _key(label: str) -> str:
    """Return what 'Male', 'male.' and 'ｍａｌｅ' have in common, and '1' and '1.0'."""
    folded = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    return re.sub(r"\.0*$", "", folded)
