"""Whatever is proved linear has to be so, and its gradient right, in every mode."""

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest

from ppl_estimation.pymc_backend.exact.analysis.degree import degree

pytestmark = pytest.mark.both_stacks

A = np.array([[2.0, 0, 0], [1, 3, 0], [-1, 0.5, 1]])
TWICE = np.array([0, 0, 2])
LINEAR = {
    "cumsum": pt.cumsum,
    "sum": lambda x: x.sum() - x / 3,
    "repeat": lambda x: pt.repeat(x, 2),
    "join": lambda x: pt.concatenate([x, -x[::-1]]).reshape((2, 3)).T,
    "diagonal": lambda x: pt.diagonal(A * x),
    "increment twice": lambda x: pt.ones(3)[TWICE].inc(x),
    "set": lambda x: x[1:].set(x[:2]),
    "choice": lambda x: pt.switch(np.array([True, False, True]), x, 2 * x[TWICE]),
    "solve": lambda x: pt.linalg.solve(A, x) + pt.linalg.solve_triangular(A, x, lower=True),
}
NOT_LINEAR = {
    "cumprod": pt.cumprod,
    "product": pt.prod,
    "maximum": pt.max,
    "sum as an integer": lambda x: pt.sum(x, dtype="int64"),
    "integer vector": lambda x: x.astype("int64") * 1.0,
    "single precision": lambda x: x.astype("float32") * A,
    "divisor": lambda x: 1 / x,
    "condition": lambda x: pt.switch(x, 1.0, x),
    "index": lambda x: x[pt.argsort(x)],
    "matrix of a solve": lambda x: pt.linalg.solve(A * x, np.ones(3)),
    "exponent": lambda x: 2**x,
    "hidden from the gradient": pytensor.gradient.zero_grad,
    "duplicates ignored": lambda x: pt.ones(3)[TWICE].inc(x, ignore_duplicates=True),
}


@pytest.mark.parametrize("kind", LINEAR)
def test_what_is_proved_linear_is_so(kind, rng):
    x = pt.tensor(shape=(3,))
    y = LINEAR[kind](x)
    assert degree([y], [x]) == 1
    total = (y.ravel() * pt.arange(1, y.size + 1)).sum()
    function = pytensor.function([x], [total, pt.grad(total, x)], mode="FAST_COMPILE")
    (start, slope), point = function(np.zeros(3)), 100 * rng.normal(size=3)
    assert function(point)[0] == pytest.approx(start + slope @ point)


@pytest.mark.parametrize("kind", NOT_LINEAR)
def test_nothing_else_is(kind):
    x = pt.tensor(shape=(3,))
    assert degree([NOT_LINEAR[kind](x)], [x]) > 2
