"""An exact posterior as the basis of a verdict."""

from dataclasses import replace

import numpy as np

from ...aliases import Array, Mask
from ...targets.exact import ExactPosterior, independent_groups, variables_of
from ..basis import Tests
from ..moments import Reference
from ..record import BasisName
from ..run import Criteria, Run
from .battery import Battery, Scored
from .findings import Explanation, outside_support
from .unrounding import unrounded

_MOST_DRAWS, _MOST_CELLS = 40_000, 8_000_000
"""The draws know a mean to 0.005 sd, and their values take at most 64 MB."""


class ExactBasis:
    """Maps draws to normal scores, and tests those.

    References
    ----------
    Rosenblatt (1952). Remarks on a multivariate transformation. Annals of Mathematical
    Statistics 23, 470–472.
    """

    name: BasisName = "exact"
    subject = "the exact posterior"

    def __init__(self, posterior: ExactPosterior) -> None:
        self._posterior, self.variables = posterior, variables_of(posterior)

    def continuous(self, run: Run) -> Mask:
        return np.ones(len(run.labels), bool)

    def compare(self, run: Run, criteria: Criteria) -> "ExactComparison":
        return ExactComparison(self._posterior, run, criteria)


class ExactComparison:
    """One run, with its normal scores under an exact posterior."""

    def __init__(self, posterior: ExactPosterior, run: Run, criteria: Criteria) -> None:
        variables = variables_of(posterior)
        if (arrays := unrounded(run.arrays, posterior)) is not None:
            run = replace(run, arrays=arrays, values=variables.stack(arrays))
        self.run, self._posterior, self._criteria = run, posterior, criteria
        self._scored = Scored.of(run, posterior)
        self.impossible = outside_support(self._scored)
        self.notes: list[str] = []
        self.limits: list[str] = []
        groups = independent_groups(posterior)
        if groups is not None and max(map(len, groups), default=1) < len(variables.elements()):
            self.notes.append(
                "The reference gives marginals, so dependence between them was not checked."
            )

    def reference(self, start: Reference | None = None) -> Reference:
        return exact_reference(self._posterior)

    def test(self) -> Tests:
        scored, alpha = self._scored, self._criteria.alpha
        battery, findings = Battery(scored), []
        if battery.p_value < alpha:
            findings = Explanation(scored, battery, self._posterior, alpha).findings()
        detectable, scales = battery.detectable_errors(alpha), _scales(scored)
        return Tests(
            battery.p_value,
            findings,
            scored.labels,
            battery.times,
            detectable,
            scales,
            _hints(scored),
        )


def exact_reference(posterior: ExactPosterior) -> Reference:
    """Draw a sample so large that its own error hardly counts."""
    variables = variables_of(posterior)
    size = min(_MOST_DRAWS, _MOST_CELLS // len(variables.elements()))
    return Reference(variables.stack(posterior.sample(size, seed=0))[None])


def _scales(scored: Scored) -> Array:
    """Return how far each scalar moves for one unit of its normal score."""
    scores = scored.scores[..., : len(scored.elements)].clip(-40, 40)
    values, scores = (
        np.ptp(np.quantile(each, [0.02, 0.98], axis=(0, 1), method="nearest"), axis=0)
        for each in (scored.values, scores)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.nan_to_num(values / scores, nan=np.finfo(float).tiny)


def _hints(scored: Scored) -> list[str]:
    """Point to slips in handing over the draws that would explain a rejection."""
    chains, length, _ = scored.scores.shape
    if chains > length:
        return [f"There are {chains:,} chains of {length:,} draws. Are the axes (chain, draw)?"]
    wild = np.flatnonzero((np.abs(scored.scores) > 5.5).any(axis=(0, 2)))
    if wild.size and wild[0] == 0 and wild[-1] < length / 2:
        return ["The farthest draws all come at the start of their chains. Was warm-up left in?"]
    return []
