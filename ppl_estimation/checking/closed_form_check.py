"""A closed form against the model."""

from dataclasses import dataclass

import numpy as np

from ..progress import announce
from ..targets.exact import ExactPosterior
from ..targets.log_density import LogDensity
from ..verdict.closed_form.claims import SampledForm, as_exact_reference, require_shapes
from ..verdict.closed_form.decision import judge_closed_form
from ..verdict.closed_form.target import Target
from ..verdict.draws import Draws, as_arrays, flattened
from ..verdict.record import Verdict
from ..verdict.run import Criteria
from .subject import Subject, why_no_density

EXAMPLES = 100
"""Values of a closed form, to start from. So many are not all whole numbers by chance."""


@dataclass(frozen=True)
class ClosedFormCheck:
    """The verdict on a closed form.

    Attributes
    ----------
    claimed : the closed form, as a posterior
    reference : the same, if it proved to be the whole posterior and can judge draws
    """

    verdict: Verdict
    claimed: ExactPosterior | None = None
    reference: ExactPosterior | None = None


@np.errstate(all="ignore")
def check_closed_form(
    model: Subject,
    claimed: ExactPosterior | LogDensity,
    exact: ExactPosterior | None,
    draws: Draws | None,
    criteria: Criteria,
    seed: int | None,
) -> ClosedFormCheck:
    """Judge a closed form. Any draws serve only as places to start a search or a run from."""
    announce("Comparing the closed form with the model")
    if exact is None and (obstacle := why_no_density(model)):
        summary = "A closed form of this model cannot be judged."
        return ClosedFormCheck(Verdict("inconclusive", summary, notes=(obstacle,), basis="density"))
    density = model.density()
    if draws is not None and density.variables.keys() <= draws.posterior.keys():
        hints = flattened(as_arrays(draws, density.variables))
    else:
        hints = {} if isinstance(claimed, LogDensity) else claimed.sample(EXAMPLES, seed=0)
    target = Target(density, exact, seed, hints, model.density_of_derived)
    if isinstance(claimed, LogDensity):
        variables = model.describe(list(claimed.variables or density.variables))
        require_shapes(claimed.variables, variables)
        claimed = SampledForm(claimed, variables, target.draws(variables), seed)
    verdict, is_whole = judge_closed_form(claimed, target, criteria)
    return ClosedFormCheck(verdict, claimed, as_exact_reference(claimed) if is_whole else None)
