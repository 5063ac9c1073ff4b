"""A verdict on a sampler that we run ourselves, and so can run again."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from ..progress import announce
from .basis import Basis
from .decision import Judgement, judge
from .draws import as_draws
from .run import Criteria

Draws = TypeVar("Draws")

_CONFIRMING = 25
"""How many times lower the level of a longer run is."""
_LENGTHS = (4, 16)


def confirm(
    run: Callable[[int, int], Draws],
    basis: Basis,
    *,
    draws: int = 1000,
    seed: int | None,
    checks: int = 1,
    criteria: Criteria | None = None,
) -> tuple[Draws, Judgement]:
    """Sample and judge, and try anything but "agree" again on fresh, longer chains.

    Only a longer run can end in "disagree". There are at most two, each at a level of alpha / 25
    divided by ``checks``. So by default right models fail fewer than 1 time in 1,000 in all.

    Parameters
    ----------
    run : callable
        Takes the number of draws for each chain and a seed, and returns draws.
    checks : int
        The number of verdicts, such as groups, that share the false-alarm rate.
    """
    first_seed, *seeds = np.random.SeedSequence(seed).generate_state(1 + len(_LENGTHS)).tolist()
    result = run(draws, first_seed)
    criteria = criteria or Criteria()
    judgement = judge(as_draws(result, basis.variables), basis, criteria)
    stricter = criteria._replace(alpha=criteria.alpha / _CONFIRMING / checks)
    history: list[str] = []
    for factor, fresh_seed in zip(_LENGTHS, seeds, strict=True):
        verdict = judgement.verdict
        if verdict.status == "agree" or (history and verdict.status == "disagree"):
            break
        history.append(f'"{verdict.status}" with {verdict.diagnostics["draws"]:,} draws a chain')
        announce(f"Got {history[-1]}; confirming with {factor * draws:,}")
        result = run(factor * draws, fresh_seed)
        judgement = judge(as_draws(result, basis.variables), basis, stricter)
    if history:
        verdict = judgement.verdict
        note = (
            f"This verdict is from fresh chains of {verdict.diagnostics['draws']:,} draws, "
            f"run after {' and '.join(history)}."
        )
        judgement = replace(judgement, verdict=replace(verdict, notes=(*verdict.notes, note)))
    return result, judgement
