"""The exact posterior of a user's own PyMC model.

``reading`` copies the model into a ``snapshot``. ``degree`` proves which variables are Gaussian
given the others, and ``block`` integrates those out. ``quadrature`` integrates over the rest: it
runs a ``search`` for the modes, and lays an adaptive ``grid`` in a ``frame`` around them.
``solution`` chooses among these, and ``posterior`` is what users get.
"""

from .posterior import ModelPosterior, exact_posterior

__all__ = ["ModelPosterior", "exact_posterior"]
