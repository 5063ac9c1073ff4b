"""Check the model in a file, and work out all that the report shows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import xarray as xr

from ...checking import examine
from ...errors import InputError, NoExactPosterior
from ...io.model_file import run_model_file
from ...progress import announce
from ...pymc_backend.exact import ModelPosterior
from ...targets.exact import ExactPosterior, variables_of
from ...verdict.draws import Draws
from ...verdict.exact.marginals import Marginals
from ...verdict.record import Verdict
from ..comparison import Parameter, compare
from ..estimate.sharpening import Sharpening
from .faults import Departure, Slip, departure, slips
from .learning import Prediction, predictions, sharpening

_MOST_DRAWN = 16
_MOST_DERIVED = 200
"""Deterministics of more scalars than this are usually one for each row, and are left out."""


@dataclass(frozen=True)
class CheckResult:
    """The verdict on a model file. Parts that do not apply are None or empty."""

    name: str
    seed: int
    files: list[str]
    """The files that the draws came from, if the model was not sampled here."""
    verdict: Verdict
    of_closed_form: Verdict | None
    of_draws: Verdict | None
    exact: dict[str, Any] | None
    parameters: list[Parameter]
    derived: list[Parameter]
    slips: list[Slip]
    departure: Departure | None
    sharpening: Sharpening | None
    predictions: list[Prediction]
    notes: list[str]
    draws: xr.DataTree | None = field(repr=False)

    @property
    def status(self) -> str:
        return self.verdict.status

    def to_dict(self) -> dict[str, Any]:
        """Return what ``result.json`` holds."""
        closed_form = None
        if self.of_closed_form is not None:
            closed_form = {
                "verdict": self.of_closed_form.to_dict(),
                "parameters": [slip.to_dict() for slip in self.slips],
            }
        return {
            "cause": self.verdict.cause,
            "model": self.name,
            "draws_files": self.files,
            "seed": self.seed,
            "verdict": self.verdict.to_dict(),
            "exact": self.exact,
            "closed_form": closed_form,
            "parameters": [each.to_dict() for each in self.parameters],
            "deterministics": [each.to_dict() for each in self.derived],
            "predictive": [each.to_dict() for each in self.predictions],
            "notes": self.notes,
        }


def check_file(
    path: Path,
    *,
    draws: xr.DataTree | None = None,
    files: Sequence[Path] = (),
    seed: int,
) -> CheckResult:
    """Check a file's ``model``, its ``closed_form`` if it has one, and draws read from files."""
    names = run_model_file(path)
    model = names["model"]
    found = examine(model, names.get("closed_form"), draws, seed)
    announce("Drawing the report")
    exact, reference = found.exact, found.reference
    notes: list[str] = []
    blamed = [label for each in found.verdict.findings for label in each.variables]
    parameters, derived = [], []
    if reference is not None:
        parameters = compare(reference, found.draws, _drawn(reference, blamed))
    if exact is not None and reference is exact:
        derived = _derived(exact, found.draws, notes)
    return CheckResult(
        name=path.name,
        seed=seed,
        files=[str(file) for file in files],
        verdict=found.verdict,
        of_closed_form=found.of_closed_form,
        of_draws=found.of_draws,
        exact=None
        if exact is None
        else {key: getattr(exact, key) for key in ("method", "numerical_error", "log_evidence")},
        parameters=parameters,
        derived=derived,
        slips=[] if found.claimed is None else slips(found.claimed, exact, blamed),
        departure=departure(reference, found.draws, found.of_draws),
        sharpening=sharpening(exact) if exact else None,
        predictions=predictions(exact, [each.name for each in model.observed_RVs]) if exact else [],
        notes=notes,
        draws=found.sampled,
    )


def _drawn(reference: ExactPosterior, blamed: list[str]) -> list[str]:
    """Choose the scalars to draw: those at fault, and then those of the smallest variables."""
    by_size = sorted(map(variables_of(reference).elements, reference.variables), key=len)
    labels = [element.label for elements in by_size for element in elements]
    known = set(labels)
    return [*dict.fromkeys(label for label in blamed + labels if label in known)][:_MOST_DRAWN]


def _derived(exact: ModelPosterior, draws: Draws | None, notes: list[str]) -> list[Parameter]:
    """Summarise each deterministic that has an exact marginal, and name the others."""
    derived, left_out = [], []
    sampled = () if draws is None else draws.posterior
    for name, shape in exact.deterministics.items():
        try:
            if not 0 < math.prod(shape) <= _MOST_DERIVED:
                raise NoExactPosterior
            view = Marginals({name: exact.marginal(name)}, exact.deterministics.only(name))
            derived += compare(view, draws if name in sampled else None, drawn=())
        except InputError:
            left_out.append(name)
    if left_out:
        notes.append(
            f"These deterministics are not tabulated: {', '.join(left_out)}. Each has more than "
            f"{_MOST_DERIVED} entries, no exact marginal, or draws that do not fit it."
        )
    return derived
