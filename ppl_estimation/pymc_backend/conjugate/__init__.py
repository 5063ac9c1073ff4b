"""PyMC models of the conjugate families, and of their mixtures."""
