"""Refusing rows that a saved posterior has already learnt from, since they would count twice.

Rows that equal an earlier batch are refused only if new ones would hardly have done so. Two
batches of coin flips often have equal counts.
"""

import math
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import EstimationWarning, InputError
from ..gaussian.partitions import is_partitioned
from ..saving import LearntBatch, Provenance
from .fingerprints import CELLS, COLUMNS, EXACT, SEQUENCE, Fingerprinter, NewBatch

UNLIKELY = 0.01
"""The chance of a coincidence below which a file in the same order is refused, and any other
match is warned of. It is the default ``alpha`` of a verdict."""
NEGLIGIBLE = 1e-6
"""The chance below which any match is refused. It is far lower, since quotas and balanced designs
make equal counts more likely than sampling does."""
_RECORDED_CELLS = 1 << 14
"""``update`` hashes no more of a table than this, so that a large one is no slower."""
_RECORDED_BATCHES = 1000
"""``update`` then forgets the oldest. This many take about 150 kB of a saved file."""


class _Match(NamedTuple):
    chance: float
    is_in_order: bool
    rows: int


def fingerprinter(prior: Any, width: int, earlier: Sequence[LearntBatch]) -> Fingerprinter:
    """Prepare to hash the ``width`` numbers that each row is read as."""
    likelihood = prior._likelihood(prior)
    predictors = width - 1 if likelihood.has_predictors else 0
    return Fingerprinter(predictors, likelihood.is_verbatim, earlier)


def after_update(prior: Any, data: Any, summary: Any, is_allowed: bool) -> Provenance:
    """Return a prior's history with these rows in it, unless the file that it came from has them.

    Statistics have no rows to hash, and a single row is too cheap an update to hash.
    """
    history, saved = prior._provenance, prior._saved_batches
    has_rows = isinstance(data, np.ndarray | list | tuple) or hasattr(data, "iloc")
    if not has_rows or is_partitioned(data) or data is summary or summary.n < 2:
        return history
    most = max(_RECORDED_CELLS // math.prod(next(iter(prior._shapes().values()))), 2)
    most = max([most, *(batch.rows for batch in saved)])
    rows = prior._likelihood(prior).to_table(data, most)
    taken = fingerprinter(prior, rows.shape[1], saved)
    taken.add(rows)
    if not taken.rows:
        return history
    if taken.starts and not is_allowed:
        for doubt in check_repeats([taken.whole()], taken):
            warnings.warn(doubt, EstimationWarning, stacklevel=3)
    kept = max(len(history.batches), _RECORDED_BATCHES)
    return Provenance(history.reading, (*history.batches, taken.learnt())[-kept:])


def check_repeats(
    batches: Sequence[NewBatch],
    taken: Fingerprinter,
    is_whole_prior: bool = False,
    is_allowed: bool = False,
) -> list[str]:
    """Refuse rows that the prior holds already, or return any warning about them.

    ``batches`` are the whole table and then its files. It ``is_whole_prior`` if the prior has the
    statistics of these rows alone.
    """
    whole, earlier = batches[0], taken.earlier
    matches = [*_matches(earlier, batches), *_matches(earlier, taken.starts, len(taken.files) or 1)]
    if is_whole_prior:
        matches.append(_Match(math.exp(whole.log_chances[EXACT]), False, whole.rows))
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
    earlier: Sequence[LearntBatch], batches: Sequence[NewBatch], started_files: int = 0
) -> Iterator[_Match]:
    """Find equal fingerprints. Each chance is times the pairs tried (Bonferroni's bound).

    With ``started_files``, the batches are the first rows of some of so many files.
    """
    known = defaultdict(list)
    for old in earlier:
        for kind, digest in old.digests.items():
            known[old.rows, kind, digest].append(old)
    old_sizes = Counter(batch.rows for batch in earlier)
    new_sizes = Counter(batch.rows for batch in batches)
    for batch in batches:
        pairs = old_sizes[batch.rows] * (started_files or new_sizes[batch.rows])
        for kind, log_chance in batch.log_chances.items():
            for old in known[batch.rows, kind, batch.digests[kind]]:
                chance, is_in_order = pairs * math.exp(log_chance), kind == SEQUENCE
                if is_in_order and started_files and batch.is_sorted:
                    continue
                if chance >= UNLIKELY and _agree(old, batch, EXACT) is False:
                    continue  # Rounding has made different values alike.
                if not (_agree(old, batch, COLUMNS) and _agree(old, batch, CELLS) is False):
                    yield _Match(chance, is_in_order and not started_files, batch.rows)
                elif chance < NEGLIGIBLE and not (is_in_order and batch.is_sorted):
                    # Other columns, such as dates, say that the rows are new. That outweighs
                    # an equal order, which may be a design's, but not equal measurements.
                    yield _Match(1.0 if is_in_order else chance, is_in_order, batch.rows)


def _agree(old: LearntBatch, new: NewBatch, kind: str) -> bool | None:
    """Compare one kind of fingerprint, or return None unless both have it."""
    if kind not in old.digests or kind not in new.digests:
        return None
    return old.digests[kind] == new.digests[kind]
