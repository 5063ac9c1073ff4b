"""The part that a variable plays in a model."""

from collections.abc import Sequence

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms
from pymc.variational.minibatch_rv import MinibatchRandomVariable
from pytensor import scalar
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor.random.basic import NormalRV

from .batching import Tensor
from .exact.graph.evaluation import scalar_op
from .functions import INTERPRETED


def is_flat(variable: Tensor) -> bool:
    """Tell whether a variable has an improper, flat prior."""
    flat = pm.Flat.rv_type | pm.HalfFlat.rv_type
    return bool(variable.owner) and isinstance(variable.owner.op, flat)


def is_rescaled(variable: Tensor) -> bool:
    """Tell whether a variable has a ``total_size``."""
    return isinstance(variable.owner.op, MinibatchRandomVariable)


def may_cut_prior(model: pm.Model) -> bool:
    """Tell whether a transform, such as an ordering, may leave a prior less than all its mass."""
    return any(
        type(model.rvs_to_transforms[each])
        not in (type(None), type(transforms._default_transform(each.owner.op, each)))
        for each in model.free_RVs
    )


def group_effects(model: pm.Model) -> list[Tensor]:
    """List the vectors whose distribution the model learns, in centred or non-centred form.

    Coefficients whose prior is scaled by the noise, as a conjugate one is, are not among them.
    """
    arguments = [_parents(model, [i]) for each in model.observed_RVs for i in each.owner.inputs]

    def is_centred(variable: Tensor) -> bool:
        noise = set().union(*(each for each in arguments if variable not in each))
        return bool(_parents(model, variable.owner.inputs) - noise)

    return [e for e in model.free_RVs if e.ndim and (is_centred(e) or _is_standardised(model, e))]


def _parents(model: pm.Model, graphs: Sequence[Tensor]) -> set[Tensor]:
    return set(ancestors(graphs, blockers=model.basic_RVs)) & set(model.free_RVs)


def _is_standardised(model: pm.Model, variable: Tensor) -> bool:
    """Tell whether a variable is standard normal, and is multiplied by other variables."""
    op = variable.owner.op
    if _parents(model, variable.owner.inputs):
        return False
    if isinstance(op, NormalRV):
        mean, sd = (each.eval(mode=INTERPRETED) for each in op.dist_params(variable.owner))
        if (mean != 0).any() or (sd != 1).any():
            return False
    elif not isinstance(op, pm.ZeroSumNormal.rv_type):
        return False
    for node in toposort(model.observed_RVs + model.potentials):
        core = getattr(node.op, "core_op", node.op)
        if isinstance(scalar_op(node), scalar.Mul) or isinstance(core, pt.math.Dot):
            factors = [_parents(model, [each]) for each in node.inputs]
            if {variable} in factors and any(each - {variable} for each in factors):
                return True
    return False
