"""Adaptive quadrature over up to three scalars."""
