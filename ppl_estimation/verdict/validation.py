"""The verdict on whether draws come from a target."""

from typing import Any

from ..validation import as_level, as_positive
from .decision import Criteria, Run, decide
from .draws import as_draws
from .exact.basis import ExactBasis
from .exact.marginals import as_reference
from .record import Verdict


def validate(
    draws: Any, reference: Any, alpha: float = 0.01, *, resolution: float = 0.25
) -> Verdict:
    """Say whether MCMC draws match an exact posterior.

    Parameters
    ----------
    draws : DataTree, InferenceData, Dataset or {name: array (chain, draw, ...)}
        Variables that the reference does not name are ignored.
    reference : ExactPosterior or {name: frozen SciPy distribution}
        A dictionary states each variable's own distribution, and nothing about their dependence.
    alpha : float
        The greatest chance that right draws get "disagree", over all comparisons.
    resolution : float
        "agree" needs enough draws to have seen an error of this many posterior sd.

    Returns
    -------
    Verdict

    Examples
    --------
    >>> import numpy as np
    >>> from scipy import stats
    >>> draws = {"theta": np.random.default_rng(0).normal(size=(4, 1000))}
    >>> validate(draws, {"theta": stats.norm(0, 1)}).status
    'agree'
    >>> print(validate(draws, {"theta": stats.norm(0.3, 1)}))
    disagree: The draws do not match the exact posterior.
    - The centre of theta is 0.32 posterior sd too low:
      the draws' mean is -0.02, and should be 0.30.
    """
    criteria = Criteria(as_level(alpha), as_positive(resolution, "resolution"))
    basis = ExactBasis(as_reference(reference))
    return decide(Run.of(as_draws(draws, basis.variables), basis.variables), basis, criteria)
