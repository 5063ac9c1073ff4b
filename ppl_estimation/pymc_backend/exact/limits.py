"""Where exactness ends, and how that is said."""

import numpy as np

from ...errors import NoExactPosterior

EPSILON = float(np.finfo(float).eps)

LARGEST_ERROR = 1e-3
"""A posterior with a larger numerical error, in posterior sd, is refused."""

LARGEST_ROUNDING = 1e-4
"""A log density with more rounding error than this counts as unknown."""

MOST_INTEGRATED = 3
MOST_SCALES = 2
MOST_GAUSSIAN = 5000
MOST_COUPLED = 300
"""Beside scales, the most Gaussian parameters that may need a dense factorisation at each node."""


def refusal(reason: str) -> NoExactPosterior:
    """Return the error for a model that has no exact posterior here."""
    return NoExactPosterior(
        f"no exact posterior: {reason}. To check a sampler on this model, use `calibrate`"
    )
