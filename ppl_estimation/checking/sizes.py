"""The draws beside a sample of the posterior, scalar by scalar: which are off, and by how much."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..aliases import Array
from ..criticism.comparison import Summary, of_draws
from ..criticism.curves import Curve, density_of
from ..verdict.moments import Discrepancy, Reference
from ..verdict.run import Run

_MOST_DRAWN = 12
_MOST_WITH_ERRORS = 200
_FEW_VALUES = 40


class Error(NamedTuple):
    """An estimate of an error, and its standard error."""

    size: float
    se: float


@dataclass(frozen=True)
class Scalar:
    """One scalar's draws, and those that stand for the posterior."""

    name: str
    sampled: Summary
    reference: Summary | None
    centre: Error | None
    """In posterior sd."""
    spread: Error | None
    """As a share of the posterior's."""
    is_blamed: bool
    figures: dict[str, Any]
    """The Monte Carlo errors, ESS, R-hat and chains, for those that are tabulated."""
    curves: tuple[Curve, Curve | None] | None
    is_whole: bool

    @property
    def draws(self) -> Array | None:
        return self.figures.get("draws")

    @property
    def ess(self) -> float | None:
        return self.figures.get("ess")

    def to_dict(self) -> dict[str, Any]:
        """Return an entry of ``parameters`` in ``result.json``, for a model with no exact one."""
        mcse = self.figures.get("mcse")
        return {
            "name": self.name,
            "exact": None,
            "sampled": self.sampled._asdict(),
            "mcse": mcse and mcse._asdict(),
            "ess": self.ess,
            "r_hat": self.figures.get("r_hat"),
            "reference": self.reference and self.reference._asdict(),
            "centre_error": self.centre and self.centre._asdict(),
            "spread_error": self.spread and self.spread._asdict(),
        }


def scalars_of(run: Run, reference: Reference | None, blamed: list[str]) -> list[Scalar]:
    """Describe each scalar. Those at fault, and then the smallest variables', have curves."""
    found = None if reference is None else Discrepancy(run.values, run.labels, reference)
    names, counts = np.unique([each.partition("[")[0] for each in run.labels], return_counts=True)
    sizes, faulty = dict(zip(names, counts, strict=True)), set(blamed)
    varying = [label for at, label in enumerate(run.labels) if np.ptp(run.values[..., at])]
    varying.sort(key=lambda label: sizes[label.partition("[")[0]])
    leading = list(dict.fromkeys(label for label in blamed + varying if label in run.labels))
    scalars = []
    for at, label in enumerate(run.labels):
        given = run.values[..., at]
        true = None if reference is None else reference.values[..., at]
        is_whole = bool((given == given.round()).all() and np.ptp(given) <= _FEW_VALUES)
        curve = _shares if is_whole else density_of
        is_drawn = label in leading[:_MOST_DRAWN]
        summary = _summary(given)
        scalars.append(
            Scalar(
                label,
                summary,
                None if true is None else _summary(true),
                Error(float(found.shift[at]), float(found.shift_error[at])) if found else None,
                Error(float(found.stretch[at]), float(found.stretch_error[at])) if found else None,
                label in faulty,
                of_draws(given, summary, False) if label in leading[:_MOST_WITH_ERRORS] else {},
                (curve(given), None if true is None else curve(true)) if is_drawn else None,
                is_whole,
            )
        )
    return scalars


def _summary(draws: Array) -> Summary:
    lower, upper = np.quantile(draws, [0.025, 0.975]).tolist()
    return Summary(float(draws.mean()), float(draws.std()), lower, upper)


def _shares(draws: Array) -> Curve:
    values, counts = np.unique(draws, return_counts=True)
    return Curve(values, counts / draws.size)
