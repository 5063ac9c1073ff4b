"""Judging a closed form against a model."""

from typing import Any

import numpy as np
import pymc as pm

from ..errors import InputError
from ..targets.exact import ExactPosterior, independent_groups, variables_of
from ..verdict.exact.closed_form import (
    TOLERANCE,
    Quantiles,
    density_findings,
    marginal_findings,
    quantiles_of_derived,
    quantiles_of_variable,
)
from ..verdict.exact.marginals import as_reference
from ..verdict.record import Finding, Verdict
from .density_probe import probe_density
from .exact import ModelPosterior
from .functions import model_variables

_ERROR_MARGIN = 10
"""A closed form may differ from the exact posterior by this many times its numerical error."""
_SLIP = 1e-3
"""A comparison that could miss a difference of this many posterior sd says so."""


def as_claim(closed_form: Any, model: pm.Model) -> ExactPosterior:
    """Check that a closed form speaks of the model's variables, in their shapes."""
    try:
        claimed = as_reference(closed_form)
    except InputError as error:
        raise InputError(f"closed_form is not usable: {error}") from error
    known = [variable.name for variable in model.free_RVs + model.deterministics]
    for name in claimed.variables:
        if name not in known:
            raise InputError(
                f"closed_form has the variable {name!r}, and the model has {known}; rename it, "
                f'or add it to the model with pm.Deterministic("{name}", ...)'
            )
    for name, shape in model_variables(model, claimed.variables).items():
        stated = claimed.variables[name]
        if stated != shape and not np.prod(stated) == np.prod(shape) == 1:
            raise InputError(f"closed_form gives {name!r} the shape {stated}, not {shape}")
    return claimed


def judge_closed_form(
    model: pm.Model, claimed: ExactPosterior, exact: ModelPosterior | None
) -> tuple[Verdict, bool]:
    """Return the verdict, and whether the closed form was tested as the whole posterior."""
    probe = probe_density(model, claimed)
    of_density = [] if probe is None else density_findings(claimed, probe)
    # Marginals multiply to the joint density only if they are independent, so their product
    # can prove them right, but never wrong.
    is_whole = probe is not None and (not of_density or _is_joint(claimed, exact))
    findings: list[Finding] = of_density if is_whole else []
    notes = []
    if exact is not None:
        error = _ERROR_MARGIN * exact.numerical_error
        truths = {name: _quantiles(exact, name, error) for name in claimed.variables}
        tolerance = _SLIP if is_whole and not findings else TOLERANCE
        findings = marginal_findings(claimed, truths, tolerance) + findings
        notes = [
            f"The closed form of {name} could be checked only to {truth.error.max():.2g} "
            "posterior sd, the precision of the model's own quantiles."
            for name, truth in truths.items()
            if truth.error.max() > _SLIP and not is_whole
        ]
    if findings:
        summary = "The closed form is not this model's posterior. No sampling was involved."
        return Verdict("disagree", summary, tuple(findings), cause="closed_form", alpha=0), is_whole
    subject = "joint density" if is_whole else f"marginals of {', '.join(claimed.variables)}"
    summary = f"The closed form matches the model's {subject}."
    return Verdict("agree", summary, notes=tuple(notes), alpha=0), is_whole


def _is_joint(claimed: ExactPosterior, exact: ModelPosterior | None) -> bool:
    """Tell whether a closed form claims to be the model's density, variable for variable."""
    groups, size = independent_groups(claimed), len(variables_of(claimed).elements())
    if groups is None:
        return True
    # A deterministic such as x² folds the density over, and still has a marginal.
    may_fold = exact is not None and claimed.variables.keys() != exact.variables.keys()
    return size == max(map(len, groups), default=1) and not may_fold


def _quantiles(exact: ModelPosterior, name: str, error: float) -> Quantiles:
    find = quantiles_of_variable if name in exact.variables else quantiles_of_derived
    return find(exact, name, error)
