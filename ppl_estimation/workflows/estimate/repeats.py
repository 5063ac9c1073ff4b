"""The fingerprints of a table and its files, by which ``estimate`` knows rows that it has seen."""

import hashlib
from collections.abc import Sequence
from contextlib import closing, suppress

import numpy as np
import pandas as pd

from ...conjugate.fingerprints import EXACT, Fingerprinter, Hashes, NewBatch, with_cells
from ...conjugate.operations import noise_variances, noninformative_like
from ...conjugate.regression import saved_design
from ...conjugate.repeats import NEGLIGIBLE
from ...io.tables.source import explained
from ...io.tables.table import Table
from ...names import name_key
from .plan import Plan
from .problem import Problem

_MOST_CELLS = 200_000
"""A larger table is not read again for its other columns. This many take about half a second."""
_SAME_DENSITY = 1e-6
"""Log densities differ by less through rounding, and by about 1 for another sample."""


def batches_of(table: Table, plan: Plan, taken: Fingerprinter, rows: int) -> list[NewBatch]:
    """Return the fingerprints of the whole table and then, if it has several, of its files."""
    whole, design = taken.whole(), saved_design(plan.flat)
    outcomes = design.outcomes if design else plan.columns
    is_telling = whole.log_chances[EXACT] < np.log(NEGLIGIBLE**2)
    has_more = len(table.columns) > len(outcomes)
    if has_more and not is_telling and rows * len(table.columns) <= _MOST_CELLS:
        names = sorted(table.columns, key=name_key)
        keys = np.array([_text_hash(name_key(name)) for name in names], np.uint64)
        # A column that the model does not use need not be readable.
        with suppress(ValueError, TypeError):
            whole = with_cells(whole, _cells(table, names), keys, np.isin(names, outcomes))
    return [whole, *taken.files] if len(taken.files) > 1 else [whole]


def _cells(table: Table, names: Sequence[str]) -> Hashes:
    """Read a table again, and hash each of its cells."""
    hashes = []
    for source, positions in table.parts(names):
        with explained(source.name), closing(source.chunks(positions)) as chunks:
            for chunk in chunks:
                hashes.append(np.column_stack([_cell_hashes(x.to_pandas()) for x in chunk.columns]))
    return np.vstack(hashes)


def _cell_hashes(column: pd.Series) -> Hashes:
    """Hash cells alike whether a format holds them as text, numbers, flags or dates."""

    def spelt(cell: str) -> str:
        try:
            return f"{float(cell) + 0.0:.12g}"
        except ValueError:
            return cell.strip().casefold().removesuffix(" 00:00:00")

    codes, distinct = pd.factorize(column.astype(str).where(column.notna(), ""))
    texts = (spelt(cell) for cell in distinct)
    return np.array([_text_hash(text or "nan") for text in texts], np.uint64)[codes]


def _text_hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def made_its_prior(problem: Problem) -> bool:
    """Tell, for a prior that has no fingerprints, whether it is the posterior of these rows alone.

    That takes an unknown variance, since new rows often share a sum or a count with the old.
    """
    prior = problem.prior
    if prior.n != problem.data.n or not prior.is_proper or not noise_variances(prior):
        return False
    alone = noninformative_like(prior).update(problem.data)
    if not alone.is_proper:
        return False
    points = prior.sample(3, seed=0)
    return bool(np.abs(alone.log_density(points) - prior.log_density(points)).max() < _SAME_DENSITY)
