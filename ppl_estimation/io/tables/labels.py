"""The labels of groups and classes."""

import re
import unicodedata

import numpy as np
import pyarrow as pa

from ...aliases import Index
from ...errors import InputError
from .cells import holds_numbers, quoted, tidy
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


def _key(label: str) -> str:
    """Return what 'Male', 'male.' and 'ｍａｌｅ' have in common, and '1' and '1.0'."""
    folded = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    return re.sub(r"\.0*$", "", folded)
