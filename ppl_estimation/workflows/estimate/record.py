"""The result of ``estimate``."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ...conjugate.family import Conjugate
from ...conjugate.operations import document
from ...conjugate.storage import Saved
from ...criticism.comparison import Parameter
from ...criticism.curves import Sharpening
from ...verdict.record import Verdict
from .contrasts import Comparison
from .discrete import Shares
from .model_fit import ModelFit
from .point_estimates import PointEstimates
from .predictions import Predictions
from .predictive import Predictive
from .sensitivity import Sensitivity

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class Fit:
    """One group's posterior, and all that is said of it. Only the first groups are drawn."""

    group: str | None
    rows_used: int
    rows_dropped: int
    prior: Conjugate
    posterior: Conjugate
    log_evidence: float | None
    parameters: list[Parameter]
    noise: dict[str, Parameter]
    """Each variance's root, by the name of the variance."""
    sensitivity: list[Sensitivity]
    verdict: Verdict | None
    estimates: PointEstimates
    model_fit: ModelFit
    notes: list[str]
    warnings: list[str]
    sharpening: Sharpening | None = None
    predictive: Predictive | Shares | None = None

    @property
    def locations(self) -> list[Parameter]:
        """The means, coefficients, proportions or rate."""
        variables = self.posterior.variables
        return self.parameters[: len(variables.elements(next(iter(variables))))]

    @property
    def shown(self) -> list[Parameter]:
        """The locations, then the noise as sds, and then any covariances."""
        locations = self.locations
        rest = [each for each in self.parameters[len(locations) :] if each.name not in self.noise]
        return [*locations, *self.noise.values(), *rest]

    def to_dict(self) -> dict[str, Any]:
        """Return an entry of ``fits`` in ``result.json``."""
        points = self.estimates
        return {
            "group": self.group,
            "status": "done" if self.verdict is None else self.verdict.status,
            "rows_used": self.rows_used,
            "rows_dropped": self.rows_dropped,
            "parameters": [
                each.to_dict()
                | {kind: values.get(each.name) for kind, values in points.by_kind.items()}
                for each in self.parameters
            ],
            "noise": [each.to_dict() for each in self.noise.values()],
            "sensitivity": [each.to_dict() for each in self.sensitivity],
            "verdict": None if self.verdict is None else self.verdict.to_dict(),
            "model_fit": self.model_fit.to_dict(),
            "covariance": points.covariance,
            "correlation": points.correlation,
            "log_evidence": self.log_evidence,
            "prior": document(self.prior),
            "posterior": document(self.posterior),
            "notes": self.notes,
            "warnings": self.warnings,
        }


@dataclass(frozen=True)
class EstimateResult:
    """Every group's fit, with what was read and how."""

    source: str
    columns: tuple[str, ...]
    by: str | None
    target: str | None
    formula: str | None
    family: str
    rope: float | None
    rows_read: int
    rows_unlabelled: int
    seed: int
    sampler: str | None
    fits: list[Fit]
    comparisons: list[Comparison]
    predictions: Predictions | None
    notes: list[str]
    warnings: list[str]
    saved: Saved = field(repr=False)
    draws: "xr.DataTree | None" = field(repr=False)

    @property
    def status(self) -> str:
        """The worst verdict of any group, or "done" if nothing was sampled."""
        found = {fit.verdict.status for fit in self.fits if fit.verdict is not None}
        return next(
            (each for each in ("disagree", "inconclusive", "agree") if each in found), "done"
        )

    def to_dict(self) -> dict[str, Any]:
        """Return what ``result.json`` holds."""
        names = ("source", "columns", "by", "target", "rows_read", "rows_unlabelled", "seed")
        more = ("formula", "family", "rope", "sampler", "notes", "warnings")
        return {
            **{name: getattr(self, name) for name in (*names, *more)},
            "rows_predicted": self.predictions and self.predictions.rows,
            "contrasts": [c.to_dict() for each in self.comparisons for c in each.contrasts],
            "ranking": [place for each in self.comparisons for place in each.ranks()],
            "fits": [fit.to_dict() for fit in self.fits],
        }
