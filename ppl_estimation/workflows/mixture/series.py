"""A table read as one or more time series, and the path of states through it."""

import warnings
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...aliases import Array, Index
from ...errors import EstimationWarning, InputError
from ...estimators.hmm import GaussianHMM
from ...io.tables.selection import Selection
from .record import Chain, Stretch

MAX_VALUES = 10_000_000
"""Decoding needs a whole series in memory. Its rows times its columns and states are limited."""

_LISTED_STRETCHES = 1000
"""So that a path which changes at every step does not fill ``result.json``. All are counted."""


class Series(NamedTuple):
    """Every row, with each sequence's together and in the order of the file."""

    rows: Array
    file_rows: Index
    lengths: Index
    sequences: NDArray[np.object_]
    times: NDArray[np.object_]

    @classmethod
    def read(cls, by_sequence: Selection, by_time: Selection | None, states: int) -> Self:
        """Read two selections of the same columns, labelled by sequence and by time."""
        most = MAX_VALUES // (len(by_sequence.columns) + states)
        rows, sequences = _read_all(by_sequence, most)
        times = _read_all(by_time, most)[1] if by_time else np.full(len(rows), None)
        codes, _ = pd.factorize(sequences)
        if by_sequence.label is None:
            codes = np.zeros(len(rows), dtype=np.intp)
        elif codes.min() < 0:
            raise InputError(
                f"column {by_sequence.label!r} is empty in data row {codes.argmin() + 1}; "
                "every step needs a sequence"
            )
        order, lengths = np.argsort(codes, kind="stable"), np.bincount(codes)
        if by_sequence.label is not None and lengths.max() == 1:
            raise InputError(
                f"column {by_sequence.label!r} puts every row in a sequence of its own"
            )
        return cls(rows[order], order, lengths, sequences[order], times[order])

    def warn_of_disorder(self) -> None:
        """Warn if times that are numbers or ISO dates ever go back within a sequence."""
        times = pd.Series(pd.to_numeric(self.times, errors="coerce"))
        if times.isna().all():
            times = pd.Series(pd.to_datetime(self.times, "coerce", format="ISO8601", utc=True))
        earlier = times.groupby(np.repeat(np.arange(len(self.lengths)), self.lengths)).shift()
        for step in np.flatnonzero(times < earlier)[:1]:
            warnings.warn(
                f"time goes back from {self.times[step - 1]} to {self.times[step]} in data row "
                f"{self.file_rows[step] + 1}, but rows are taken in the order of the file; sort "
                "them, or tell several series apart with --sequence",
                EstimationWarning,
                stacklevel=2,
            )

    def head(self, steps: int) -> tuple[Array, Index]:
        """Return the first rows, and the lengths of the sequences in them."""
        lengths = np.diff(np.minimum(np.cumsum(self.lengths), steps), prepend=0)
        return self.rows[:steps], lengths[lengths > 0]

    def chain(self, model: GaussianHMM, path: Index) -> Chain:
        """Describe the transitions, and the stretches of a decoded path."""
        ends = np.union1d(np.flatnonzero(np.diff(path)) + 1, np.cumsum(self.lengths))
        stretches = [
            Stretch(
                state=int(path[first]) + 1,
                sequence=self.sequences[first],
                first_row=int(self.file_rows[first]) + 1,
                last_row=int(self.file_rows[end - 1]) + 1,
                first_time=self.times[first],
                last_time=self.times[end - 1],
                steps=int(end - first),
            )
            for first, end in zip([0, *ends], ends[:_LISTED_STRETCHES], strict=False)
        ]
        with np.errstate(divide="ignore"):
            stay = 1 / (1 - np.diagonal(model.transmat_))
        return Chain(
            model.startprob_, model.transmat_, stay, len(self.lengths), len(ends), stretches
        )


def _read_all(selection: Selection, most: int) -> tuple[Array, NDArray[np.object_]]:
    values, labels, count = [], [], 0
    for batch in selection.batches():
        if (count := count + len(batch.values)) > most:
            raise InputError(
                f"a time series of {len(selection.columns)} column(s) is limited to {most:,} rows; "
                "use fewer columns, or end it earlier with --last-row"
            )
        values.append(batch.values)
        labels.append(np.full(len(batch.values), None) if batch.labels is None else batch.labels)
    return np.concatenate(values), np.concatenate(labels)
