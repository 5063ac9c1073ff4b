"""Draws and an exact posterior in, a verdict out."""
