"""A Gaussian process that learns lab values in the order they fall due.

The leading rows of a Cholesky factor are the factor of the leading lab values. So one factor
serves every row of a table, each cut off at the values that it may know.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np
from scipy import linalg

from pybiooptim._blas import quiet_blas
from pybiooptim._types import Floats, Integers
from pybiooptim.regressors.covariance import Covariance
from pybiooptim.sensor.data.records import Examples
from pybiooptim.sensor.features.scaling import InputScale, Projection, TargetScale
from pybiooptim.sensor.models.ensemble import Run
from pybiooptim.sensor.models.whitening import range_variance, whiten

# The factor grows in whole blocks, so its bits depend on the lab values and not on how they came.
_BLOCK = 64
_FEW_ROWS, _ROWS_AT_ONCE = 8, 1024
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
    """`factor` is L for `points`, and `whitened` is L⁻¹y with outliers cut."""

    points: Floats  # the design's columns, then each value's noise
    y: Floats
    factor: Floats
    whitened: Floats
    trusted: Floats  # y with outliers cut
    kernel: Callable[[Floats], Floats]  # between some points and all of these, less the bias
    latest: dict[int, Floats] = field(default_factory=dict)  # of `coefficients`

    def coefficients(self, counts: Integers) -> Floats:
        """(counts, values): for each count, ascending, the weights of that many values' kernels."""
        used = int(counts[-1])
        if len(counts) == 1 and (found := self.latest.get(used)) is not None:
            return found
        surprises = self.whitened[:used] * (np.arange(used) < counts[:, None])
        found = _solved(self.factor, surprises.T, transposed=True).T
        self.latest.clear()
        self.latest[used] = found[-1:].copy()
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
        mean, variance = np.zeros(len(rows)), np.zeros(len(rows))
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            block = slice(start, start + _ROWS_AT_ONCE)
            points = self.design.apply(rows.take(block))
            variance[block] = self._prior_variance(points)
            used = int(known[block].max())
            if used:
                kernel = self._across(points, solved, used)
                weights = _solved(solved.factor, kernel.T).T
                weights *= np.arange(used) < known[block, None]
                mean[block] = weights @ solved.whitened[:used]
                variance[block] -= np.einsum("ij,ij->i", weights, weights)
        return self._in_units(mean, variance)

    def means(self, solved: Factored, rows: Examples, known: Integers) -> Floats:
        """The values alone. Rows that know the same lab values then share one solve."""
        mean = np.zeros(len(rows))
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            block = slice(start, start + _ROWS_AT_ONCE)
            counts, place = np.unique(known[block], return_inverse=True)
            if used := counts[-1]:
                kernel = self._across(self.design.apply(rows.take(block)), solved, used)
                mean[block] = np.einsum("ij,ij->i", kernel, solved.coefficients(counts)[place])
        return self.target.invert(mean)

    def formula(self, labs: Examples, features: Floats, run: Run) -> tuple[Floats, Floats]:
        """`predict` without time and with all of `labs` known, as array arithmetic."""
        solved = self.solve(labs)
        points = self.design.scale.apply(features[:, self.design.columns])
        support = solved.points[:, : len(self.design.columns)]
        kernel = run(self.covariance, points, support) + self.bias_variance
        weights = kernel @ _solved(solved.factor, np.eye(len(labs))).T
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
        alike = 0 if last is None else _leading_alike(last.points, points)
        if last is not None and alike == len(points) == len(last.points):
            if np.array_equal(last.y, y):
                return last
            factor = last.factor
        else:
            kept = alike - alike % _BLOCK
            factor = np.zeros((len(points), len(points)), order="F")
            if last is not None:
                factor[:kept, :kept] = last.factor[:kept, :kept]
            self._extend(factor, points, kept)
        whitened, trusted = whiten(factor, y, margin, self.outlier_limit)
        solved = _LAST_SOLVED[self] = Factored(
            points, y, factor, whitened, trusted, self.covariance.against(points)
        )
        return solved

    @quiet_blas()
    def _extend(self, factor: Floats, points: Floats, done: int) -> None:
        for start in range(done, len(points), _BLOCK):
            block = slice(start, start + _BLOCK)
            kernel = self._kernel(points[block], points[: block.stop])
            side = _solved(factor, kernel[:, :start].T).T
            corner = kernel[:, start:] - side @ side.T + np.diag(points[block, -1])
            factor[block, :start] = side
            factor[block, block] = linalg.cholesky(corner, lower=True, check_finite=False)

    def _across(self, points: Floats, solved: Factored, used: int) -> Floats:
        """The kernel with the first `used` lab rows. For few points, their layout is the cost."""
        if len(points) <= _FEW_ROWS:
            return solved.kernel(points)[:, :used] + self.bias_variance
        return self._kernel(points, solved.points[:used])

    def _kernel(self, points: Floats, support: Floats) -> Floats:
        kernel = self.covariance.matrix(points, support)
        kernel += self.bias_variance
        return kernel

    def _prior_variance(self, points: Floats) -> Floats:
        variance = np.full_like(points[:, 0], self.bias_variance)
        for term in self.covariance.terms:
            linear = term.kind == "linear"
            size = ((points[:, term.columns] / term.lengths) ** 2).sum(axis=1) if linear else 1.0
            variance = variance + term.amplitude * size
        return variance


# Kept outside the processes: a factor is large and can be rebuilt, so no file or copy holds one.
_LAST_SOLVED: WeakKeyDictionary[GaussianProcess, Factored] = WeakKeyDictionary()


def _solved(factor: Floats, sides: Floats, transposed: bool = False) -> Floats:
    """Solves with as much of the factor as `sides` has rows, which LAPACK reads without a copy."""
    if not len(sides):
        return sides
    return linalg.lapack.dtrtrs(factor[:, : len(sides)], sides, lower=True, trans=transposed)[0]


def _leading_alike(first: Floats, second: Floats) -> int:
    common = min(len(first), len(second))
    return int(np.append((first[:common] != second[:common]).any(axis=1), True).argmax())
