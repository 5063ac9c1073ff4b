"""Summarising data that come in parts, such as Dask arrays and data frames.

Dask is imported only when one of its collections is passed.
"""

from collections.abc import Callable, Sequence
from functools import partial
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
    alone = not any(map(is_partitioned, aligned))
    parts = zip(_partitions(x, alone), *(_divided_like(x, other) for other in aligned), strict=True)
    leaf = delayed(partial(_summarise_part, summarise))
    node = delayed(partial(_merge_parts, merge))
    result = merge_in_tree(lambda part: leaf(*part), node, list(enumerate(parts))).compute()
    if result is None:
        raise InputError("x has no rows")
    return result


def _partitions(x: Any, optimise: bool = False) -> list[Any]:
    if not hasattr(x, "chunks"):
        return list(x.to_delayed(optimize_graph=optimise))
    x = x.rechunk(dict.fromkeys(range(1, x.ndim), -1)) if x.npartitions > x.numblocks[0] else x
    return list(x.to_delayed(optimize_graph=optimise).ravel())


def _lengths(x: Any) -> tuple[int, ...]:
    """Count the rows of each partition, which costs a pass unless Dask knows them."""
    if not hasattr(x, "chunks"):
        return tuple(x.map_partitions(len).compute())
    return (x.copy().compute_chunk_sizes() if np.isnan(x.shape[0]) else x).chunks[0]


def _divided_like(x: Any, other: Any) -> list[Any]:
    import dask.array as da

    if other is None:
        return [None] * len(_partitions(x))
    if hasattr(x, "divisions") and getattr(other, "divisions", None) == x.divisions:
        return _partitions(other)
    if not is_partitioned(other):
        other = da.from_array(np.atleast_1d(other), chunks=-1)
    elif not hasattr(other, "chunks"):
        other = other.to_dask_array(lengths=True)
    elif np.isnan(other.shape[0]):
        other = other.copy().compute_chunk_sizes()
    lengths = _lengths(x)
    if len(other) != sum(lengths):
        raise InputError(f"x has {sum(lengths)} rows, but its labels or weights have {len(other)}")
    return _partitions(other.rechunk({0: lengths}))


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
