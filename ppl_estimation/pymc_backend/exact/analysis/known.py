"""The kinds of prior and operation that are understood. Any other is refused.

A prior's log density does not say whether it has atoms, lives on a surface or integrates to one,
so each kind listed here is tested against brute force. Names are used, since the modules differ
between versions of PyMC.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import pymc as pm
from pymc.distributions.custom import CustomSymbolicDistRV
from pytensor.graph.traversal import toposort
from pytensor.tensor.random.op import RandomVariable

from ...graph.nodes import Tensor, core_op, inner_graph

IMPROPER = {"FlatRV", "HalfFlatRV", "ICARRV"}
MAYBE_UNNORMALISED = {"CustomDistRV", "CustomSymbolicDistRV", "MinibatchRandomVariable"}
MAYBE_UNNORMALISED |= {"CARRV", "LKJCorrRV", "_LKJCholeskyCovRV"}
_NORMALISED = {
    f"{name}RV"
    for name in """AsymmetricLaplace AutoRegressive Beta BetaClipped Cauchy Dirichlet EulerMaruyama
    ExGaussian Exponential GARCH11 Gamma Gumbel HalfCauchy HalfNormal HalfStudentT Interpolated
    InvGamma KroneckerNormal Kumaraswamy Laplace LogNormal Logistic MatrixNormal Mixture Moyal
    MvNormal MvStudentT Normal Pareto PartialObserved RandomWalk Rice SkewNormal
    SkewStudentT StickBreakingWeights StudentT Triangular Truncated TruncatedNormal Uniform VonMises
    Wald WeibullBeta ZeroSumNormal""".split()  # noqa: SIM905
}
PRIORS = _NORMALISED | IMPROPER | MAYBE_UNNORMALISED


def makings(draws: Sequence[Tensor], parents: Sequence[Tensor]) -> Iterator[str]:
    """Name the continuous distributions in a prior, such as the components of a mixture."""
    for node in toposort(draws, blockers=parents):
        for op in filter(None, (node.op, getattr(node.op, "base_rv_op", None))):
            is_random = isinstance(op, RandomVariable | pm.SymbolicRandomVariable)
            is_float = any(getattr(e.type, "dtype", "").startswith("float") for e in node.outputs)
            if (is_random and is_float) or type(op).__name__ in PRIORS:
                yield _kind(op)
            if isinstance(op, CustomSymbolicDistRV):
                yield from makings(inner_graph(op).outputs, [])


def _kind(op: Any) -> str:
    """Name a distribution's class. PyMC derives one from its own for each ``CustomDist``."""
    for kind in type(op).__mro__:
        if kind.__name__ in MAYBE_UNNORMALISED:
            return kind.__name__
    return type(op).__name__ if _is_shipped(op) else f"{type(op).__module__}.{type(op).__name__}"


def foreign_operations(outputs: Sequence[Tensor]) -> Iterator[str]:
    """Name the operations that run a user's own code, whose peaks and edges cannot be read."""
    for node in toposort(outputs):
        op = core_op(node)
        if not _is_shipped(op) or type(op).__name__ == "FromFunctionOp":
            yield str(op)
        elif type(op).__name__ == "Scan":
            yield from foreign_operations(inner_graph(op).outputs)


def _is_shipped(op: Any) -> bool:
    return type(op).__module__.partition(".")[0] in ("pymc", "pytensor")
