"""Statistics, densities, covariance shapes, boundaries and error theory."""
