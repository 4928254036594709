"""Tunes a kernel and the noise by marginal likelihood.

An LS-SVM is the mean of a Gaussian process with a flat prior on its bias. The overall variance
has a closed form, so only ratios are searched: fix one amplitude, and C is 1 / noise.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from pybiooptim import kernels
from pybiooptim._blas import quiet_blas
from pybiooptim._types import Floats
from pybiooptim.regressors.covariance import Covariance
from pybiooptim.regressors.system import solve

# No setting moves by more than e to this power, which keeps the equations solvable.
_REACH = 14.0


@dataclass(frozen=True)
class Tuned:
    """`noise_factor` multiplies the noise that was given; `curve` is the loss at each trial."""

    covariance: Covariance
    noise_factor: float
    loss: float
    curve: Floats


def loss_and_gradient(
    covariance: Covariance, x: Floats, y: Floats, noise: Floats
) -> tuple[float, Floats]:
    """Minus the log marginal likelihood, less a constant, and its derivatives.

    Those are by the logarithm of each length, then of each amplitude, then of the noise.
    """
    rows, outputs = y.shape
    solution = solve(covariance, x, y, noise, invert=True)
    total = solution.ones.sum()
    misfit = np.einsum("ij,ij->j", y - solution.bias, solution.coefficients)
    if total <= 0 or (misfit <= 0).any():
        raise np.linalg.LinAlgError("the equations are singular to working precision")
    loss = (rows - 1) * np.log(misfit).sum() + outputs * (solution.log_determinant + np.log(total))
    scaled = solution.coefficients * np.sqrt((rows - 1) / (outputs * misfit))
    vectors = np.vstack([solution.ones / np.sqrt(total), scaled.T])
    slopes = kernels.gram.gradient(*covariance.centered_on(x), solution.inverse, vectors)
    slopes[: -len(covariance.terms)] *= -1  # a length divides its feature
    by_noise = ((vectors**2).sum(axis=0) - solution.inverse.diagonal()) @ noise
    return loss / 2, -outputs / 2 * np.append(slopes, by_noise)


def _directions(covariance: Covariance, noise_spread: float) -> Floats:
    """Maps free parameters with standard normal priors to changes in the settings' logarithms."""
    terms = covariance.terms
    owner = np.repeat(np.arange(len(terms)), [len(term.columns) for term in terms])
    spreads = [terms[t].length_spread for t in owner] + [term.amplitude_spread for term in terms]
    common = np.zeros((len(spreads) + 1, len(terms)))
    common[np.arange(len(owner)), owner] = [terms[t].common_spread for t in owner]
    directions = np.hstack([np.diag([*spreads, noise_spread]), common])
    return directions[:, directions.any(axis=0)]


def _moved(covariance: Covariance, factors: Floats) -> Covariance:
    *lengths, rest = np.split(factors, np.cumsum([len(t.columns) for t in covariance.terms]))
    return Covariance(
        tuple(
            replace(term, lengths=term.lengths * length, amplitude=float(term.amplitude * factor))
            for term, length, factor in zip(covariance.terms, lengths, rest, strict=False)
        )
    )


@quiet_blas()
def tune(
    covariance: Covariance,
    x: Floats,
    y: Floats,
    noise: Floats,
    noise_spread: float = 4.0,
    max_trials: int = 30,
) -> Tuned:
    """Search from the given settings, which are also the centres of log-normal priors."""
    y = y[:, np.ptp(y, axis=0) > 0]
    directions = _directions(covariance, noise_spread)
    if not y.size or not directions.size:
        return Tuned(covariance, 1.0, 0.0, np.empty(0))
    # The search runs on the logarithms themselves, where the curvature is most even.
    spreads = directions.max(axis=0)
    directions = directions / spreads
    trials: list[tuple[float, Floats]] = []

    def objective(free: Floats) -> tuple[float, Floats]:
        factors = np.exp(directions @ free)
        try:
            loss, slopes = loss_and_gradient(_moved(covariance, factors), x, y, noise * factors[-1])
        except np.linalg.LinAlgError:
            if not trials:
                raise
            return trials[0][0] + len(x), np.zeros_like(free)
        loss += np.sum((free / spreads) ** 2) / 2
        trials.append((loss, factors))
        return loss, slopes @ directions + free / spreads**2

    def stop_when_flat(_: Floats) -> None:
        # A twentieth of a nat is far below what the data can tell apart.
        losses = [trial[0] for trial in trials]
        if len(losses) > 4 and min(losses[:-3]) - min(losses) < 0.05:
            raise StopIteration

    def per_row(free: Floats) -> tuple[float, Floats]:
        # L-BFGS-B's first step is the gradient itself, which grows with the rows.
        loss, slopes = objective(free)
        return loss / y.size, slopes / y.size

    scipy.optimize.minimize(
        per_row,
        np.zeros(len(spreads)),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-_REACH, _REACH)] * len(spreads),
        callback=stop_when_flat,
        options={"maxfun": max_trials, "maxcor": 20},
    )
    loss, factors = min(trials, key=lambda trial: trial[0])
    curve = np.array([trial[0] for trial in trials])
    return Tuned(_moved(covariance, factors), float(factors[-1]), float(loss), curve)
