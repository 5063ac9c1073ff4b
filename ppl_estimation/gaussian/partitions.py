"""Summarising and mapping data that come in parts, such as Dask arrays and data frames.

Dask is imported only when one of its collections is passed.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from ..errors import InputError

_Part = TypeVar("_Part")
_T = TypeVar("_T")


def merge_in_tree(
    summarise: Callable[[_Part], _T], merge: Callable[[_T, _T], _T], parts: Sequence[_Part]
) -> _T:
    """Summarise each part and merge neighbours, so that order is kept and depth is logarithmic.

    >>> merge_in_tree(str.upper, "({} {})".format, "abcd")
    '((A B) (C D))'
    """
    if len(parts) == 1:
        return summarise(parts[0])
    half = len(parts) // 2
    left, right = (merge_in_tree(summarise, merge, side) for side in (parts[:half], parts[half:]))
    return merge(left, right)


def is_partitioned(x: Any) -> bool:
    """Tell whether ``x`` is a Dask array, series or data frame."""
    return hasattr(x, "__dask_graph__") and hasattr(x, "to_delayed")


def reduce_partitions(
    summarise: Callable[..., _T], merge: Callable[[_T, _T], _T], x: Any, *aligned: Any
) -> _T:
    """Call ``summarise(rows, *theirs)`` on each partition of ``x`` with rows, and merge in a tree.

    Each of ``aligned`` is None, or has one entry for each row of ``x``, matched by position: a
    Dask collection, however it is divided, or anything that NumPy takes.
    """
    from dask.delayed import delayed

    # Optimised apart, x and its labels could each repeat a shuffle, and get different orders.
    own = _partitions(x, optimise=not any(map(is_partitioned, aligned)))
    parts = zip(own, *(_divided_like(x, own, other) for other in aligned), strict=True)
    leaf = delayed(partial(_summarise_part, summarise))
    node = delayed(partial(_merge_parts, merge))
    result = merge_in_tree(lambda part: leaf(*part), node, list(enumerate(parts))).compute()
    if result is None:
        raise InputError("x has no rows")
    return result


def map_partitions(function: Callable[[Any], np.ndarray], x: Any, example: np.ndarray) -> Any:
    """Apply a function to each partition with rows, lazily, and join the results as a Dask array.

    It must give a result for each row, of the type and shape of those in ``example``.
    """
    import dask.array as da
    from dask.delayed import delayed

    parts, task = _partitions(x, optimise=True), delayed(partial(_summarise_part, function))
    blocks = [
        da.from_delayed(task(number, [part]), (length, *example.shape[1:]), example.dtype)
        for number, (part, length) in enumerate(zip(parts, _lengths(x, parts), strict=True))
        if length
    ]
    if not blocks:
        raise InputError("x has no rows")
    return da.concatenate(blocks)


def _partitions(x: Any, optimise: bool = False) -> list[Any]:
    """List the partitions. Optimising may fuse them, so only this list says how many there are."""
    if not hasattr(x, "chunks"):
        return list(x.to_delayed(optimize_graph=optimise))
    x = x.rechunk(dict.fromkeys(range(1, x.ndim), -1)) if x.npartitions > x.numblocks[0] else x
    return list(x.to_delayed(optimize_graph=optimise).ravel())


def _lengths(x: Any, parts: list[Any]) -> tuple[int, ...]:
    """Count the rows of each of the partitions of ``x``, which costs a pass unless Dask knows."""
    from dask.base import compute
    from dask.delayed import delayed

    if hasattr(x, "chunks") and not np.isnan(x.shape[0]):
        return x.chunks[0]
    return compute(*map(delayed(len), parts))


def _divided_like(x: Any, own: list[Any], other: Any) -> list[Any]:
    """Cut ``other`` into pieces as long as ``own``, the partitions of ``x``."""
    import dask.array as da
    from dask.delayed import delayed

    if other is None:
        return [None] * len(own)
    if not is_partitioned(other):
        other = da.from_array(np.atleast_1d(other), chunks=-1)
    theirs = _partitions(other)
    alike = hasattr(x, "divisions") and getattr(other, "divisions", None) == x.divisions
    if alike and len(theirs) == len(own):
        return theirs
    edges, their_edges = (np.cumsum([0, *_lengths(*each)]) for each in ((x, own), (other, theirs)))
    if edges[-1] != their_edges[-1]:
        raise InputError(
            f"x has {edges[-1]} rows, but its labels or weights have {their_edges[-1]}"
        )
    pieces = []
    for start, stop in pairwise(edges):
        first = min(np.searchsorted(their_edges, start, "right"), len(theirs)) - 1
        last = max(np.searchsorted(their_edges, stop), first + 1)
        span = slice(start - their_edges[first], stop - their_edges[first])
        pieces.append(delayed(partial(_joined, span))(*theirs[first:last]))
    return pieces


def _joined(span: slice, *parts: Any) -> np.ndarray:
    return (np.concatenate(parts) if len(parts) > 1 else np.asarray(parts[0]))[span]


def _summarise_part(summarise: Callable[..., _T], number: int, part: Sequence[Any]) -> _T | None:
    try:
        if any(other is not None and len(other) != len(part[0]) for other in part):
            raise InputError("x and its labels or weights differ in length; partition them alike")
        return summarise(*part) if len(part[0]) else None
    except InputError as error:
        raise InputError(f"in partition {number}, {error}") from error


def _merge_parts(merge: Callable[[_T, _T], _T], left: _T | None, right: _T | None) -> _T | None:
    if left is None or right is None:
        return right if left is None else left
    return merge(left, right)
