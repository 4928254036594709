"""Numba twins of the rbf kernels."""
