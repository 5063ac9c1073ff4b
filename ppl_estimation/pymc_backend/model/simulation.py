"""Drawing from a model: its prior, data at given parameters, and both together."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.scan.op import Scan

from ...aliases import Array, Values
from ...errors import InputError
from ...targets.model import Simulator
from ..graph.evaluator import INTERPRETED
from ..graph.nodes import Tensor
from .bambi import BambiVariables
from .structure import improper, is_flat, is_rescaled, require_no_potential
from .variables import FitVariables, unconstrained

_FEWEST_KEPT, _MOST_ROUNDS = 400, 10
"""Rejection sampling gives up below 400 draws, which fix a mean to 0.05 sd, in ten rounds."""


def draw_prior(fit: FitVariables, count: int, rng: np.random.Generator) -> dict[str, Array]:
    """Draw those variables that have a proper prior, by rejection where a transform cuts it."""
    require_no_potential(model := fit.model)
    flat = improper(model)
    pairs = zip(model.free_RVs, unconstrained(model), strict=True)
    kept = {each: moved for each, moved in pairs if each not in flat}
    if not kept or (flat and isinstance(fit, BambiVariables)):
        raise InputError(f"the prior of {', '.join(each.name for each in flat)} is improper")
    # A transform such as `ordered` cuts the prior, which PyMC's generators ignore.
    is_cut = pt.any([pt.isnan(moved).any() & _is_finite(each) for each, moved in kept.items()])
    draw, rows = random_function([], [*kept, is_cut], rng), []
    for _ in range(_MOST_ROUNDS):
        with _refusing():
            rows += [row[:-1] for row in (draw() for _ in range(count)) if not row[-1]]
        if len(rows) >= count / 2:
            break
    if len(rows) < min(_FEWEST_KEPT, count / 2):
        raise InputError("a transform, such as an ordering, excludes nearly all of the prior")
    columns = [np.array(each, dtype=float) for each in zip(*rows, strict=True)]
    return fit.from_model({each.name: column for each, column in zip(kept, columns, strict=True)})


def draw_data(fit: FitVariables, values: Values, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Draw a data set for each draw of the free variables."""
    free, observed = fit.model.free_RVs, fit.model.observed_RVs
    if not observed:
        raise InputError("the model has no observed variable")
    given = {each: each.type(each.name) for each in free}
    draw = random_function([*given.values()], graph_replace(observed, given, strict=False), rng)
    columns = [x.astype(each.dtype) for x, each in zip(fit.columns(values), free, strict=True)]
    with _refusing():
        rows = [draw(*row) for row in zip(*columns, strict=True)]
    return {e.name: np.array(x) for e, x in zip(observed, zip(*rows, strict=True), strict=True)}


def joint_simulator(fit: FitVariables, seed: np.random.SeedSequence) -> Simulator:
    """Start a stream of draws of the parameters and the data."""
    _require_generative(model := fit.model)
    free, observed = model.free_RVs, model.observed_RVs
    outputs = [*free, *observed, *unconstrained(model)]
    draw = random_function([], outputs, np.random.default_rng(seed))

    def simulate() -> tuple[Values, Any]:
        results = iter(draw())
        truth = {variable.name: next(results)[None] for variable in free}
        data = {variable.name: next(results) for variable in observed}
        # A transform such as `ordered` narrows the prior for the sampler, but not here.
        for name, value in zip(truth, results, strict=True):
            if np.isnan(value).any():
                raise InputError(f"the prior gave a value of {name} that its transform excludes")
        return fit.from_model(truth), data

    try:
        draw()
    except NotImplementedError as error:
        raise InputError(f"model cannot simulate data: {error}") from error
    except (ArithmeticError, ValueError):
        pass  # Particular to these values, so it is counted if it recurs in a replicate.
    return simulate


def _require_generative(model: pm.Model) -> None:
    """Refuse a model whose simulations would not follow its log density."""
    if not model.observed_RVs:
        raise InputError("model has no observed variable, so it cannot simulate data")
    for each in model.potentials:
        raise InputError(
            f"simulation would ignore the potential {each.name!r}; to calibrate, write it as a "
            "distribution"
        )
    for each in filter(is_rescaled, model.basic_RVs):
        raise InputError(
            f"simulation would ignore the total_size of {each.name!r}, which scales its log "
            "density; to calibrate, leave it out"
        )
    for each in filter(is_flat, model.free_RVs):
        raise InputError(f"calibration draws from the prior, so {each.name!r} needs a proper one")


def random_function(
    inputs: Sequence[Tensor], outputs: Sequence[Tensor], rng: np.random.Generator
) -> Callable[..., list[np.ndarray]]:
    """Compile a random function, without touching the state of the model's own generators."""
    outputs = pm.pytensorf.replace_rng_nodes(pytensor.graph.clone_replace(list(outputs), {}))
    inner = [
        getattr(each.owner.op, "inner_outputs", []) for each in ancestors(outputs) if each.owner
    ]
    graphs = ancestors([*outputs, *(each for some in inner for each in some)])
    has_loop = any(each.owner and isinstance(each.owner.op, Scan) for each in graphs)
    with pytensor.config.change_flags(cxx="", numba__fastmath=False):
        function = pm.compile(
            list(inputs),
            outputs,
            random_seed=int(rng.integers(2**31)),
            mode="NUMBA" if has_loop else INTERPRETED,
            on_unused_input="ignore",
        )

    @np.errstate(all="ignore")
    def draw(*values: Any) -> list[np.ndarray]:
        return [np.array(each) for each in function(*values)]

    return draw


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except (ArithmeticError, NotImplementedError, ValueError) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"PyMC cannot draw from the model ({reason})") from error


def _is_finite(variable: Tensor) -> Tensor:
    return ~(pt.isnan(variable) | pt.isinf(variable)).any()
