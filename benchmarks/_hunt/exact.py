"""Independent posterior draws by enumeration, grids, rejection and Gaussian algebra."""

import numpy as np
from scipy import special

NEGLIGIBLE = 16  # e-folds below the peak, where a density is 1e-7 of it
BATCH = 100_000  # proposals at a time


def from_weights(rng, count, log_weights):
    """Draw positions in a flat array of unnormalised log probabilities."""
    return rng.choice(log_weights.size, count, p=special.softmax(log_weights.ravel()))


def from_grid(rng, count, log_density, *bounds):
    """Draw one or two scalars from a fine grid, uniformly within each cell.

    A coarse grid over ``bounds`` first finds where the mass is. A bound of 0 is the edge of the
    support, and the density must be negligible at any other.
    """
    coarse, fine = {1: (2000, 8000), 2: (50, 140)}[len(bounds)]
    low, high = np.array(bounds, float).T
    for cells in (coarse, fine):
        width = (high - low) / cells
        centres = low + width * (np.indices([cells] * len(bounds)).reshape(len(bounds), -1).T + 0.5)
        logs = log_density(*centres.T)
        held = centres[logs > logs.max() - NEGLIGIBLE]
        first, last = held.min(axis=0) - 1.5 * width, held.max(axis=0) + 1.5 * width
        if cells == coarse and (np.any((first < low) & (low != 0)) or np.any(last > high)):
            raise ValueError(f"the bounds {bounds} cut off some of the posterior")
        low, high = np.maximum(low, first), last
    chosen = centres[from_weights(rng, count, logs)]
    return (chosen + width * rng.uniform(-0.5, 0.5, chosen.shape)).T


def by_rejection(rng, count, propose):
    """Make one draw from each of ``count`` distributions, by rejection sampling.

    ``propose(which)`` gives a proposal for each position in ``which``, and the log of its chance
    of being accepted.
    """
    pending, result = np.arange(count), None
    while pending.size:
        which = np.tile(pending, max(1, BATCH // pending.size))
        values, log_chance = propose(which)
        if log_chance.max() > 1e-9:
            raise ValueError("the envelope lies below the density")
        accepted = log_chance > -rng.exponential(size=which.size)
        if result is None:
            result = np.empty((count, *values.shape[1:]))
        result[which[accepted]] = values[accepted]
        waiting = np.zeros(count, bool)
        waiting[pending] = True
        waiting[which[accepted]] = False
        pending = np.flatnonzero(waiting)
    return result


class LinearGaussian:
    """The regression y ~ N(design @ x, noise²) with x ~ N(0, diag(sds²)), for a batch of settings.

    ``sds`` is (batch, d), ``noise`` a number or (batch,), ``design`` (n, d) or (batch, n, d) and
    ``y`` (n,) or (batch, n). The algebra is in x / sds, which stays well posed as an sd vanishes.
    """

    def __init__(self, design, y, sds, noise=1.0):
        self.sds, noise = sds, np.broadcast_to(noise, len(sds))
        scaled = sds / noise[:, None]
        gram = np.swapaxes(design, -1, -2) @ design
        precision = np.eye(sds.shape[1]) + scaled[:, :, None] * gram * scaled[:, None, :]
        self.root = np.linalg.cholesky(precision)
        pull = scaled * np.einsum("...nd,...n->...d", design, y) / noise[:, None]
        self.whitened = _solve_lower(self.root, pull)
        misfit = np.sum(y**2, axis=-1) / noise**2 - np.sum(self.whitened**2, axis=1)
        log_det = np.log(np.diagonal(self.root, axis1=1, axis2=2)).sum(axis=1)
        self.log_evidence = -misfit / 2 - log_det - y.shape[-1] * np.log(noise)

    def draw(self, rng):
        """Draw one x for each setting."""
        noisy = self.whitened + rng.normal(size=self.whitened.shape)
        reversed_upper = np.swapaxes(self.root, 1, 2)[:, ::-1, ::-1]
        return self.sds * _solve_lower(reversed_upper, noisy[:, ::-1])[:, ::-1]


def _solve_lower(lower, right):
    """Substitute forwards, for a batch of triangular systems at once."""
    solution = np.zeros_like(right)
    for i in range(right.shape[1]):
        known = np.einsum("bj,bj->b", lower[:, i, :i], solution[:, :i])
        solution[:, i] = (right[:, i] - known) / lower[:, i, i]
    return solution


def given_scales(rng, count, regression, log_prior, *bounds):
    """Draw one or two scalars from a grid, and then the x of ``regression(*scalars)``."""

    def log_density(*scalars):
        return log_prior(*scalars) + regression(*scalars).log_evidence

    scalars = from_grid(rng, count, log_density, *bounds)
    return *scalars, regression(*scalars).draw(rng)


def repeated(*blocks):
    """Build the ``sds`` of a `LinearGaussian` from pairs of an sd and how many entries have it."""
    sds = np.broadcast_arrays(*(np.atleast_1d(sd) for sd, _ in blocks))
    return np.repeat(np.column_stack(sds).astype(float), [size for _, size in blocks], axis=1)


def log_normal(x, sd=1.0):
    """Give the log density of a centred normal or a half-normal, but for a constant."""
    return -((x / sd) ** 2) / 2 - np.log(sd)
