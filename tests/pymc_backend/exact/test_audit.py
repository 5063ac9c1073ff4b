"""The audit refuses a posterior when the reasoning behind it is broken on purpose."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pytensor import scalar
from pytensor.graph import Apply, Op

import ppl_estimation as pe
from ppl_estimation.pymc_backend.exact.analysis import degree, dependence, reading
from ppl_estimation.pymc_backend.exact.quadrature import grid, integration
from ppl_estimation.pymc_backend.graph import kernels

pytestmark = pytest.mark.both_stacks


def assert_refused(model, reason="failed its audit"):
    with pytest.raises(pe.NoExactPosterior, match=reason):
        pe.exact_posterior(model)


def test_a_product_taken_for_a_sum(monkeypatch):
    monkeypatch.setattr(degree, "_MODES", {})
    with pm.Model() as model:
        pm.Normal("y", pt.cumprod(1 + pm.Normal("g", 0, 0.3, shape=2)), 1, observed=[1.1, 1.5])
    assert_refused(model)


def test_a_transform_that_was_overlooked(monkeypatch):
    monkeypatch.setattr(reading, "_wall", lambda model, rv: None)
    with pm.Model() as model:
        pm.Normal("x", shape=2, transform=pm.distributions.transforms.ordered, initval=[0, 1])
    assert_refused(model)


def test_blocks_that_are_not_independent(monkeypatch):
    monkeypatch.setattr(dependence.Dependence, "blocks", lambda self: np.arange(3))
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 2, 1, shape=3).cumsum(), observed=[1, 2, 9])
    assert_refused(model)


def test_a_mode_beyond_the_ends_of_the_grid(monkeypatch):
    find = integration.find_modes
    monkeypatch.setattr(integration, "find_modes", lambda *given: find(*given)[:1])
    monkeypatch.setitem(grid._DEPTH, 1, 1e-10)
    with pm.Model() as model:
        pm.NormalMixture("x", [0.9, 0.1], [0, 100], [1, 5])
    assert_refused(model)


class Exp(Op):
    """It has the name of an operation that is known."""

    def make_node(self, x):
        return Apply(self, [x], [x.type()])

    def perform(self, node, inputs, outputs):
        outputs[0][0] = np.asarray(np.exp(inputs[0]))


def test_an_unknown_operation_is_refused():
    with pm.Model() as model:
        pm.Normal("y", Exp()(pm.Normal("x")), observed=1.0)
    assert_refused(model, "operation that is not known")


def test_a_graph_that_cannot_be_run_is_refused(monkeypatch):
    monkeypatch.setitem(kernels._UFUNCS, scalar.Softplus, np.linalg.cholesky)
    with pm.Model() as model:
        pm.Normal("y", pt.softplus(pm.Normal("x")), observed=1.0)
    assert_refused(model, "PyTensor cannot evaluate.*LinAlgError")


class NormalRV(pt.random.basic.NormalRV):
    """It has the name, and the density, of a distribution that is known."""


def test_an_unknown_distribution_is_refused():
    with pm.Model() as model:
        model.register_rv(NormalRV()(0.0, 1.0), "x")
    assert_refused(model, "prior of x is of a kind that is not known")
