"""The adapter, which reads a PyMC or Bambi model into the form that ``targets.model`` states."""

from .adapter import read_model

__all__ = ["read_model"]
