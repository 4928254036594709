"""Numba twins of the gram kernels."""
