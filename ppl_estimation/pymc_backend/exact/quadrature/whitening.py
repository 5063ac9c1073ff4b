"""Whitening at the mode, and a sinh map: a density is then one unit wide, with light tails."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....aliases import Array
from ....gaussian.linalg import is_positive_definite
from .grid import LogDensity, PanelAxis
from .modes import LocalMode
from .transforms import Bounds

_BEND = 8.0
"""Beyond this many sd, a coordinate for the whole line turns logarithmic."""

_EDGES = np.array([-7.5, -3.0, 0.0, 3.0, 7.5])
"""The edges of the panels that suit a Gaussian peak, in sd."""


class AxisMap(NamedTuple):
    """An increasing map from a grid's coordinate t to a scalar, by way of a transform's."""

    bounds: Bounds
    centre: float
    width: float

    def offset(self, t: Array) -> Array:
        """Return the distance from the centre, in widths."""
        return _BEND * np.sinh(t / _BEND) if self.bounds.is_line else t

    def from_offset(self, offset: Array) -> Array:
        return _BEND * np.arcsinh(offset / _BEND) if self.bounds.is_line else offset

    def log_stretch(self, t: Array) -> Array:
        """Return the log derivative of the transform's coordinate."""
        return np.log(self.width * (np.cosh(t / _BEND) if self.bounds.is_line else np.ones_like(t)))

    def value(self, t: Array) -> Array:
        return self.bounds.constrain(self.centre + self.width * self.offset(t))

    def coordinate(self, value: Array) -> Array:
        return self.from_offset((self.bounds.unconstrain(value) - self.centre) / self.width)

    def log_jacobian(self, t: Array) -> Array:
        return self.log_stretch(t) + self.bounds.log_jacobian(
            self.centre + self.width * self.offset(t)
        )

    @property
    def e_fold(self) -> float:
        return _BEND if self.bounds.is_line else 1 / self.width

    def axis(self, offsets: Array, widths: Array) -> PanelAxis:
        """Return an axis with nodes on each of some peaks, which are given in widths."""
        peaks = self.from_offset(offsets[:, None] + widths[:, None] * _EDGES)
        return PanelAxis(_EDGES, self.e_fold).resolving(peaks)


class Whitening:
    """The map from a grid's coordinates to a transform's: ``centre + root @ offsets``.

    The root is lower triangular, so that the first coordinates fix the first scalars.
    """

    def __init__(self, bounds: Sequence[Bounds], centre: Array, root: Array) -> None:
        self.centre, self.root = centre, root
        self.axis_maps = [
            AxisMap(*each) for each in zip(bounds, centre, np.diag(root), strict=True)
        ]

    def is_direct(self, axis: int) -> bool:
        return not self.root[axis, :axis].any()

    def to_transform(self, t: Array) -> Array:
        offsets = [
            axis_map.offset(each) for axis_map, each in zip(self.axis_maps, t.T, strict=True)
        ]
        return self.centre + np.stack(offsets, axis=-1) @ self.root.T

    def offsets(self, points: Array) -> Array:
        """Solve for the offsets by substitution, so that an infinite one spoils no earlier one."""
        offsets = points - self.centre
        for i, row in enumerate(self.root):
            used = np.flatnonzero(row[:i])
            offsets[:, i] = (offsets[:, i] - offsets[:, used] @ row[used]) / row[i]
        return offsets

    def from_transform(self, points: Array) -> Array:
        offsets = zip(self.axis_maps, self.offsets(points).T, strict=True)
        return np.stack([axis_map.from_offset(each) for axis_map, each in offsets], axis=-1)

    def pull_back(self, density: LogDensity) -> LogDensity:
        """Express a density in the grid's coordinates."""
        return lambda t: (
            density(self.to_transform(t))
            + sum(
                axis_map.log_stretch(each)
                for axis_map, each in zip(self.axis_maps, t.T, strict=True)
            )
        )


def whitenings(density: LogDensity, bounds: Sequence[Bounds], mode: LocalMode) -> list[Whitening]:
    """Return the whitenings worth trying, the most promising first.

    A shear straightens a ridge, but it also tilts any edge or kink, so an upright one follows.
    """
    upright = Whitening(bounds, mode.point, np.diag(mode.widths))
    root = upright.root
    for _ in range(3 if len(bounds) > 1 else 0):
        curvature = _curvature(density, mode.point, root)
        if not np.isfinite(curvature).all():
            break
        values, vectors = np.linalg.eigh(curvature)
        wider = root @ vectors / np.sqrt(np.clip(values, 1e-4, None))
        if not is_positive_definite(wider @ wider.T):
            break
        root = np.linalg.cholesky(wider @ wider.T)
    sd = np.linalg.norm(root, axis=1)
    on_ridge = np.diag(root) < 0.6 * sd
    if not on_ridge.any():
        return [upright]
    return [Whitening(bounds, mode.point, np.where(on_ridge[:, None], root, np.diag(sd))), upright]


def _curvature(density: LogDensity, point: Array, root: Array) -> Array:
    """Return minus the second differences of the log density along the columns of ``root``."""
    corners = np.array(list(itertools.product([0.5, -0.5], repeat=2)))
    steps = np.array([corners @ [a, b] for a in root.T for b in root.T])
    logps = density(point + steps.reshape(-1, len(point))).reshape(len(point), len(point), 4)
    return logps @ [-1.0, 1.0, 1.0, -1.0]
