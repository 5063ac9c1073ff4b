"""Finding who is wrong: the closed form, the draws, or neither."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pymc as pm

from ..conjugate.protocol import ExactPosterior
from ..errors import InputError, NoExactPosterior
from ..gaussian.arrays import as_count
from ..verdict.closed_form import (
    TOLERANCE,
    Quantiles,
    density_findings,
    marginal_findings,
    quantiles_of_derived,
    quantiles_of_variable,
)
from ..verdict.confirmation import confirm
from ..verdict.draws import group
from ..verdict.record import Finding, Verdict
from ..verdict.reference import as_reference
from ..verdict.validation import validate
from .density_probe import probe_density
from .exact import exact_posterior
from .model_functions import shapes_of
from .model_sampling import ModelSampler, require_model

_ERROR_MARGIN = 10
"""A closed form may differ from the exact posterior by this many times its numerical error."""
_SLIP = 1e-3
"""A comparison that could miss a difference of this many posterior sd says so."""


class Examination(NamedTuple):
    """A verdict, and all that it rests on."""

    verdict: Verdict
    exact: Any
    """What ``exact_posterior`` gave, or None if it refused the model."""
    reference: ExactPosterior | None
    """What the draws were, or would have been, judged against."""
    claimed: ExactPosterior | None
    of_closed_form: Verdict | None
    draws: Any
    of_draws: Verdict | None


def check(
    model: pm.Model, closed_form: Any = None, draws: Any = None, seed: int | None = None
) -> Verdict:
    """Check a closed form, and then draws, against a PyMC model's own exact posterior.

    Parameters
    ----------
    model : pm.Model
    closed_form : an exact posterior, or {name: frozen SciPy distribution}, optional
        The posterior as you derived it. Its names are the model's variables or deterministics.
        A dictionary gives marginals, of as few of them as you like.
    draws : DataTree, InferenceData, Dataset or {name: array (chain, draw, ...)}, optional
        By default the model is sampled with nutpie, unless the closed form is wrong.
    seed : int, optional

    Returns
    -------
    Verdict
        If its status is "disagree", its ``cause`` is "closed_form" or "draws".

    Raises
    ------
    NoExactPosterior
        If the model has none, and no joint closed form was given. Use ``calibrate`` then.

    Examples
    --------
    >>> from scipy import stats
    >>> with pm.Model() as model:
    ...     _ = pm.Binomial("heads", 10, pm.Beta("theta", 1, 1), observed=2)
    >>> check(model, closed_form={"theta": stats.beta(3, 9.01)}).cause
    'closed_form'
    """
    return examine(model, closed_form, draws, seed).verdict


def examine(
    model: pm.Model,
    closed_form: Any,
    draws: Any,
    seed: int | None,
    progress: Callable[[str], None] = lambda message: None,
) -> Examination:
    """Do the work of ``check``."""
    require_model(model)
    seed = None if seed is None else as_count(seed, "seed", least=0)
    claimed = None if closed_form is None else _as_claim(closed_form, model)
    progress("Finding the exact posterior")
    exact, refusal = None, None
    try:
        exact = exact_posterior(model)
    except NoExactPosterior as error:
        if claimed is None:
            raise
        refusal = error
    reference: ExactPosterior | None = exact
    of_closed_form = None
    if claimed is not None:
        progress("Comparing the closed form with the model")
        of_closed_form, is_whole = _judge_closed_form(model, claimed, exact)
        if exact is None and not is_whole:
            raise NoExactPosterior(
                f"{refusal} (A closed form can stand in for it only as a joint distribution that "
                "determines every free variable.)"
            ) from refusal
        if of_closed_form and is_whole and (exact is None or _lacks(draws, exact)):
            reference = claimed
    of_draws = None
    if draws is not None and reference is not None:
        of_draws = _allow_for_rounding(validate(draws, reference), draws)
    elif of_closed_form is None or of_closed_form.status == "agree":
        progress("Compiling and sampling")
        draws, of_draws = confirm(ModelSampler(model).tree, reference, seed=seed, progress=progress)
    verdict = _combine(of_closed_form, of_draws)
    return Examination(verdict, exact, reference, claimed, of_closed_form, draws, of_draws)


def _as_claim(closed_form: Any, model: pm.Model) -> ExactPosterior:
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
    for name, shape in shapes_of(model, claimed.variables).items():
        stated = claimed.variables[name]
        if stated != shape and not np.prod(stated) == np.prod(shape) == 1:
            raise InputError(f"closed_form gives {name!r} the shape {stated}, not {shape}")
    return claimed


def _judge_closed_form(
    model: pm.Model, claimed: ExactPosterior, exact: Any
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


def _is_joint(claimed: ExactPosterior, exact: Any) -> bool:
    """Tell whether a closed form claims to be the model's density, variable for variable."""
    groups, size = claimed._joint_groups(), len(claimed._elements())
    if groups is None:
        return True
    # A deterministic such as x² folds the density over, and still has a marginal.
    may_fold = exact is not None and claimed.variables.keys() != exact.variables.keys()
    return size == max(map(len, groups), default=1) and not may_fold


def _quantiles(exact: Any, name: str, error: float) -> Quantiles:
    find = quantiles_of_variable if name in exact.variables else quantiles_of_derived
    return find(exact, name, error)


def variables_of(draws: Any) -> Any:
    """Return the variables of draws in any container, by name."""
    posterior = group(draws, "posterior")
    posterior = draws if posterior is None else posterior
    return getattr(posterior, "data_vars", posterior)


def _lacks(draws: Any, exact: ExactPosterior) -> bool:
    """Tell whether draws were given without some of the model's free variables."""
    variables = variables_of(draws)
    return hasattr(variables, "keys") and not exact.variables.keys() <= set(variables.keys())


def _allow_for_rounding(verdict: Verdict, draws: Any) -> Verdict:
    """Do not blame a sampler for what may be the rounding in its file."""
    rounded = {
        name
        for name, values in variables_of(draws).items()
        if getattr(values, "attrs", {}).get("rounded")
    }
    blamed = [{label.partition("[")[0] for label in each.variables} for each in verdict.findings]
    if not blamed or not all(names & rounded for names in blamed):
        return verdict
    note = (
        f"The draws of {', '.join(sorted(rounded & set().union(*blamed)))} were saved with too few "
        "digits, which may explain what follows. Save them with more."
    )
    return dataclasses.replace(
        verdict,
        status="inconclusive",
        summary="These draws are too coarsely rounded to be judged.",
        findings=(),
        notes=(note, *verdict._details()),
        cause=None,
    )


def _combine(of_closed_form: Verdict | None, of_draws: Verdict | None) -> Verdict:
    """Let a wrong closed form speak first, and mention the other verdict in the notes."""
    if of_closed_form is not None and of_closed_form.status == "disagree":
        if of_draws is None:
            return of_closed_form
        aside = f'The draws, judged against the model, get "{of_draws.status}". {of_draws.summary}'
        notes = (aside, *of_draws._details())
        return dataclasses.replace(of_closed_form, notes=notes, diagnostics=of_draws.diagnostics)
    assert of_draws is not None
    if of_closed_form is None:
        return of_draws
    notes = (of_closed_form.summary, *of_closed_form.notes, *of_draws.notes)
    return dataclasses.replace(of_draws, notes=notes)
