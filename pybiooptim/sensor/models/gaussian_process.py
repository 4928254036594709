"""A Gaussian process that learns lab values in the order they fall due.

The leading rows of a Cholesky factor are the factor of the leading lab values. So one factor
serves every row of a table, each cut off at the values that it may know.
"""

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np
import scipy

from pybiooptim import kernels
from pybiooptim._types import Floats, Integers
from pybiooptim.regressors.covariance import Covariance
from pybiooptim.sensor.data.records import Examples
from pybiooptim.sensor.features.scaling import InputScale, Projection, TargetScale
from pybiooptim.sensor.models.ensemble import Run
from pybiooptim.sensor.models.whitening import range_variance, whiten

_GROWTH = 64  # rows for which a factor has room before it is copied
# The prior variance of the bias, the scaled target's being 1.
BIAS_VARIANCE = 4.0


@dataclass(frozen=True)
class Design:
    """Lays out a kernel's columns: scaled features, then time in steps, then the batch."""

    columns: Integers
    scale: InputScale | Projection
    step: float
    batch_distance: float = 1e12  # so far that no term on the batch column links two batches

    def apply(self, rows: Examples) -> Floats:
        scaled = self.scale.apply(rows.features[:, self.columns])
        return np.column_stack([scaled, rows.time / self.step, rows.batch * self.batch_distance])


@dataclass(frozen=True)
class Factored:
    """`factor` holds L for `points`, and `whitened` is L⁻¹y with outliers cut."""

    points: Floats  # the design's columns, then each value's noise
    y: Floats
    factor: Floats  # with room to grow: the rows below the points' are not theirs
    whitened: Floats
    trusted: Floats  # y with outliers cut
    prior: tuple[Floats, Integers, Floats, float]  # as `kernels.process` takes it
    latest: dict[int, Floats] = field(default_factory=dict)  # of `coefficients`

    @property
    def deviations(self) -> Floats:
        """Of each value, given those before it."""
        return self.factor.diagonal()[: len(self.y)]

    def coefficients(self, counts: Integers) -> Floats:
        """(counts, values): for each count, the weights of that many values' kernels."""
        if len(counts) > 1:
            return kernels.process.coefficients(self.factor, self.whitened, counts)
        # One reading after another mostly knows the same lab values.
        if (found := self.latest.get(counts[0])) is None:
            found = kernels.process.coefficients(self.factor, self.whitened, counts)
            self.latest.clear()
            self.latest[counts[0]] = found
        return found

    def foreseen(self, known: Integers) -> Floats:
        """The mean at each lab row from the first `known` values, which are all before it.

        That is its value less the surprises that came since, so it needs no new solve.
        """
        own = np.arange(len(known))[:, None]
        since = own - np.arange(np.max(own[:, 0] - known) + 1)
        surprises = self.factor[own, since] * self.whitened[since] * (since >= known[:, None])
        return self.trusted - surprises.sum(axis=1)


@dataclass(frozen=True, eq=False)
class GaussianProcess:
    """Frozen settings. Amplitudes and `noise` are variances of the scaled target."""

    design: Design
    target: TargetScale
    covariance: Covariance
    noise: float
    bias_variance: float = BIAS_VARIANCE
    outlier_limit: float = 3.5  # a lab value this many deviations off counts less

    def predict(self, labs: Examples, rows: Examples, known: Integers) -> tuple[Floats, Floats]:
        """Each row's value and standard deviation, from the first `known` of `labs`."""
        return self.infer(self.solve(labs), rows, known)

    def infer(self, solved: Factored, rows: Examples, known: Integers) -> tuple[Floats, Floats]:
        """`predict` from lab values that are already solved."""
        points = self.design.apply(rows)
        mean, explained = kernels.process.infer(
            *solved.prior, solved.factor, solved.whitened, self.covariance.embed(points), known
        )
        return self._in_units(mean, self._prior_variance(points) - explained)

    def means(self, solved: Factored, rows: Examples, counts: Integers, line: Integers) -> Floats:
        """The values alone, each from the first `counts[line]`. Each count takes one solve."""
        points, weights = (
            self.covariance.embed(self.design.apply(rows)),
            solved.coefficients(counts),
        )
        return self.target.invert(kernels.process.means(*solved.prior, weights, points, line))

    def formula(self, labs: Examples, features: Floats, run: Run) -> tuple[Floats, Floats]:
        """`predict` without time and with all of `labs` known, as array arithmetic."""
        solved = self.solve(labs)
        points = self.design.scale.apply(features[:, self.design.columns])
        support = solved.points[:, : len(self.design.columns)]
        kernel = run(self.covariance, points, support) + self.bias_variance
        factor = solved.factor[: len(labs), : len(labs)]
        weights = kernel @ scipy.linalg.solve_triangular(factor, np.eye(len(labs)), lower=True).T
        variance = self._prior_variance(points) - (weights**2).sum(axis=1)
        return self._in_units(weights @ solved.whitened, variance)

    def _in_units(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        value = self.target.invert(mean)
        return value, np.sqrt(np.maximum(variance, 0) + self.noise) * self.target.slope(value)

    def solve(self, labs: Examples) -> Factored:
        # A lab value whose readings were guessed says less about the inputs' effects.
        noise = self.noise + labs.fill_variance / self.target.slope(labs.y) ** 2
        low, high = self.target.apply(labs.y - labs.margin), self.target.apply(labs.y + labs.margin)
        y, margin = (low + high) / 2, (high - low) / 2
        points = np.column_stack([self.design.apply(labs), noise + range_variance(margin)])
        last = _LAST_SOLVED.get(self)
        if last and np.array_equal(last.y, y) and np.array_equal(last.points, points):
            return last
        prior = *self.covariance.centered_on(points), self.bias_variance
        # Taken out, so that no other thread grows the same factor.
        factor, done = _room_for(points, _LAST_SOLVED.pop(self, None))
        if not kernels.process.extend(*prior, points[:, -1], factor, done):
            raise np.linalg.LinAlgError("The lab values' covariance is singular.")
        whitened, trusted = whiten(factor, y, margin, self.outlier_limit)
        solved = _LAST_SOLVED[self] = Factored(points, y, factor, whitened, trusted, prior)
        return solved

    def _prior_variance(self, points: Floats) -> Floats:
        variance = np.full_like(points[:, 0], self.bias_variance)
        for term in self.covariance.terms:
            linear = term.kind == "linear"
            size = ((points[:, term.columns] / term.lengths) ** 2).sum(axis=1) if linear else 1.0
            variance = variance + term.amplitude * size
        return variance


# Kept outside the processes: a factor is large and can be rebuilt, so no file or copy holds one.
_LAST_SOLVED: WeakKeyDictionary[GaussianProcess, Factored] = WeakKeyDictionary()


def _room_for(points: Floats, last: Factored | None) -> tuple[Floats, int]:
    """A factor that begins with the rows which `last` has in common, and how many those are."""
    alike = _leading_alike(last.points, points) if last else 0
    if last and alike == len(last.points) and len(points) <= len(last.factor):
        return last.factor, alike
    # A width that is an odd number of cache lines keeps the rows from evicting each other.
    size = (len(points) // _GROWTH + 1) * _GROWTH + 8
    factor = np.zeros((size, size))
    if last:
        factor[:alike, :alike] = last.factor[:alike, :alike]
    return factor, alike


def _leading_alike(first: Floats, second: Floats) -> int:
    common = min(len(first), len(second))
    return int(np.append((first[:common] != second[:common]).any(axis=1), True).argmax())
