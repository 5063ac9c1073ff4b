"""Analysing a model's graph: copying it, and proving it Gaussian or split into blocks."""
