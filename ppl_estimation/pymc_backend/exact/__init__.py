"""The exact posterior of a user's own PyMC model.

``graph`` copies the model, and proves which variables are Gaussian given the others.
``linear_gaussian`` integrates those out, and ``quadrature`` the rest. ``solution`` chooses among
these, and ``posterior`` is what users get.
"""

from .posterior import ModelPosterior, affordable_posterior, exact_posterior

__all__ = ["ModelPosterior", "affordable_posterior", "exact_posterior"]
