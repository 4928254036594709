"""The two ways in which `LSSVMRegressor` chooses its settings."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from pybiooptim._types import Floats
from pybiooptim.regressors import evidence
from pybiooptim.regressors.base import Rows
from pybiooptim.regressors.covariance import Covariance
from pybiooptim.regressors.system import solve


@dataclass
class KernelSettings:
    """A kernel and C, with the trials that led to them."""

    covariance: Covariance
    C: float
    curve: list[float] = field(default_factory=list)
    sweeps: dict[str, Floats] = field(default_factory=dict)


def noise_of(rows: Rows, C: float) -> Floats:
    return np.full(len(rows), 1 / C) if rows.weight is None else 1 / (C * rows.weight)


def left_out_error(covariance: Covariance, C: float, rows: Rows) -> float:
    """The mean squared error with each group, or else each row, left out in turn."""
    group = rows.group if rows.grouped else None
    try:
        solution = solve(covariance, rows.x, rows.y, noise_of(rows, C), invert=True)
        residuals = solution.leave_out_residuals(group)
    except np.linalg.LinAlgError:
        return np.inf
    return float(np.average((residuals**2).mean(axis=1), weights=rows.weight))


def by_evidence(start: KernelSettings, rows: Rows, tune_C: bool) -> KernelSettings:
    """Marginal likelihood; then, if there are groups, the best of its neighbours on new groups.

    The likelihood takes rows for independent. Rows of one batch are not, and so it can favour
    lengths that tell the batches apart and a C that fits their quirks.
    """

    def tuned(covariance: Covariance) -> KernelSettings:
        found = evidence.tune(covariance, rows.x, rows.y, noise_of(rows, start.C), 4.0 * tune_C)
        return KernelSettings(found.covariance, start.C / found.noise_factor, list(found.curve))

    best = tuned(start.covariance)
    if rows.group is None or rows.group.max() < 2:
        return best
    one_length = Covariance(tuple(replace(t, length_spread=0.0) for t in start.covariance.terms))
    candidates = [
        replace(settings, C=settings.C * factor)
        for settings in (best, tuned(one_length))
        for factor in ((1.0, 0.1, 0.01) if tune_C else (1.0,))
    ]
    return min(candidates, key=lambda s: left_out_error(s.covariance, s.C, rows))


def _first_minimum(error: Callable[[float], float], values: Floats) -> tuple[float, Floats]:
    """Walk along `values` until the error rises. Returns the best, and (value, error) rows."""
    sweep: list[tuple[float, float]] = []
    for value in values:
        sweep.append((float(value), error(value)))
        if len(sweep) > 1 and sweep[-1][1] > sweep[-2][1] < sweep[0][1]:
            break
    return min(sweep, key=lambda pair: pair[1])[0], np.array(sweep)


def by_coordinates(start: KernelSettings, rows: Rows, tune_C: bool) -> KernelSettings:
    """Qin, Liu and Liu: raise C to the first minimum of the left-out error, then sigma2."""
    term, *others = start.covariance.terms
    found = replace(start, sweeps={})

    def widened(factor: float) -> Covariance:
        return Covariance((replace(term, lengths=term.lengths * np.sqrt(factor)), *others))

    if tune_C:
        found.C, found.sweeps["C"] = _first_minimum(
            lambda C: left_out_error(start.covariance, C, rows),
            start.C * 2.0 ** np.arange(-7, 17),
        )
    if term.common_spread:
        factor, sweep = _first_minimum(
            lambda factor: left_out_error(widened(factor), found.C, rows),
            2.0 ** np.arange(-5, 10.5, 0.5),
        )
        found.covariance = widened(factor)
        found.sweeps["sigma2"] = sweep * [np.mean(term.lengths**2), 1]
    found.curve = [error for sweep in found.sweeps.values() for error in sweep[:, 1]]
    return found
