"""Decision boundaries, and where a classifier's error comes from."""

from .estimators.error_curves import feature_curve, learning_curve
from .estimators.error_split import error_split
from .gaussian.boundaries import boundary_points, boundary_quadric
from .gaussian.separation import (
    bayes_error,
    feature_contributions,
    mahalanobis_distance,
    peaking_curve,
)

__all__ = [
    "bayes_error",
    "boundary_points",
    "boundary_quadric",
    "error_split",
    "feature_contributions",
    "feature_curve",
    "learning_curve",
    "mahalanobis_distance",
    "peaking_curve",
]
