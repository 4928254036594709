"""A kernel as a sum of terms, and the fitted function that is built from one."""

from dataclasses import dataclass

import numpy as np

from pybiooptim import kernels
from pybiooptim._derived import Derived
from pybiooptim._types import Floats, Integers

KINDS = ("rbf", "matern", "exponential", "linear", "poly")


@dataclass(frozen=True)
class Term:
    """`amplitude * k(x[columns] / lengths, z[columns] / lengths)`.

    With r the distance and p the dot product of those two, k is exp(-r²) for "rbf",
    (1 + √3 r) exp(-√3 r) for "matern", exp(-r) for "exponential", p for "linear" and
    (1 + p) ** degree for "poly".

    The spreads are for tuning: the prior standard deviations of the logarithm of a factor on all
    the lengths, on each length, and on the amplitude. A spread of 0 fixes the value.
    """

    kind: str
    columns: Integers
    lengths: Floats
    amplitude: float = 1.0
    degree: int = 1
    common_spread: float = 0.0
    length_spread: float = 0.0
    amplitude_spread: float = 0.0


@dataclass(frozen=True)
class Covariance:
    """The sum of some terms."""

    terms: tuple[Term, ...]

    @Derived
    def columns(self) -> Integers:
        return np.concatenate([term.columns for term in self.terms]).astype(np.int64)

    @Derived
    def gains(self) -> Floats:
        return 1.0 / np.concatenate([term.lengths for term in self.terms])

    def embed(self, x: Floats) -> Floats:
        """Each term's columns over their lengths, as (features, rows)."""
        return np.ascontiguousarray(x.T[self.columns] * self.gains[:, None])

    def centered_on(self, x: Floats) -> tuple[Floats, Integers, Floats]:
        """The first three arguments of every function in `kernels.gram`."""
        table = [(KINDS.index(t.kind), len(t.columns), t.degree) for t in self.terms]
        amplitudes = np.array([term.amplitude for term in self.terms], dtype=np.float64)
        return self.embed(x), np.array(table, dtype=np.int64), amplitudes

    def matrix(self, x: Floats, z: Floats) -> Floats:
        """The kernel between the rows of `x` and those of `z`."""
        return kernels.gram.matrix(*self.centered_on(z), self.embed(x))

    def expansion(self, x: Floats, coefficients: Floats, intercepts: Floats) -> Expansion:
        """The function `matrix(new, x) @ coefficients + intercepts`."""
        gains = self.gains
        return Expansion(
            *self.centered_on(x),
            self.columns,
            np.zeros_like(gains),
            gains,
            np.ascontiguousarray(coefficients.T),
            intercepts,
        )


@dataclass(frozen=True)
class Expansion:
    """A weighted sum of kernels, laid out as `kernels.gram.predict` wants it."""

    support: Floats
    terms: Integers
    amplitudes: Floats
    columns: Integers
    offset: Floats
    gain: Floats
    coefficients: Floats
    intercepts: Floats

    def predict(self, x: Floats) -> Floats:
        """(rows, outputs), without ever holding the kernel matrix."""
        return kernels.gram.predict(
            self.support,
            self.terms,
            self.amplitudes,
            x,
            self.columns,
            self.offset,
            self.gain,
            self.coefficients,
            self.intercepts,
        )

    def in_units(
        self, x_offset: Floats, x_gain: Floats, y_offset: Floats, y_scale: Floats
    ) -> Expansion:
        """The same function for raw inputs and targets, if it was fitted to scaled ones."""
        return Expansion(
            self.support,
            self.terms,
            self.amplitudes,
            self.columns,
            x_offset[self.columns],
            self.gain * x_gain[self.columns],
            self.coefficients * y_scale[:, None],
            self.intercepts * y_scale + y_offset,
        )
