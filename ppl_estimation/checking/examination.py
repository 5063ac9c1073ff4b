"""Finding who is wrong: the model, the closed form, the draws, or none of them."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Protocol, get_args

import numpy as np
import xarray as xr

from ..aliases import Values
from ..errors import EstimationWarning, InputError, NoExactPosterior
from ..progress import announce
from ..targets.exact import ExactPosterior
from ..targets.log_density import Density, LogDensity
from ..targets.variables import Variables
from ..validation import as_count
from ..verdict.basis import Basis
from ..verdict.closed_form.claims import as_claim, as_stand_in, require_shapes
from ..verdict.closed_form.decision import judge_closed_form
from ..verdict.closed_form.probes import Probe
from ..verdict.closed_form.sampled import SampledForm
from ..verdict.closed_form.truth import Truth
from ..verdict.confirmation import confirm
from ..verdict.decision import Judgement, judge
from ..verdict.density.basis import DensityBasis
from ..verdict.density.functions import FunctionSubject
from ..verdict.draws import Draws, as_arrays, flattened
from ..verdict.exact.basis import ExactBasis
from ..verdict.record import Finding, Verdict, details
from ..verdict.run import Criteria
from ..verdict.weights import unweighted
from .subject import ModelSubject

if TYPE_CHECKING:
    from ..pymc_backend.exact import ModelPosterior

Method = Literal["auto", "exact", "density"]


class Subject(Protocol):
    """What is checked: a PyMC or Bambi model, or a ``LogDensity``."""

    model: Any

    def exact(self, at_any_cost: bool) -> "ModelPosterior": ...
    def density(self, draws: Draws | None) -> Density: ...
    def claim(self, closed_form: Any) -> Any: ...
    def describe(self, names: list[str]) -> Variables: ...
    def through_derived(self, claimed: ExactPosterior, pool: Values) -> Probe | None: ...
    def read(self, draws: Any, also: Collection[str], seed: int | None) -> Draws: ...
    def sample(self, draws: int, seed: int) -> xr.DataTree: ...
    def warnings(self) -> list[str]: ...
    def contradictions(self, seed: int | None) -> list[Finding]: ...
    def obstacle(self) -> str | None: ...


@dataclass
class Examination:
    """A verdict, and all that it rests on. What was not needed is None."""

    subject: Subject
    seed: int | None
    criteria: Criteria
    warnings: list[str]
    exact: "ModelPosterior | None" = None
    refusal: str | None = None
    """Why there is no exact posterior, if one was sought."""
    claimed: ExactPosterior | None = None
    reference: ExactPosterior | None = None
    """The exact posterior or closed form that draws were, or would have been, judged against."""
    basis: Basis | None = None
    draws: Draws | None = None
    sampled: xr.DataTree | None = None
    """The draws, if they were made here."""
    judgement: Judgement | None = None
    of_model: Verdict | None = None
    of_closed_form: Verdict | None = None
    of_draws: Verdict | None = None

    @property
    def verdict(self) -> Verdict:
        """Let the first fault speak, or else the first doubt, and put the others in the notes."""
        parts = {"model": self.of_model, "closed form": self.of_closed_form, "draws": self.of_draws}
        given = {name: each for name, each in parts.items() if each is not None}
        faults = (n for s in ("disagree", "inconclusive") for n in given if given[n].status == s)
        verdict = given.pop(next(faults, [*given][-1]))
        before, after = list(self.warnings), list(verdict.notes)
        for name, other in given.items():
            if name == "draws":
                aside = f'The draws, judged against the model, get "{other.status}".'
                after += [f"{aside} {other.summary}", *details(other)]
                verdict = replace(verdict, diagnostics=other.diagnostics)
            else:
                before += [other.summary, *details(other)]
        summary = verdict.summary + " But see the warning on the model." * bool(self.warnings)
        return replace(verdict, summary=summary, notes=(*before, *after))


def examine(
    model: Any,
    closed_form: Any = None,
    draws: Any = None,
    seed: int | None = None,
    *,
    method: Method = "auto",
    criteria: Criteria | None = None,
    sample: bool = True,
) -> Examination:
    """Do the work of ``check``."""
    if method not in get_args(Method):
        raise InputError(f"method must be one of {get_args(Method)}, not {method!r}")
    if not sample and closed_form is None and draws is None:
        raise InputError("without sampling there is nothing to judge; give a closed form or draws")
    seed = None if seed is None else as_count(seed, "seed", least=0)
    subject = _as_subject(model)
    found = Examination(subject, seed, criteria or Criteria(), subject.warnings())
    for warning in found.warnings:
        warnings.warn(warning, EstimationWarning, stacklevel=3)
    if closed_form is not None and not isinstance(closed_form, LogDensity):
        found.claimed = as_claim(subject.claim(closed_form), subject.describe)
    if draws is not None:
        also = found.claimed.variables if found.claimed else ()
        found.draws = unweighted(subject.read(draws, also, seed))
    _judge_model(found)
    _choose_method(found, method, can_refuse=closed_form is None)
    if closed_form is not None:
        with np.errstate(all="ignore"):
            _judge_closed_form(found, closed_form, method)
    is_wrong = any(v is not None and v.cause for v in (found.of_model, found.of_closed_form))
    has_no_sampler = isinstance(model, LogDensity) and closed_form is not None
    if draws is not None or (sample and not is_wrong and not has_no_sampler):
        _judge_draws(found)
    return found


def _as_subject(model: Any) -> Subject:
    if isinstance(model, LogDensity):
        return FunctionSubject(model)
    from ..pymc_backend.model import read_model

    return ModelSubject(read_model(model))


def _judge_model(found: Examination) -> None:
    if findings := found.subject.contradictions(found.seed):
        summary = (
            "The model contradicts itself, so its fits and its predictions cannot both be right."
        )
        found.of_model = Verdict(
            "disagree", summary, tuple(findings), cause="model", basis="density"
        )


def _choose_method(found: Examination, method: Method, can_refuse: bool) -> None:
    """Use the exact posterior if it is asked for, or if it is cheap. Otherwise use the density."""
    if method == "density":
        return
    announce("Looking for an exact posterior")
    try:
        found.exact = found.reference = found.subject.exact(at_any_cost=method == "exact")
    except NoExactPosterior as refusal:
        if method == "exact" and can_refuse:
            raise
        found.refusal = str(refusal)


def _judge_closed_form(found: Examination, closed_form: Any, method: Method) -> None:
    """Judge the closed form, and let it stand for the posterior if it proves to be all of it."""
    announce("Comparing the closed form with the model")
    subject, exact, draws = found.subject, found.exact, found.draws
    if exact is None and (obstacle := subject.obstacle()):
        summary = "A closed form of this model cannot be judged."
        found.of_closed_form = Verdict("inconclusive", summary, notes=(obstacle,), basis="density")
        return
    hints = {} if found.claimed is None else found.claimed.sample(100, seed=0)
    if draws is None and isinstance(subject, FunctionSubject):
        draws = subject.read({name: each[None] for name, each in hints.items()}) if hints else None
    density = subject.density(draws)
    if draws is not None and density.variables.keys() <= draws.posterior.keys():
        hints = flattened(as_arrays(draws, density.variables))
    truth = Truth(density, exact, found.seed, hints, subject.through_derived)
    if found.claimed is None:
        variables = subject.describe(list(closed_form.variables or density.variables))
        require_shapes(closed_form.variables, variables)
        found.claimed = SampledForm(closed_form, variables, truth.draws(variables), found.seed)
    found.of_closed_form, is_whole = judge_closed_form(found.claimed, truth, found.criteria)
    stand_in = as_stand_in(found.claimed) if is_whole and method != "density" else None
    if exact is None or (
        found.draws and not exact.variables.keys() <= found.draws.posterior.keys()
    ):
        found.reference = stand_in or exact
    if method == "exact" and found.reference is None and found.of_closed_form.cause is None:
        raise NoExactPosterior(
            f"{found.refusal} (A closed form can stand in for it only as a joint distribution "
            "that determines every free variable.)"
        )


def _judge_draws(found: Examination) -> None:
    subject, criteria = found.subject, found.criteria
    if found.reference is not None:
        found.basis = ExactBasis(found.reference)
    elif obstacle := subject.obstacle():
        summary = "Draws of this model cannot be judged."
        found.of_draws = Verdict("inconclusive", summary, notes=(obstacle,), basis="density")
        return
    else:
        found.basis = DensityBasis(subject.density(found.draws), found.seed)
    if found.draws is not None:
        found.judgement = judge(found.draws, found.basis, criteria)
        found.of_draws = found.judgement.verdict
        return
    announce("Compiling and sampling")
    found.sampled, found.judgement = confirm(
        subject.sample, found.basis, seed=found.seed, criteria=criteria
    )
    found.of_draws = found.judgement.verdict
    found.draws = subject.read(found.sampled, (), found.seed)
