import numpy as np
import pytest
from scipy import stats
from scipy.optimize import curve_fit

import pybiooptim as pbo

# NIST's BoxBOD: oxygen demand by days of incubation (Box, Hunter and Hunter, 1978).
DAYS, DEMAND = np.array([1, 2, 3, 5, 7, 10]), np.array([109, 149, 149, 191, 213, 224])
CERTIFIED, CERTIFIED_ERRORS = [213.80940889, 0.54723748542], [12.354515176, 0.10455993237]
BOUNDS = [(1, 1000), (0.01, 10)]


def demand(p):
    return p[0] * (1 - np.exp(-p[1] * DAYS)) - DEMAND


@pytest.mark.parametrize(
    "bounds", [BOUNDS, [(1e-6, 1e9)] * 2, [(0, 1e6)] * 2, [(-1e3, 1e3), (-9, 9)]]
)
def test_certified_values_and_standard_errors(bounds):
    fit = pbo.calibrate(demand, bounds, rng=0)
    assert (fit.success, fit.agreed, fit.at_bounds.any()) == (True, True, False)
    assert fit.x == pytest.approx(CERTIFIED, rel=1e-6)
    assert fit.standard_errors == pytest.approx(CERTIFIED_ERRORS, rel=1e-5)
    assert fit.fun == pytest.approx(1168.0088766) == fit.residuals @ fit.residuals


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_units_of_the_residuals_do_not_matter(unit):
    fit = pbo.calibrate(lambda p, unit: unit * demand(p), BOUNDS, args=unit, max_evals=500, rng=0)
    assert [*fit.x, *fit.standard_errors] == pytest.approx(CERTIFIED + CERTIFIED_ERRORS, rel=1e-5)


def test_a_fixed_parameter_and_a_table_of_residuals_against_curve_fit():
    def model(days, height, rate):
        return height * (1 - np.exp(-rate * days)) + 5

    x, covariance = curve_fit(model, DAYS, DEMAND, [200, 0.5], xtol=1e-14, ftol=1e-14)
    bounds = [(5, 5), *BOUNDS]
    fit = pbo.calibrate(lambda p: (demand(p[1:]) + p[0]).reshape(2, 3), bounds, rng=0)
    assert fit.x == pytest.approx([5, *x], rel=1e-5)
    assert fit.covariance == pytest.approx(np.pad(covariance, (1, 0)), rel=1e-4)


@pytest.mark.parametrize("lower", [-5, 0])
def test_an_estimate_of_zero_has_its_standard_error(lower):
    x, y = np.arange(-2.0, 3), np.array([101, 99, 100.5, 99, 101])
    fit = pbo.calibrate(lambda p: p[0] + p[1] * x - y, [(0, 500), (lower, 5)], max_evals=600, rng=0)
    line = stats.linregress(x, y)
    assert fit.standard_errors == pytest.approx([line.intercept_stderr, line.stderr], rel=1e-5)


def test_a_period_is_found_among_many_local_fits():
    hours = np.linspace(0, 100, 80)
    seen = 3 * np.sin(hours / 1.7)
    fit = pbo.calibrate(lambda p: p[0] * np.sin(hours / p[1]) - seen, [(0, 9), (1, 30)], rng=0)
    assert fit.x == pytest.approx([3, 1.7])


def test_what_the_data_do_not_determine_has_an_infinite_error():
    bounds = [(1, 100), (1, 100), (0.01, 10), (0, 1)]
    fit = pbo.calibrate(lambda p: demand([p[0] * p[1], p[2]]), bounds, max_evals=1000, rng=0)
    assert fit.standard_errors == pytest.approx([np.inf, np.inf, CERTIFIED_ERRORS[1], np.inf], 1e-4)
    assert "do not determine parameters [0, 1, 3]" in fit.message
    exact = pbo.calibrate(lambda p: demand(p)[:2], BOUNDS, max_evals=300, rng=0)
    assert not np.isfinite(exact.standard_errors).any()
    assert "more residuals" in exact.message


def test_a_fit_on_a_bound_says_so():
    fit = pbo.calibrate(demand, [(1, 200), (0.01, 10)], max_evals=500, rng=0)
    assert fit.at_bounds.tolist() == [True, False]
    assert "[0] lie on a bound" in fit.message


@pytest.mark.parametrize("max_evals", [24, 57, 400])
def test_calls_are_counted_bounded_and_repeatable(max_evals):
    seen = []

    def vandal(p):
        seen.append(p.copy())
        p[:] = np.nan
        return demand(seen[-1])

    fit = pbo.calibrate(vandal, BOUNDS, max_evals=max_evals, x0=[100, 1], rng=3)
    assert fit.nfev == len(seen) <= max_evals
    assert seen[0].tolist() == [100, 1]
    assert (np.clip(seen, *np.transpose(BOUNDS)) == seen).all()
    assert fit.fun == pbo.calibrate(demand, BOUNDS, max_evals=max_evals, x0=[100, 1], rng=3).fun


@pytest.mark.parametrize("failure", [np.nan, np.full(6, np.inf), np.full(6, 1e200)])
def test_a_model_that_fails_in_places(failure):
    fit = pbo.calibrate(lambda p: demand(p) if 0.4 < p[1] < 1 else failure, BOUNDS, rng=0)
    assert fit.x == pytest.approx(CERTIFIED, rel=1e-5)
    never = pbo.calibrate(lambda p: failure, BOUNDS, max_evals=200, rng=0)
    assert (never.success, never.agreed) == (False, False)
    assert "finite" in never.message


def test_starts_that_cannot_move_do_not_agree():
    assert not pbo.calibrate(lambda p: DEMAND, BOUNDS, max_evals=500, rng=0).agreed


@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt])
def test_the_model_s_exception_propagates(error):
    def broken(p):
        if abs(p[1] - CERTIFIED[1]) < 1e-4:
            raise error
        return demand(p)

    with pytest.raises(error):
        pbo.calibrate(broken, BOUNDS, rng=0)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"residuals": 3}, "residuals=3"),
        ({"residuals": lambda p: None}, "real numbers"),
        ({"residuals": lambda p: []}, "real numbers"),
        ({"residuals": lambda p: demand(p) @ demand(p)}, "one number.*minimize"),
        ({"residuals": lambda p: demand(p)[: 3 + (p[0] > 30)]}, "values, and then"),
        ({"bounds": [(1, 1), (2, 2)]}, "unequal"),
        ({"bounds": [(0, np.inf)] * 2}, "finite"),
        ({"max_evals": 5}, "max_evals=5.*24"),
        ({"x0": [0, 1]}, "do not contain x0"),
        ({"rng": "a"}, "rng="),
    ],
)
def test_bad_arguments_are_named(options, complaint):
    with pytest.raises(ValueError, match=complaint):
        pbo.calibrate(**{"residuals": demand, "bounds": BOUNDS, "rng": 0, **options})
