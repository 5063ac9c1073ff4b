import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris


@pytest.fixture(params=["full", "shared", "diagonal"])
def shape(request):
    return request.param


@pytest.fixture(params=["ml", "map", "bayes"])
def rule(request):
    return request.param


@pytest.fixture
def iris():
    return load_iris(return_X_y=True)


@pytest.fixture(scope="session")
def blobs():
    """Make three overlapping classes of unequal size, spread and correlation."""

    def make(n=60, dim=3, seed=0, missing=0.0):
        rng = np.random.default_rng(seed)
        y = rng.permutation(np.arange(n) % 4 % 3)
        mixing = np.eye(dim) + 0.3 * rng.normal(size=(3, dim, dim))
        x = np.einsum("ni,nij->nj", rng.normal(size=(n, dim)), mixing[y])
        x += rng.normal(size=(3, dim))[y]
        x[:, 1:][rng.random((n, dim - 1)) < missing] = np.nan
        return x, y

    return make


@pytest.fixture(scope="session")
def mixed():
    """Make two classes that differ in two numbers, a word and a flag."""

    def make(n=100, seed=0, missing=0.0):
        rng, second = np.random.default_rng(seed), np.arange(n) % 2
        x = pd.DataFrame(
            {
                "u": rng.normal(size=n) + second,
                "colour": np.array(["red", "green", "blue"])[rng.binomial(2, 0.3 + 0.4 * second)],
                "v": rng.normal(size=n) * (1 + second),
                "flag": rng.random(n) < 0.2 + 0.6 * second,
            }
        )
        holes = rng.random(x.shape) < missing
        holes[holes.all(axis=1)] = False
        return x.mask(holes), np.array(["no", "yes"])[second]

    return make
