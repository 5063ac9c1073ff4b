import numpy as np
import pytest

from benchmarks.verdict import autoregressive


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def z(rng):
    """Right draws of N(0, 1): 4 chains of 1,000, with a lag-1 autocorrelation of 0.3."""
    return autoregressive(rng, dim=1)[..., 0]


@pytest.fixture
def chains_of(rng):
    """Draw 4 chains of 1,000 from an exact posterior."""

    def draw(posterior):
        draws = posterior.sample(4000, seed=rng)
        return {name: each.reshape(4, 1000, *each.shape[1:]) for name, each in draws.items()}

    return draw
