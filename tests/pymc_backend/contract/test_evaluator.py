"""The evaluator gives the same numbers by each of its routes."""

import numpy as np
import pytensor.tensor as pt
import pytest
from pytensor.graph import Apply, Op
from pytensor.graph.replace import _vectorize_node

from ppl_estimation.pymc_backend.graph import evaluator
from ppl_estimation.pymc_backend.graph.evaluator import Evaluator

pytestmark = pytest.mark.both_stacks

POINTS = np.random.default_rng(0).normal(size=(6, 3))


class Root(Op):
    """A square root that raises, as many a user's operation does."""

    gufunc_signature = "()->()"

    def make_node(self, x):
        return Apply(self, [x], [x.type()])

    def perform(self, node, inputs, outputs):
        if inputs[0] < 0:
            raise ValueError("a negative number")
        outputs[0][0] = np.asarray(np.sqrt(inputs[0]))


class BadlyVectorised(Root):
    pass


@_vectorize_node.register(BadlyVectorised)
def _(op, node, batch):
    return pt.sqr(batch).owner


@pytest.mark.parametrize("op", [Root(), BadlyVectorised()], ids=["numpy", "compiled"])
def test_a_point_that_raises_is_nan_and_a_wrong_vectorised_form_is_not_used(op):
    x = pt.dscalar()
    (found,) = Evaluator([x], [op(x)], [np.array(2.0)])(np.array([4.0, -1, 9]))
    np.testing.assert_equal(found, [2, np.nan, 3])


def test_long_work_is_compiled_and_gives_the_same_numbers(monkeypatch):
    x, scale, data = pt.tensor(shape=(3,)), pt.dscalar(), np.linspace(0, 1, 20_000)[:, None]
    function = Evaluator({x: (None,), scale: ()}, [((data.T - x[:, None]) / scale).sum(), scale])
    expected = [(data - POINTS[:, None]).sum(axis=(1, 2)) / 2, np.full(6, 2)]
    np.testing.assert_allclose(function(POINTS, np.array(2.0)), expected)
    assert not function._route.is_compiled
    monkeypatch.setattr(evaluator, "_COMPILING", 0)
    np.testing.assert_allclose(function(POINTS, np.array(2.0)), expected)
    assert function._route.is_compiled


def test_a_concatenation_and_its_gradient_take_whole_batches():
    x = pt.tensor(shape=(3,))
    cubes = (pt.concatenate([x[:1], np.ones(2), x]) ** 3).sum()
    function = Evaluator([x], [pt.grad(cubes, x)])
    np.testing.assert_allclose(function(POINTS)[0], 3 * POINTS**2 * [2, 1, 1])
    assert not function._route.calls_a_point
    assert function(POINTS[:0])[0].shape == (0, 3)
