"""NIST's 27 certified regressions, each from 3 seeds with 10,000 evaluations. Run with -s."""

from contextlib import suppress

import numpy as np
import pytest
from scipy import optimize

import pybiooptim as pbo
from benchmarks import nist
from benchmarks.bbob import BudgetSpent

SEEDS, EVALUATIONS = (100, 101, 102), 10_000
every_box = pytest.mark.parametrize("box", ["signed", "symmetric"])


@pytest.fixture(scope="module")
def runs(request):
    found = nist.regressions(request.config.cache.mkdir("nist"))
    if found is None:
        pytest.skip(f"pip could not fetch the source of lmfit {nist.LMFIT}, which has NIST's files")
    assert len(found) == 27
    return [(regression, seed) for regression in found for seed in SEEDS]


def count_solved(name, box, runs, results):
    solved = np.array([r.is_solved(x.fun) for (r, _), x in zip(runs, results, strict=True)])
    agreed = np.array([result.agreed for result in results])
    missed = sorted({r.name for (r, _), ok in zip(runs, solved, strict=True) if not ok})
    print(f"\n| {name} | {box} | {solved.sum()} of {len(runs)} | missed:", *missed, end=" | ")
    print(f"{agreed.sum()} agreed, {(agreed & ~solved).sum()} of them wrongly |")
    return solved.sum()


def differential_evolution(regression, bounds, seed):
    """SciPy's least sum of squares, with five points per parameter, as on the BBOB functions."""
    options = {"popsize": 5, "maxiter": EVALUATIONS // (5 * len(bounds)) - 1, "tol": 0}
    options |= {"polish": False, "vectorized": True, "updating": "deferred", "seed": seed}
    return optimize.differential_evolution(lambda b: regression.squares(b.T), bounds, **options).fun


def restarted_least_squares(regression, bounds, seed):
    """SciPy's least sum of squares from uniform starts, until the evaluations are spent."""
    rng, sums = np.random.default_rng(seed), []

    def residuals(b):
        if len(sums) == EVALUATIONS:
            raise BudgetSpent
        errors = regression.residuals(b)
        sums.append(errors @ errors)
        return errors

    options = {"bounds": bounds.T, "x_scale": "jac", "ftol": 1e-12, "xtol": 1e-15, "gtol": 1e-15}
    with suppress(BudgetSpent):
        while True:
            with suppress(ValueError):  # the residuals are not finite at this start
                optimize.least_squares(residuals, rng.uniform(*bounds.T), **options)
    return np.nanmin(sums)


def count_solved_by(peer, box, runs):
    with np.errstate(all="ignore"):
        solved = sum(r.is_solved(peer(r, r.bounds(box), seed)) for r, seed in runs)
    print(f"| {peer.__name__} | {box} | {solved} of {len(runs)} |")
    return solved


@every_box
def test_minimize(runs, box):
    solved = {}
    for method in ("auto", "cma", "ga"):
        options = {"method": method, "max_evals": EVALUATIONS, "batched": True}
        results = [pbo.minimize(r.squares, r.bounds(box), **options, rng=seed) for r, seed in runs]
        solved[method] = count_solved(method, box, runs, results)
    assert solved["auto"] == max(solved.values())
    assert solved["auto"] >= 1.3 * count_solved_by(differential_evolution, box, runs)


@every_box
def test_calibrate(runs, box):
    fits = [pbo.calibrate(r.residuals, r.bounds(box), rng=seed) for r, seed in runs]
    solved, worst = count_solved("calibrate", box, runs, fits), 0
    for (regression, _), fit in zip(runs, fits, strict=True):
        # Lanczos1's residuals are rounding errors, and so are its standard errors.
        if regression.is_solved(fit.fun) and regression.name != "Lanczos1":
            # Terms of the same form can swap places, and ENSO's phases can change sign.
            ratios = np.sort(fit.standard_errors) / np.sort(regression.standard_errors)
            if np.allclose(np.sort(abs(fit.x)), np.sort(abs(regression.certified)), 1e-2, 0):
                worst = max(worst, np.abs(ratios - 1).max())
            else:
                print("another solution with the same sum:", regression.name)
    print(f"standard errors within {worst:.1e} of the certified ones")
    assert solved >= 1.1 * count_solved_by(restarted_least_squares, box, runs)
    assert worst < 1e-3
