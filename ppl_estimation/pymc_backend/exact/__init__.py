"""The exact posterior of a user's own PyMC model.

``analysis`` copies the model, and proves which variables are Gaussian given the others. ``blocks``
splits it into independent parts. ``linear_gaussian`` integrates out what is Gaussian, and
``quadrature`` the rest. ``solver`` chooses among these, ``audit`` holds the ``solution`` against
the model's own density, and ``posterior`` is what users get.
"""

from .posterior import ModelPosterior, affordable_posterior, exact_posterior

__all__ = ["ModelPosterior", "affordable_posterior", "exact_posterior"]
