"""Where exactness ends, and how that is said."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ...errors import NoExactPosterior

EPSILON = float(np.finfo(float).eps)

LARGEST_ERROR = 1e-3
"""A posterior with a larger numerical error, in posterior sd, is refused."""

LARGEST_ROUNDING = 1e-4
"""A log density with more rounding error than this counts as unknown."""

MOST_INTEGRATED = 3
"""Each further axis multiplies a grid's nodes by about 20, and three take a million."""
MOST_SCALES = 2
"""One fewer, since each node then factorises a Gaussian."""
MOST_GAUSSIAN = 5000
"""A dense precision matrix of this size takes 200 MB."""
MOST_BLOCKS = 500
"""Each block is integrated by itself; more is a longer wait than a sampler's, by our judgement."""
MOST_COUPLED = 300
"""Beside scales, the most Gaussian parameters that may need a dense factorisation at each node."""


def refusal(reason: str) -> NoExactPosterior:
    """Return the error for a model that has no exact posterior here."""
    return NoExactPosterior(
        f"no exact posterior: {reason}. To check a sampler on this model, use `check` with the "
        "method 'density', or use `calibrate`"
    )


@contextmanager
def refusing_unreadable() -> Iterator[None]:
    """Refuse a model whose graph PyTensor cannot batch, differentiate or run without compiling."""
    try:
        yield
    except RecursionError as error:
        raise refusal("the model's graph is too deep to read; write loops as arrays") from error
    except Exception as error:
        frames = traceback.walk_tb(error.__traceback__)
        packages = {frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in frames}
        if "pytensor" not in packages:
            raise
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise refusal(f"PyTensor cannot evaluate the model in batches ({cause})") from error
