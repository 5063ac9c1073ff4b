"""An exact posterior as the basis of a verdict."""

import numpy as np

from ...aliases import Array
from ...targets.exact import ExactPosterior, independent_groups, variables_of
from ..decision import Criteria, Run, Tests
from ..record import Finding
from .battery import Battery, Scored
from .findings import Explanation, outside_support


class ExactBasis:
    """Maps draws to normal scores, and tests those.

    References
    ----------
    Rosenblatt (1952). Remarks on a multivariate transformation. Annals of Mathematical
    Statistics 23, 470–472.
    """

    def __init__(self, posterior: ExactPosterior) -> None:
        self._posterior, self.variables = posterior, variables_of(posterior)
        self._last: tuple[Run, Scored] | None = None
        self.notes = []
        groups = independent_groups(posterior)
        if groups is not None and max(map(len, groups), default=1) < len(self.variables.elements()):
            self.notes.append(
                "The reference gives marginals, so dependence between them was not checked."
            )

    def _scored(self, run: Run) -> Scored:
        if self._last is None or self._last[0] is not run:
            self._last = run, Scored.of(run, self._posterior)
        return self._last[1]

    def impossible(self, run: Run) -> list[Finding]:
        return outside_support(self._scored(run))

    def test(self, run: Run, criteria: Criteria) -> Tests:
        scored, alpha = self._scored(run), criteria.alpha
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
