"""Taking a snapshot of a PyMC model, which is read and never changed.

Only the kinds of prior and operation that are listed here are read. A prior's log density does not
say whether it has atoms, lives on a surface or integrates to one, so each kind is tested against
brute force. Names are used, since the modules differ between versions of PyMC.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms
from pymc.distributions.custom import CustomSymbolicDistRV
from pymc.logprob.basic import transformed_conditional_logp
from pymc.logprob.transforms import IntervalTransform, LogOddsTransform, LogTransform
from pymc.logprob.utils import replace_rvs_by_values
from pymc.variational.minibatch_rv import MinibatchRandomVariable
from pytensor.graph.traversal import toposort
from pytensor.tensor.random.op import RandomVariable

from ....errors import InputError
from ...graph.evaluator import evaluate
from ...graph.nodes import Tensor, core_op, inner_graph, is_random, rebuild
from ...model.atoms import atoms
from ...model.variables import axes_of
from ..limits import refusal
from .snapshot import FreeVariable, Observation, Snapshot

_IMPROPER = {"FlatRV", "HalfFlatRV", "ICARRV"}
_MAYBE_UNNORMALISED = {"CustomDistRV", "CustomSymbolicDistRV", "MinibatchRandomVariable"}
_MAYBE_UNNORMALISED |= {"CARRV", "LKJCorrRV", "_LKJCholeskyCovRV"}
_NORMALISED = {
    f"{name}RV"
    for name in """AsymmetricLaplace AutoRegressive Beta BetaClipped Cauchy Dirichlet EulerMaruyama
    ExGaussian Exponential GARCH11 Gamma Gumbel HalfCauchy HalfNormal HalfStudentT Interpolated
    InvGamma KroneckerNormal Kumaraswamy Laplace LogNormal Logistic MatrixNormal Mixture Moyal
    MvNormal MvStudentT Normal Pareto PartialObserved RandomWalk Rice SkewNormal
    SkewStudentT StickBreakingWeights StudentT Triangular Truncated TruncatedNormal Uniform VonMises
    Wald WeibullBeta ZeroSumNormal""".split()  # noqa: SIM905
}
_PRIORS = _NORMALISED | _IMPROPER | _MAYBE_UNNORMALISED

_FIXED_BOUNDS = {
    LogTransform: (0.0, None),
    transforms.LogExpM1: (0.0, None),
    LogOddsTransform: (0.0, 1.0),
    transforms.SimplexTransform: (0.0, 1.0),
    transforms.CircularTransform: (-np.pi, np.pi),
}


def _distributions(draws: Sequence[Tensor], parents: Sequence[Tensor]) -> Iterator[str]:
    """Name the continuous distributions in a prior, such as the components of a mixture."""
    for node in toposort(draws, blockers=parents):
        for op in filter(None, (node.op, getattr(node.op, "base_rv_op", None))):
            is_random = isinstance(op, RandomVariable | pm.SymbolicRandomVariable)
            is_float = any(getattr(e.type, "dtype", "").startswith("float") for e in node.outputs)
            if (is_random and is_float) or type(op).__name__ in _PRIORS:
                yield _kind(op)
            if isinstance(op, CustomSymbolicDistRV):
                yield from _distributions(inner_graph(op).outputs, [])


def _kind(op: Any) -> str:
    """Name a distribution's class. PyMC derives one from its own for each ``CustomDist``."""
    for kind in type(op).__mro__:
        if kind.__name__ in _MAYBE_UNNORMALISED:
            return kind.__name__
    return type(op).__name__ if _is_shipped(op) else f"{type(op).__module__}.{type(op).__name__}"


def _foreign_operations(outputs: Sequence[Tensor]) -> Iterator[str]:
    """Name the operations that run a user's own code, whose peaks and edges cannot be read."""
    for node in toposort(outputs):
        op = core_op(node)
        if not _is_shipped(op) or type(op).__name__ == "FromFunctionOp":
            yield str(op)
        elif type(op).__name__ == "Scan":
            yield from _foreign_operations(inner_graph(op).outputs)


def _is_shipped(op: Any) -> bool:
    return type(op).__module__.partition(".")[0] in ("pymc", "pytensor")


def take_snapshot(model: Any) -> Snapshot:
    """Copy out of a model its log density on the constrained scale, and all else that is needed."""
    if not isinstance(model, pm.Model):
        raise InputError(f"model must be a pymc.Model, not {type(model).__name__}")
    free, observed = model.free_RVs, model.observed_RVs
    if not free:
        raise refusal("the model has no free variables")
    if discrete := [rv.name for rv in free if not rv.dtype.startswith("float")]:
        raise refusal(f"the model has discrete parameters ({', '.join(discrete)})")

    if not all(isinstance(each.type, pt.TensorType) for each in model.unobserved_RVs + observed):
        raise refusal("variables of the experimental `pymc.dims` module cannot be read")
    if lumpy := atoms(model):
        raise refusal(f"the prior of {', '.join(lumpy)} has a point mass, so it is partly discrete")
    kinds: set[str] = set()
    for rv in free:
        kinds.update(_distributions([rv], [e for e in model.basic_RVs if e.owner is not rv.owner]))
        if unknown := sorted(kinds - _PRIORS):
            raise refusal(f"the prior of {rv.name} is of a kind that is not known ({unknown[0]})")

    shapes = [tuple(shape.tolist()) for shape in evaluate([rv.shape for rv in free])]
    parameters = [_parameter(model, rv, shape) for rv, shape in zip(free, shapes, strict=True)]
    stand_ins = {rv: rv.type(name=rv.name) for rv in free}
    values = stand_ins | {rv: model.rvs_to_values[rv] for rv in observed}
    inputs = {stand_ins[rv]: each.value for rv, each in zip(free, parameters, strict=True)}

    def copied(graphs: Sequence[Tensor]) -> list[Tensor]:
        graphs = replace_rvs_by_values(graphs, rvs_to_values=values) if graphs else []
        return rebuild(graphs, inputs)

    try:
        terms = transformed_conditional_logp(
            [*free, *observed], rvs_to_values=values, rvs_to_transforms={}
        )
    except (NotImplementedError, RuntimeError, ValueError) as error:
        raise refusal(f"PyMC cannot give its log density ({str(error).splitlines()[0]})") from error
    walls = [wall for rv in free if (wall := _wall(model, rv)) is not None]
    terms, others = copied(terms), copied([*model.potentials, *walls])
    if any(map(is_random, terms + others)):
        raise refusal("the log density is itself random, as it is with minibatches")

    if foreign := next(_foreign_operations(terms + others), None):
        raise refusal(f"the log density uses an operation that is not known ({foreign})")

    names = [each.name for each in model.deterministics]
    derived = dict(zip(names, copied(model.deterministics), strict=True))
    observations = {}
    for rv, term in zip(observed, terms[len(free) :], strict=True):
        node = _unscaled(rv).owner
        data, *arguments = copied([values[rv], *node.inputs])
        observations[rv.name] = Observation(term, data, node.op, arguments, node is not rv.owner)
    guesses = [each for each in model.rvs_to_initial_values.values() if _is_numeric(each)]
    return Snapshot(
        parameters=parameters,
        priors=terms[: len(free)],
        potentials=others,
        observations=observations,
        deterministics={name: graph for name, graph in derived.items() if not is_random(graph)},
        axes=axes_of(model),
        guesses=[np.array(each, dtype=float) for each in guesses],
        has_flat_prior=bool(kinds & _IMPROPER),
        has_custom_prior=bool(kinds & _MAYBE_UNNORMALISED),
    )


def _unscaled(rv: Tensor) -> Tensor:
    """Return the variable that ``total_size`` wraps, or else the variable itself."""
    return rv.owner.inputs[0] if isinstance(rv.owner.op, MinibatchRandomVariable) else rv


def _parameter(model: Any, rv: Tensor, shape: tuple[int, ...]) -> FreeVariable:
    transform = model.rvs_to_transforms[rv] or transforms._default_transform(rv.owner.op, rv)
    steps = getattr(transform, "transform_list", [transform])
    is_simplex = isinstance(transform, transforms.SimplexTransform)
    if type(_unscaled(rv).owner.op).__name__ == "LKJCorrRV" and len(shape) > 1:
        return _correlation(rv.name, shape)
    if isinstance(transform, transforms.ZeroSumTransform):
        axes = {axis % len(shape) for axis in transform.zerosum_axes}
        free = pt.tensor(
            rv.name, dtype="float64", shape=[size - (i in axes) for i, size in enumerate(shape)]
        )
        edges = np.full(free.type.shape, -np.inf), np.full(free.type.shape, np.inf)
        value = transform.backward(free)
        return FreeVariable(rv.name, shape, free, value, *edges, inverse=transform.forward)
    summing = transforms.SimplexTransform | transforms.SumTo1 | transforms.ZeroSumTransform
    if not is_simplex and any(isinstance(step, summing) for step in steps):
        raise refusal(f"the constraint on the sum of {rv.name} is not one that can be integrated")

    if isinstance(steps[0], IntervalTransform):
        ends = steps[0].args_fn(*rv.owner.inputs)
    else:
        ends = _FIXED_BOUNDS.get(type(steps[0]), (None, None))
    lower, upper = np.full(shape, -np.inf), np.full(shape, np.inf)
    for bound, end in zip((lower, upper), ends, strict=True):
        if end is not None and not is_random(pt.as_tensor(end)):
            bound[...] = end if np.isscalar(end) else evaluate([pt.as_tensor(end)])[0]
    free = pt.tensor(rv.name, dtype="float64", shape=shape)
    return FreeVariable(rv.name, shape, free, free, lower, upper, is_simplex)


def _correlation(name: str, shape: tuple[int, ...]) -> FreeVariable:
    """Describe the Cholesky factor of a correlation matrix by its one free entry."""
    if shape != (2, 2):
        raise refusal(f"{name} has more than one correlation, and they constrain one another")
    r, one = pt.tensor(name, dtype="float64", shape=(1,)), np.ones(1)
    factor = pt.concatenate([np.array([1.0, 0.0]), r, pt.sqrt((1 - r) * (1 + r))]).reshape(shape)
    return FreeVariable(
        name, shape, r, factor, -one, one, is_correlation=True, inverse=lambda x: x[1, :1]
    )


def _wall(model: Any, rv: Tensor) -> Tensor | None:
    """Return a term that is −∞ where a transform, such as ``ordered``, keeps a sampler out."""
    transform = model.rvs_to_transforms[rv]
    if transform is None or type(transform) in (*_FIXED_BOUNDS, transforms.ZeroSumTransform):
        return None
    if transform is transforms._default_transform(rv.owner.op, rv):
        return None
    return pt.switch(pt.isnan(transform.forward(rv, *rv.owner.inputs)), -np.inf, 0.0)


def _is_numeric(value: Any) -> bool:
    return isinstance(value, float | int | list | np.number | np.ndarray)
