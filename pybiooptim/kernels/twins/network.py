"""Numba twins of the network kernels."""
