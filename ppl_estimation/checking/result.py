"""Check a model, and work out all that the report shows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import xarray as xr

from ..criticism.parameters import Parameter, exact_parameters, sampled_parameters
from ..errors import InputError, NoExactPosterior
from ..progress import announce
from ..targets.exact import ExactPosterior, variables_of
from ..verdict.density.basis import DensityBasis
from ..verdict.draws import Draws
from ..verdict.exact.basis import exact_reference
from ..verdict.exact.marginals import Marginals
from ..verdict.record import Verdict
from ..verdict.run import Run
from .examination import Examination
from .faults import Departure, Slip, departure, slips
from .portrait import Portrait, portray

if TYPE_CHECKING:
    from ..pymc_backend.exact import ModelPosterior

Standing = Literal["passed", "unfinished", "moved"]
"""What stands for the posterior: a reference run, or the draws where the test left them."""

_MOST_DRAWN = 16
_MOST_DERIVED = 200
"""Deterministics of more scalars than this are usually one for each row, and are left out."""


@dataclass(frozen=True)
class CheckResult:
    """The verdict on a model. Parts that do not apply are None or empty."""

    name: str
    seed: int | None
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
    portrait: Portrait
    notes: list[str]
    warnings: list[str]
    refusal: str | None
    scalars: list[Parameter]
    reference: Standing | None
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
            "basis": self.verdict.basis,
            "model": self.name,
            "draws_files": self.files,
            "seed": self.seed,
            "verdict": self.verdict.to_dict(),
            "exact": self.exact,
            "closed_form": closed_form,
            "parameters": [each.to_dict() for each in self.parameters or self.scalars],
            "deterministics": [each.to_dict() for each in self.derived],
            **self.portrait.to_dict(),
            "notes": self.notes,
            "warnings": self.warnings,
        }


def describe(found: Examination, name: str, files: Sequence[Path] = ()) -> CheckResult:
    """Work out the tables and curves that go with a verdict."""
    announce("Drawing the report")
    exact, reference, verdict = found.exact, found.reference, found.verdict
    notes: list[str] = []
    blamed = [label for each in verdict.findings for label in each.variables]
    draws = found.draws
    parameters, derived = [], []
    if reference is not None:
        parameters = exact_parameters(reference, draws, _drawn(reference, blamed))
    if exact is not None and reference is exact:
        derived = _derived(exact, draws, notes)
    scalars, standing = _scalars(found, blamed)
    portrait, sampled = portray(found)
    return CheckResult(
        name=name,
        seed=found.seed,
        files=[str(file) for file in files],
        verdict=verdict,
        of_closed_form=found.of_closed_form,
        of_draws=found.of_draws,
        exact=None
        if exact is None
        else {key: getattr(exact, key) for key in ("method", "numerical_error", "log_evidence")},
        parameters=parameters,
        derived=derived,
        slips=[] if found.claimed is None else slips(found.claimed, exact, blamed),
        departure=departure(reference, draws, found.of_draws),
        portrait=portrait,
        notes=notes,
        warnings=found.warnings,
        refusal=found.refusal,
        scalars=scalars,
        reference=standing,
        draws=sampled,
    )


def _scalars(found: Examination, blamed: list[str]) -> tuple[list[Parameter], Standing | None]:
    """Measure each scalar's errors, unless an exact posterior's own tables say it all."""
    basis = found.basis
    if isinstance(basis, DensityBasis) and (judged := found.judgement):
        reference = judged.reference or judged.moved
        standing: Standing | None = "passed" if judged.reference else "moved"
        if reference is None or reference.values is judged.run.values:
            reference = standing = None
        elif reference.doubts:
            standing = "unfinished"
        return sampled_parameters(judged.run, reference, blamed), standing
    if basis and found.reference and found.draws and (blamed or found.criteria.tolerance):
        run = Run.of(found.draws, basis.variables)
        return sampled_parameters(run, exact_reference(found.reference), blamed), None
    return [], None


def _drawn(reference: ExactPosterior, blamed: list[str]) -> list[str]:
    """Choose the scalars to draw: those at fault, and then those of the smallest variables."""
    by_size = sorted(map(variables_of(reference).elements, reference.variables), key=len)
    labels = [element.label for elements in by_size for element in elements]
    known = set(labels)
    return [*dict.fromkeys(label for label in blamed + labels if label in known)][:_MOST_DRAWN]


def _derived(exact: "ModelPosterior", draws: Draws | None, notes: list[str]) -> list[Parameter]:
    """Summarise each deterministic that has an exact marginal, and name the others."""
    derived, left_out = [], []
    sampled = () if draws is None else draws.posterior
    for name, shape in exact.deterministics.items():
        try:
            if not 0 < math.prod(shape) <= _MOST_DERIVED:
                raise NoExactPosterior
            view = Marginals({name: exact.marginal(name)}, exact.deterministics.only(name))
            derived += exact_parameters(view, draws if name in sampled else None, drawn=())
        except InputError:
            left_out.append(name)
    if left_out:
        notes.append(
            f"These deterministics are not tabulated: {', '.join(left_out)}. Each has more than "
            f"{_MOST_DERIVED} entries, no exact marginal, or draws that do not fit it."
        )
    return derived
