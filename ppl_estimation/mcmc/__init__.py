"""Markov kernels that move many points at once, their metric, the search for modes, and NUTS."""
