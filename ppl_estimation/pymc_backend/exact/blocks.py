"""Splitting a model whose posterior factorises into independent blocks of scalars.

Blocks that hold the same entries of the same variables, such as the mean and σ of each group, form
a family. A family is one small model with a further input that selects the block, so its graphs
are prepared only once. They compute that block's rows alone.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt

from ...aliases import Array, Index
from ..graph.nodes import Tensor, rebuild
from .analysis.dependence import NONE, Dependence
from .analysis.snapshot import FreeVariable, Snapshot
from .analysis.summands import BlockSelection, Summand, Trace
from .limits import MOST_BLOCKS, refusal
from .quadrature.transforms import Bounds

Places = dict[str, Index]
"""For each variable in a block, where its entries are in the whole variable, flattened."""

_MOST_FAMILIES = 50
"""Each form of block has graphs of its own, at about 0.4 s, so this is some 20 s of work."""


class BlockFamily(NamedTuple):
    """A model of any one of some blocks, and for each the value of its ``held`` input."""

    model: Snapshot
    members: list[tuple[dict[str, Array], Places]]


class _Parts(NamedTuple):
    """The summands of each term of a model, and the block that owns each of their entries."""

    trace: Trace
    summands: list[list[Summand]]
    owners: dict[Tensor, Index]

    def shares(self, selection: BlockSelection, blocks: list[int]) -> list[Tensor]:
        """Return what the selected block adds to each term. Constants go to block 0."""
        shares = []
        for term in self.summands:
            share = selection.row(
                np.where(np.equal(blocks, 0), sum(map(self._constant, term)), 0.0)
            )
            for each in term:
                owners = np.where(each.weights == 0, NONE, self.owners[each.leaf])
                if np.isin(owners, blocks).any():
                    share += selection.total(each, [np.flatnonzero(owners == b) for b in blocks])
            shares.append(share)
        return shares

    def _constant(self, summand: Summand) -> float:
        fixed = (self.owners[summand.leaf] == NONE) & (summand.weights != 0)
        values = np.ravel(self.trace.steps[summand.leaf])[fixed]
        logs = np.where(values, 0, -np.inf) if summand.is_condition else values
        return float(summand.weights[fixed] @ logs)


def as_one_block(model: Snapshot) -> BlockFamily:
    """Return the family whose only member is the whole model."""
    return BlockFamily(model, [({}, {each.name: _everywhere(each) for each in model.parameters})])


def factorise(model: Snapshot, gaussian: Sequence[FreeVariable]) -> list[BlockFamily]:
    """Find the independent blocks. Those that are wholly Gaussian are taken together."""
    ends = np.cumsum([each.lower.size for each in model.parameters])
    scalars = {
        each.input: _everywhere(each) + end - each.lower.size
        for each, end in zip(model.parameters, ends, strict=True)
    }
    steps = model.steps({each.name: valid_value(each) for each in model.parameters})
    trace = Trace(model.total, model.inputs, steps)
    summands = [list(trace.summands(term)) for term in model.terms]
    dependence = Dependence([each.leaf for term in summands for each in term], scalars, steps)
    for each in model.parameters:
        if each.is_simplex or each.value is not each.input:
            dependence.merge(scalars[each.input], -1 if each.is_simplex else None)
    block = dependence.blocks()
    is_gaussian = np.repeat([each in gaussian for each in model.parameters], np.diff([0, *ends]))
    block = np.where(np.isin(block, block[~is_gaussian]), block, block.max() + 1)
    block = np.unique(block, return_inverse=True)[1]
    if not block.any():
        return [as_one_block(model)]
    if block.max() >= MOST_BLOCKS:
        raise refusal(
            f"the model has {block.max() + 1:,} independent blocks, and the limit is {MOST_BLOCKS}"
        )

    owners = {
        each.leaf: np.append(block, NONE)[dependence.labels[each.leaf].ravel()]
        if each.leaf in dependence.labels
        else np.full(each.weights.size, NONE)
        for term in summands
        for each in term
    }
    parts = _Parts(trace, summands, owners)
    alike = defaultdict(list)
    for number in range(block.max() + 1):
        chosen = {each: block[scalars[each.input]] == number for each in model.parameters}
        places = {each: _places(each, mask) for each, mask in chosen.items() if mask.any()}
        alike[tuple(_form(*each) for each in places.items())].append((number, places))
    if len(alike) > _MOST_FAMILIES:
        raise refusal(
            f"the model's independent blocks have {len(alike):,} different forms or bounds, and "
            f"the limit is {_MOST_FAMILIES}"
        )
    return [_family(model, parts, members) for members in alike.values()]


def _form(parameter: FreeVariable, at: Index) -> tuple[Any, ...]:
    return parameter, at.shape, *parameter.lower.take(at).flat, *parameter.upper.take(at).flat


def _everywhere(parameter: FreeVariable) -> Index:
    return np.arange(parameter.lower.size).reshape(parameter.lower.shape)


def _places(parameter: FreeVariable, chosen: Any) -> Index:
    if chosen.all() and not parameter.is_simplex:
        return _everywhere(parameter)
    places = np.flatnonzero(chosen)
    is_several_rows = parameter.is_simplex and places.size > parameter.shape[-1]
    return places.reshape(-1, parameter.shape[-1]) if is_several_rows else places


def _family(
    model: Snapshot, parts: _Parts, members: list[tuple[int, dict[FreeVariable, Index]]]
) -> BlockFamily:
    """Write the model in terms of one block's entries, with any valid values for the others."""
    selection, parameters, replacements = BlockSelection(parts.trace), [], {}
    shares, selector = (
        parts.shares(selection, [number for number, _ in members]),
        selection.selector,
    )
    for whole in model.parameters:
        at, elsewhere = members[0][1].get(whole), valid_value(whole)
        if at is None:
            replacements[whole.input] = pt.constant(elsewhere)
        elif at.shape == whole.lower.shape:
            parameters.append(whole)
        else:
            part = pt.tensor(whole.name, dtype="float64", shape=at.shape)
            lower, upper = whole.lower.take(at), whole.upper.take(at)
            parameters.append(
                FreeVariable(whole.name, at.shape, part, part, lower, upper, whole.is_simplex)
            )
            owners, slots = np.full(whole.shape, -1.0), np.zeros(whole.shape, dtype=int)
            for row, (_, places) in enumerate(members):
                owners.put(places[whole], row)
                slots.put(places[whole], np.arange(at.size))
            spread = part.ravel()[slots] if at.size > 1 else part[0]
            replacements[whole.input] = pt.switch(pt.eq(owners, selector), spread, elsewhere)
    small = model.with_terms(rebuild(shares, replacements))
    return BlockFamily(
        replace(small, parameters=parameters, held=[selector], deterministics={}),
        [
            ({selector.name: np.array([float(row)])}, {e.name: at for e, at in places.items()})
            for row, (_, places) in enumerate(members)
        ],
    )


def valid_value(parameter: FreeVariable) -> Array:
    """Return some input that is within the bounds."""
    if parameter.is_simplex:
        return np.full(parameter.shape, 1 / parameter.shape[-1])
    ends = zip(parameter.lower.flat, parameter.upper.flat, strict=True)
    return np.reshape([Bounds(*e).constrain(np.zeros(())) for e in ends], parameter.lower.shape)
