"""Posteriors by brute force, and how far an exact posterior is from one."""

from typing import NamedTuple

import numpy as np
import pymc as pm
from scipy import special

import ppl_estimation as pe

TOLERANCE = 1e-3
"""The error that an exact posterior may have: in posterior sd, and in its log evidence."""


class Truth(NamedTuple):
    """The log evidence, the mean and sd of some quantities, and the error of brute force itself."""

    log_evidence: float
    moments: dict[str, tuple]
    error: float = 0.0


def distance(found, truth):
    """Return the largest difference of two accounts. What is not finite is infinitely far off."""
    gaps = [] if found.log_evidence is None else [found.log_evidence - truth.log_evidence]
    for name, moments in found.moments.items():
        expected = np.reshape(truth.moments[name], (2, -1))
        gaps.extend(np.ravel((np.reshape(moments, (2, -1)) - expected) / expected[1]))
    return float(np.nan_to_num(np.abs(gaps), nan=np.inf).max())


def error_of(build, truth):
    """Return the error of a model's exact posterior. A refusal is passed on."""
    with pm.Model() as model:
        build()
    posterior = pe.exact_posterior(model)
    marginals = {name: posterior.marginal(name) for name in truth.moments if name in model}
    moments = {name: (each.mean(), each.std()) for name, each in marginals.items()}
    return distance(Truth(posterior.log_evidence, moments), truth)


@np.errstate(all="ignore")
def by_grid(density, quantities, reach, cells=4000):
    """Sum over a box round the probability, and again over more cells of a larger box.

    A quantity gives its value at each point, or its mean and variance there as a tuple.
    """
    centres = np.zeros(len(reach))
    for _ in range(3):
        lines, logs = _tabulate(density, centres, reach, cells)
        peak = np.unravel_index(logs.argmax(), logs.shape)
        kept = np.nonzero(logs > logs.max() - 40)
        centres = np.array([line.flat[at] for line, at in zip(lines, peak, strict=True)])
        reach = [
            np.abs(line.flat[np.clip([at.min() - 1, at.max() + 1], 0, cells - 1)] - centre).max()
            for line, at, centre in zip(lines, kept, centres, strict=True)
        ]
    coarse = _summarise(quantities, *_tabulate(density, centres, reach, cells))
    fine = _summarise(quantities, *_tabulate(density, centres, 1.3 * np.array(reach), 2 * cells))
    return fine._replace(error=distance(coarse, fine))


def _tabulate(density, centres, reach, cells):
    """Return points that crowd towards the centre, and the log probability of their cells."""
    t = np.linspace(-3, 3, cells)
    axes = [c + r * np.sinh(t) / np.sinh(3) for c, r in zip(centres, reach, strict=True)]
    slopes = [np.log(r * np.cosh(t) / np.sinh(3) * (t[1] - t[0])) for r in reach]
    lines = np.meshgrid(*axes, indexing="ij", sparse=True)
    volumes = sum(np.meshgrid(*slopes, indexing="ij", sparse=True))
    return lines, np.fmax(density(*lines) + volumes, -np.inf)


def _summarise(quantities, lines, logs):
    total = special.logsumexp(logs)
    weights, axes, moments = np.exp(logs - total), tuple(range(-logs.ndim, 0)), {}
    for name, quantity in quantities.items():
        values = quantity(*lines)
        means, variances = values if isinstance(values, tuple) else (values, 0)
        mean = np.nansum(weights * means, axis=axes, keepdims=True)
        variance = np.nansum(weights * ((means - mean) ** 2 + variances), axis=axes)
        moments[name] = mean.ravel(), np.sqrt(variance).ravel()
    return Truth(total, moments)


def given_scale(log_prior, variances, design, y, width):
    """Solve y ~ N(design @ m, variances(u)) with m ~ N(0, width²), where u is the log of a scale.

    The variances must be in the same proportions at every u, unless m is one scalar.
    """
    axes = np.linalg.svd(design)[2].T
    turned = design @ axes
    turned[:, np.linalg.matrix_rank(design) :] = 0

    def conditional(u):
        # Beyond these ends the likelihood is a constant or a power of the scale.
        held = np.clip(u, -100, 100)
        weights = 1 / variances(held)
        precisions = weights @ turned**2 + width**-2
        means = (weights * y) @ turned / precisions
        misfit = (weights * (y - means @ turned.T) ** 2).sum(1) + (means**2).sum(1) / width**2
        volume = np.log(weights / (2 * np.pi)).sum(1) - np.log(precisions * width**2).sum(1)
        log_likelihood = (volume - misfit) / 2 - len(y) * np.maximum(u - held, 0)
        return log_prior(u) + log_likelihood, axes @ means.T, axes**2 @ (1 / precisions).T

    quantities = {"log_s": lambda u: u, "m": lambda u: conditional(u)[1:]}
    return by_grid(lambda u: conditional(u)[0], quantities, reach=[5000], cells=2000)
