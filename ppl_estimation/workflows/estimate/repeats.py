"""Refusing rows that a prior has already learnt from, since they would count twice.

Rows that equal an earlier batch are refused only if new ones would hardly have done so. Two
batches of coin flips often have equal counts.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ...conjugate.operations import noise_variances, noninformative_like
from ...conjugate.regression import saved_design
from ...errors import InputError
from ...io.tables.fingerprints import (
    CELLS,
    COLUMNS,
    EXACT,
    SEQUENCE,
    SORTED,
    Fingerprinter,
    with_cells,
)
from ...io.tables.summary import Summary
from ...io.tables.table import Table
from ...saving import LearntBatch
from .plan import Plan
from .problem import Problem

UNLIKELY = 0.01
"""The chance of a coincidence below which a file in the same order is refused, and any other
match is warned of. It is the default ``alpha`` of a verdict."""
NEGLIGIBLE = 1e-6
"""The chance below which any match is refused. It is far lower, since quotas and balanced designs
make equal counts more likely than sampling does."""
_MOST_CELLS = 200_000
"""A larger table is not read again for its other columns. This many take about half a second."""
_SAME_DENSITY = 1e-6
"""Log densities differ by less through rounding, and by about 1 for another sample."""


class _Match(NamedTuple):
    chance: float
    is_in_order: bool
    rows: int


def fingerprinter(plan: Plan, earlier: Sequence[LearntBatch]) -> Fingerprinter:
    """Prepare to take fingerprints as the table is read."""
    design, sizes = saved_design(plan.flat), sorted({batch.rows for batch in earlier})
    if design is None:
        return Fingerprinter(0, plan.selection.derivation is None, sizes)
    return Fingerprinter(len(plan.columns) - 1, design.response in design.outcomes, sizes)


def batches_of(table: Table, plan: Plan, summary: Summary) -> list[LearntBatch]:
    """Return the fingerprints of the whole table and then, if it has several, of its files."""
    taken = summary.fingerprints
    if taken is None or not taken.rows:
        return []
    whole, design = taken.whole(), saved_design(plan.flat)
    outcomes = design.outcomes if design else plan.columns
    is_telling = whole.fingerprints[EXACT].log_chance < np.log(NEGLIGIBLE**2)
    has_more = len(table.columns) > len(outcomes)
    if has_more and not is_telling and summary.rows * len(table.columns) <= _MOST_CELLS:
        # A column that the model does not use need not be readable.
        with suppress(ValueError, TypeError):
            whole = with_cells(whole, table, outcomes)
    return [whole, *taken.files] if len(taken.files) > 1 else [whole]


def check_repeats(
    earlier: Sequence[LearntBatch],
    batches: Sequence[LearntBatch],
    summary: Summary,
    problems: Sequence[Problem],
    is_allowed: bool,
) -> list[str]:
    """Refuse rows that the prior holds already, or return any warning about them."""
    if not batches or summary.fingerprints is None:
        return []
    whole = batches[0]
    matches = [*_matches(earlier, batches), *_matches(earlier, summary.fingerprints.starts, True)]
    if not earlier and all(map(_made_its_prior, problems)):
        matches.append(_Match(np.exp(whole.fingerprints[EXACT].log_chance), False, whole.rows))
    certain = [m for m in matches if m.chance < (UNLIKELY if m.is_in_order else NEGLIGIBLE)]
    possible = [m for m in matches if m.is_in_order or m.chance < UNLIKELY]
    if not possible:
        return []
    count = max(match.rows for match in certain or possible)
    which = f"these {count:,}" if count == whole.rows else f"{count:,} of these"
    if not certain:
        return [
            f"The prior has learnt from the same values as {which} row(s). That may be chance; "
            "if they are the same rows, they now count twice."
        ]
    if is_allowed:
        return [f"The prior had already learnt from {which} row(s), so they count twice."]
    raise InputError(
        f"the prior has already learnt from {which} row(s), and counting them twice would make "
        "the posterior too narrow; give only new rows, or insist with --allow-repeats (in Python, "
        "allow_repeats=True)"
    )


def _matches(
    earlier: Sequence[LearntBatch], batches: Sequence[LearntBatch], are_starts: bool = False
) -> Iterator[_Match]:
    """Find equal fingerprints. Each chance is times the pairs tried (Bonferroni's bound)."""
    known = defaultdict(list)
    for batch in earlier:
        for kind, fingerprint in batch.fingerprints.items():
            known[batch.rows, kind, fingerprint.digest].append(batch)
    old_sizes, new_sizes = (Counter(batch.rows for batch in each) for each in (earlier, batches))
    for batch in batches:
        pairs = old_sizes[batch.rows] * new_sizes[batch.rows]
        for kind, fingerprint in batch.fingerprints.items():
            for old in known[batch.rows, kind, fingerprint.digest]:
                chance = pairs * np.exp(old.fingerprints[kind].log_chance)
                is_in_order = kind in (SEQUENCE, SORTED)
                if chance >= UNLIKELY and _agree(old, batch, EXACT) is False:
                    continue  # Rounding has made different values alike.
                if not (_agree(old, batch, COLUMNS) and _agree(old, batch, CELLS) is False):
                    yield _Match(chance, is_in_order and not are_starts, batch.rows)
                elif chance < NEGLIGIBLE and kind != SORTED:
                    # Other columns, such as dates, say that the rows are new. That outweighs
                    # an equal order, which may be a design's, but not equal measurements.
                    yield _Match(1.0 if is_in_order else chance, is_in_order, batch.rows)


def _agree(old: LearntBatch, new: LearntBatch, kind: str) -> bool | None:
    """Compare one kind of fingerprint, or return None unless both have it."""
    if kind not in old.fingerprints or kind not in new.fingerprints:
        return None
    return old.fingerprints[kind].digest == new.fingerprints[kind].digest


def _made_its_prior(problem: Problem) -> bool:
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
