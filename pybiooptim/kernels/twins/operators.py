"""Numba twins of the operators kernels."""
