"""The shapes that the covariances of several Gaussians may take."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from ..aliases import Array
from ..errors import InputError
from .densities import Densities, IndependentDensities, ProportionalDensities
from .stats import GaussianStats


class Shape(ABC):
    """A constraint on the covariances of k classes, components or states.

    Code that serves every shape holds covariances as (g, b, p, p): g is k, or 1 if they are tied,
    and each matrix is b independent blocks of p columns.
    """

    name: str

    @abstractmethod
    def pool(self, scatters: Array, counts: Array) -> tuple[Array, Array]:
        """Return the scatters (k, d, d) and counts (k,) whose ratios obey the constraint."""

    @abstractmethod
    def n_parameters(self, k: int, dim: int) -> int:
        """Count the free parameters of the k covariances."""

    def covariances(self, groups: Sequence[GaussianStats], ddof: float = 0) -> Array:
        """Estimate the covariances (k, d, d). ``ddof`` rows are discounted from each group."""
        scatters, counts = self.pool(
            np.array([group.scatter for group in groups]),
            np.array([group.n - ddof for group in groups], dtype=float),
        )
        return scatters / counts[:, None, None]

    def tie(self, values: Array) -> Array:
        """Add up, along the first axis, the values of groups that have one covariance."""
        return values

    def split(self, matrices: Array) -> Array:
        """Cut the free blocks (..., b, p, p) out of matrices (..., d, d)."""
        return matrices[..., None, :, :]

    def join(self, blocks: Array) -> Array:
        """Undo ``split``, with zeros between the blocks."""
        return blocks[..., 0, :, :]

    def densities(self, means: Array, blocks: Array, df: Array | None = None) -> Densities:
        """Return Gaussians, or t distributions for each block, that exploit the constraint."""
        return Densities(means, self.join(blocks), df)


class _Full(Shape):
    name = "full"

    def pool(self, scatters: Array, counts: Array) -> tuple[Array, Array]:
        return scatters, counts

    def n_parameters(self, k: int, dim: int) -> int:
        return k * dim * (dim + 1) // 2


class _Shared(Shape):
    name = "shared"

    def pool(self, scatters: Array, counts: Array) -> tuple[Array, Array]:
        total = np.broadcast_to(scatters.sum(axis=0), scatters.shape)
        return total, np.full_like(counts, counts.sum())

    def n_parameters(self, k: int, dim: int) -> int:
        return dim * (dim + 1) // 2

    def tie(self, values: Array) -> Array:
        return values.sum(axis=0, keepdims=True)

    def densities(self, means: Array, blocks: Array, df: Array | None = None) -> Densities:
        covs = np.broadcast_to(self.join(blocks), (*means.shape, means.shape[1]))
        return ProportionalDensities(means, covs, df)


class _Diagonal(Shape):
    name = "diagonal"

    def pool(self, scatters: Array, counts: Array) -> tuple[Array, Array]:
        return scatters * np.eye(scatters.shape[-1]), counts

    def n_parameters(self, k: int, dim: int) -> int:
        return k * dim

    def split(self, matrices: Array) -> Array:
        return np.diagonal(matrices, axis1=-2, axis2=-1)[..., None, None]

    def join(self, blocks: Array) -> Array:
        return blocks[..., 0] * np.eye(blocks.shape[-3])

    def densities(self, means: Array, blocks: Array, df: Array | None = None) -> Densities:
        return IndependentDensities(means, blocks[..., 0, 0], df)


_SHAPES = {shape.name: shape for shape in (_Full(), _Shared(), _Diagonal())}


def get_shape(name: str) -> Shape:
    """Look up the value of a ``covariance`` argument."""
    if not isinstance(name, str) or name not in _SHAPES:
        raise InputError(f"covariance must be one of {list(_SHAPES)}, not {name!r}")
    return _SHAPES[name]
