"""Finding who is wrong: the closed form, the draws, or neither."""

import dataclasses
from typing import Any, NamedTuple

import xarray as xr

from .errors import NoExactPosterior
from .progress import announce
from .pymc_backend.closed_form import as_claim, judge_closed_form
from .pymc_backend.exact import ModelPosterior, exact_posterior
from .pymc_backend.functions import model_variables
from .pymc_backend.sampling import ModelSampler, require_model
from .targets.exact import ExactPosterior
from .validation import as_count
from .verdict.confirmation import confirm
from .verdict.draws import Draws, as_draws
from .verdict.record import Verdict, details
from .verdict.validation import validate


class Examination(NamedTuple):
    """A verdict, and all that it rests on."""

    verdict: Verdict
    exact: ModelPosterior | None
    """What ``exact_posterior`` gave, or None if it refused the model."""
    reference: ExactPosterior | None
    """What the draws were, or would have been, judged against."""
    claimed: ExactPosterior | None
    of_closed_form: Verdict | None
    draws: Draws | None
    of_draws: Verdict | None
    sampled: xr.DataTree | None
    """The draws, if they were made here."""


def check(
    model: Any, closed_form: Any = None, draws: Any = None, seed: int | None = None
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
    model: Any,
    closed_form: Any,
    draws: Any,
    seed: int | None,
) -> Examination:
    """Do the work of ``check``."""
    require_model(model)
    seed = None if seed is None else as_count(seed, "seed", least=0)
    claimed = None if closed_form is None else as_claim(closed_form, model)
    if draws is not None:
        names = [each.name for each in model.free_RVs] + [*(claimed.variables if claimed else ())]
        draws = as_draws(draws, model_variables(model, names))
    announce("Finding the exact posterior")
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
        announce("Comparing the closed form with the model")
        of_closed_form, is_whole = judge_closed_form(model, claimed, exact)
        if exact is None and not is_whole:
            raise NoExactPosterior(
                f"{refusal} (A closed form can stand in for it only as a joint distribution that "
                "determines every free variable.)"
            ) from refusal
        if of_closed_form and is_whole and (exact is None or _lacks(draws, exact)):
            reference = claimed
    of_draws = sampled = None
    if draws is not None and reference is not None:
        of_draws = validate(draws, reference)
    elif of_closed_form is None or of_closed_form.status == "agree":
        announce("Compiling and sampling")
        sampled, of_draws = confirm(ModelSampler(model).tree, reference, seed=seed)
        draws = as_draws(sampled, model_variables(model))
    verdict = _combine(of_closed_form, of_draws)
    return Examination(verdict, exact, reference, claimed, of_closed_form, draws, of_draws, sampled)


def _lacks(draws: Draws | None, exact: ExactPosterior) -> bool:
    """Tell whether draws were given without some of the model's free variables."""
    return draws is not None and not exact.variables.keys() <= draws.posterior.keys()


def _combine(of_closed_form: Verdict | None, of_draws: Verdict | None) -> Verdict:
    """Let a wrong closed form speak first, and mention the other verdict in the notes."""
    if of_closed_form is not None and of_closed_form.status == "disagree":
        if of_draws is None:
            return of_closed_form
        aside = f'The draws, judged against the model, get "{of_draws.status}". {of_draws.summary}'
        notes = (aside, *details(of_draws))
        return dataclasses.replace(of_closed_form, notes=notes, diagnostics=of_draws.diagnostics)
    assert of_draws is not None
    if of_closed_form is None:
        return of_draws
    notes = (of_closed_form.summary, *of_closed_form.notes, *of_draws.notes)
    return dataclasses.replace(of_draws, notes=notes)
