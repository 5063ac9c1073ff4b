"""The verdict on whether draws come from a target."""

from typing import Any

from ..targets.log_density import LogDensity
from .basis import Basis
from .decision import judge
from .density.basis import DensityBasis
from .density.functions import function_density, function_draws
from .draws import as_arrays, as_draws, flattened
from .exact.basis import ExactBasis
from .exact.marginals import as_reference
from .propriety import propriety_verdict
from .record import Verdict
from .run import Criteria


def validate(
    draws: Any,
    reference: Any,
    alpha: float = 0.01,
    *,
    resolution: float = 0.25,
    tolerance: float | None = None,
) -> Verdict:
    """Say whether MCMC draws match an exact posterior, or a log density.

    Parameters
    ----------
    draws : DataTree, InferenceData, Dataset or {name: array (chain, draw, ...)}
        Variables that the reference does not name are ignored.
    reference : ExactPosterior, LogDensity or {name: frozen SciPy distribution}
        A dictionary states each variable's own distribution, and nothing about their dependence.
    alpha : float
        The greatest chance that right draws get "disagree", over all comparisons.
    resolution : float
        "agree" needs enough draws to have seen an error of this many posterior sd.
    tolerance : float, optional
        Ask only whether every mean and sd is within this many posterior sd of the right one.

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
    criteria = Criteria.of(alpha, resolution, tolerance)
    basis: Basis
    if isinstance(reference, LogDensity):
        draws = function_draws(reference, draws)
        density = function_density(reference, draws)
        points = density.unconstrain(flattened(as_arrays(draws, density.variables)))
        if (on_the_model := propriety_verdict(density, points)) is not None:
            return on_the_model
        basis = DensityBasis(density)
    else:
        basis = ExactBasis(as_reference(reference))
    return judge(as_draws(draws, basis.variables), basis, criteria).verdict
