import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import pybiooptim as pbo

BOUNDS = {"heat": (26, 38), "ph": (5.5, 7.5)}
UNIT = np.random.default_rng(0).random((150, 3))
X = pd.DataFrame([26, 5.5, 0] + UNIT[:60] * [12, 2, 6], columns=["heat", "ph", "feeds"])


def titre(x):
    """Its peak is 10, at heat 33, pH 6.2 and 3.4 feeds."""
    return (
        10 - ((x["heat"] - 33) / 3) ** 2 - 2 * (x["ph"] - 6.2) ** 2 - 0.1 * (x["feeds"] - 3.4) ** 2
    )


Y = titre(X) + np.random.default_rng(1).normal(0, 0.1, len(X))


@pytest.fixture(scope="module")
def model():
    return pbo.LSSVMRegressor().fit(X, Y)


def line(x, slopes):
    return pbo.LSSVMRegressor("linear", C=1e8).fit(x, x @ slopes)


@pytest.mark.parametrize("name", ["ls-svm", "ga-bp", "cs-bp", "rbf"])
def test_presets_find_the_true_peak(name):
    fitted = pbo.preset(name, random_state=0).fit(X, Y)
    best = pbo.find_optimum(fitted, BOUNDS, rng=0)
    assert titre(best.x) > 9.7
    assert not best.extrapolates
    mean, deviation = fitted.predict(pd.DataFrame([best.x]), return_std=True)
    assert best.prediction == pytest.approx(mean[0])
    assert best.upper - mean == pytest.approx(mean - best.lower)
    assert best.upper - mean > 2.3 * deviation


@pytest.mark.parametrize("piped", [False, True])
def test_the_interval_holds_at_a_narrow_peak_on_a_plain(piped):
    """Most rows are easy to predict, so the usual errors say little about the peak."""

    def height(x):
        return np.exp(-np.sum(np.subtract(x, 0.6) ** 2, axis=-1) / 0.2**2)

    held = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x = rng.random((70, 3))
        fitted = pbo.LSSVMRegressor()
        fitted = make_pipeline(StandardScaler(), fitted) if piped else fitted
        best = pbo.find_optimum(fitted.fit(x, height(x) + rng.normal(0, 0.005, 70)), X=x, rng=0)
        held.append(best.lower < height(list(best.x.values())) < best.upper)
    assert sum(held) >= 9


def test_the_stationary_point_of_a_quadratic_on_a_box_behnken_design():
    edges = [p for p in itertools.product([-1, 0, 1], repeat=3) if np.count_nonzero(p) == 2]
    x = np.array(edges + [(0, 0, 0)] * 3, dtype=float)
    y = ((x - [0.5, -0.4, 0.45]) ** 2).sum(axis=1)
    fitted = pbo.LSSVMRegressor("poly", degree=2, C=1e8, sigma2=1).fit(x, y)
    best = pbo.find_optimum(fitted, [(-1, 1)] * 3, maximize=False, rng=0)
    assert best.x == pytest.approx({"x0": 0.5, "x1": -0.4, "x2": 0.45}, abs=0.005)
    named = pbo.find_optimum(fitted, dict.fromkeys("cba", (-1, 1)), maximize=False, rng=0)
    assert named.x == dict(zip("cba", best.x.values(), strict=True))


def test_inputs_can_be_held_or_whole(model):
    best = pbo.find_optimum(model, {"Heat": 30, "feeds": range(7)}, rng=0)
    assert best.x == pytest.approx({"heat": 30, "ph": 6.2, "feeds": 3}, abs=0.1)
    assert best == pbo.find_optimum(model, {"Heat": 30, "feeds": range(7)}, rng=0)


def test_a_switch_is_not_set_halfway():
    x = np.column_stack([UNIT[:, 0], UNIT[:, 1] > 0.5, np.full(150, 7)])
    fitted = make_pipeline(PolynomialFeatures(), LinearRegression())
    fitted.fit(UNIT, -((UNIT[:, :2] - 0.6) ** 2).sum(axis=1))
    best = pbo.find_optimum(fitted, X=x, extrapolate=True, rng=0)
    assert best.x == pytest.approx({"x0": 0.6, "x1": 1, "x2": 7}, abs=0.005)


def test_wide_bounds_are_searched_only_on_request():
    fitted, wide = line(UNIT[:, :1], [1.0]), [(-1e6, 1e6)]
    near, far = (pbo.find_optimum(fitted, wide, extrapolate=e, rng=0) for e in (False, True))
    assert (near.x["x0"], near.extrapolates) == (pytest.approx(UNIT[:, 0].max(), abs=1e-3), False)
    assert (far.x["x0"], far.extrapolates) == (1e6, True)


def test_inputs_that_moved_together_are_not_parted():
    x = np.column_stack([UNIT[:, 0], UNIT[:, 0] + 0.02 * UNIT[:, 1]])
    fitted = line(x, [-1.0, 1.0])
    assert 0.019 < pbo.find_optimum(fitted, rng=0).prediction < 0.03
    assert pbo.find_optimum(fitted, extrapolate=True, rng=0).extrapolates
    with pytest.raises(ValueError, match="support no conditions"):
        pbo.find_optimum(fitted, {"x0": (0, 0.2), "x1": (0.8, 1)}, rng=0)


def test_a_mixture_keeps_its_sum():
    x = UNIT / UNIT.sum(axis=1, keepdims=True)
    fitted = pbo.LSSVMRegressor().fit(x, -((x - [0.5, 0.3, 0.2]) ** 2).sum(axis=1))
    best = list(pbo.find_optimum(fitted, rng=0).x.values())
    assert sum(best) == pytest.approx(1, abs=0.003)
    assert best == pytest.approx([0.5, 0.3, 0.2], abs=0.02)


def test_a_hole_in_the_data_is_avoided():
    x = UNIT[np.hypot(*(UNIT[:, :2] - 0.5).T) > 0.35, :2]
    fitted = make_pipeline(PolynomialFeatures(), LinearRegression())
    best = pbo.find_optimum(fitted.fit(x, -((x - 0.5) ** 2).sum(axis=1)), X=x, rng=0)
    assert np.hypot(best.x["x0"] - 0.5, best.x["x1"] - 0.5) > 0.2
    assert np.isnan(best.lower)


def test_the_space_between_a_designs_levels_is_no_hole():
    x = np.array(list(itertools.product([0, 0.5, 1], np.linspace(0, 1, 21))))
    y = -((x - [0.74, 0.4]) ** 2).sum(axis=1) + 0.01 * UNIT[:63, 0]
    best = pbo.find_optimum(pbo.LSSVMRegressor("poly", degree=2).fit(x, y), rng=0)
    assert best.x == pytest.approx({"x0": 0.74, "x1": 0.4}, abs=0.02)


def test_a_spike_between_the_rows_is_not_promised():
    class Spiked(LinearRegression):
        def predict(self, X, return_std=True):
            spike = 50 * np.exp(-(((X[:, 0] - 0.525) / 0.004) ** 2))
            return super().predict(X) + spike, 0.01 + spike

    x = np.linspace(0, 1, 21)[:, None]
    fitted = Spiked().fit(x, x[:, 0])
    assert pbo.find_optimum(fitted, X=x, extrapolate=True, rng=0).prediction > 40
    assert pbo.find_optimum(fitted, X=x, rng=0).x["x0"] == 1


def test_a_pipeline_needs_its_rows_and_keeps_its_interval():
    fitted = make_pipeline(StandardScaler(), pbo.LSSVMRegressor()).fit(X, Y)
    with pytest.raises(ValueError, match="X="):
        pbo.find_optimum(fitted)
    best = pbo.find_optimum(fitted, X=X.assign(titre=Y).iloc[:, ::-1], rng=0)
    assert best.lower < 10 < best.upper < 10.5


def test_a_saved_model_gives_the_same_answer(model, tmp_path):
    pbo.save(model, tmp_path / "model.pbo")
    saved, own = (pbo.find_optimum(m, rng=0) for m in (pbo.load(tmp_path / "model.pbo"), model))
    assert (saved.x, saved.lower) == (own.x, pytest.approx(own.lower))


@pytest.mark.parametrize("timing", [{}, {"time": "hour", "lab_delay": 1}])
def test_a_sensor(timing):
    table = pd.DataFrame([26, 5.5, 0] + UNIT * [12, 2, 6], columns=X.columns)
    table["titre"] = titre(table) + np.random.default_rng(1).normal(0, 0.1, len(table))
    sensor = pbo.SoftSensor("titre", list(X), verbose=False, **timing)
    sensor.fit(table.assign(hour=range(150)) if timing else table)
    best = pbo.find_optimum(sensor, BOUNDS, rng=0)
    assert titre(best.x) > 9.7
    answer = sensor.steady_answers(pd.DataFrame([best.x])).iloc[0]
    assert (best.prediction, best.lower, best.upper) == tuple(
        answer[["prediction", "lower", "upper"]]
    )
    assert best.plot().axes[1].get_ylabel() == "predicted titre"
    far = pbo.find_optimum(sensor, {"heat": (50, 60)}, extrapolate=True, rng=0)
    assert far.extrapolates
    assert np.isfinite(far.prediction)


def test_a_sensor_is_not_held_back_by_intervals_that_grow_with_the_result():
    table = pd.DataFrame(UNIT[:80], columns=list("abc"))
    table["y"] = np.exp(-12 * ((UNIT[:80] - 0.6) ** 2).sum(axis=1))
    table["y"] *= np.random.default_rng(1).normal(1, 0.1, 80)
    best = pbo.find_optimum(pbo.SoftSensor("y", list("abc"), verbose=False).fit(table), rng=0)
    assert list(best.x.values()) == pytest.approx([0.6] * 3, abs=0.12)


def test_a_degraded_sensor_is_said_to_be():
    table = pd.DataFrame({"hour": range(150), "x": UNIT[:, 0], "y": UNIT[:, 0] + 0.1 * UNIT[:, 1]})
    sensor = pbo.SoftSensor("y", ["x"], time="hour", lab_delay=1, verbose=False).fit(table[:144])
    sensor.update(table[144:].assign(y=[3, -2, 3, -2, 3, -2]))
    with pytest.warns(UserWarning, match="degraded"):
        pbo.find_optimum(sensor, rng=0)


def test_the_plot_shows_the_two_inputs_that_matter_most(model):
    best = pbo.find_optimum(model, rng=0)
    ax = best.plot().axes[0]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("heat", "ph")
    assert ax.lines[-1].get_xydata().tolist() == [[best.x["heat"], best.x["ph"]]]
    assert best.plot(y="heat").axes[0].get_xlabel() == "ph"
    with pytest.raises(ValueError, match="two different inputs"):
        best.plot("ph", "ph")
    with pytest.raises(ValueError, match=r"\['ph'\]"):
        pbo.find_optimum(model, {"heat": 30, "feeds": 3}, rng=0).plot()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": "ls-svm"}, "fitted regressor"),
        ({"model": pbo.LSSVMRegressor()}, "not fitted"),
        ({"model": pbo.SoftSensor("y", ["x"])}, "not fitted"),
        ({"model": pbo.LSSVMRegressor().fit(X, np.column_stack([Y, Y]))}, "several outputs"),
        ({"bounds": {"haet": (26, 38)}}, "Did you mean 'heat'"),
        ({"bounds": {"heat": (26, 38), "Heat": 30}}, "twice"),
        ({"bounds": {"heat": (38, 26)}}, "reversed"),
        ({"bounds": {"heat": ["low", "high"]}}, "takes numbers"),
        ({"bounds": {"heat": (50, 60)}}, "outside the model's data.*extrapolate=True"),
        ({"bounds": {"heat": 50}}, "outside the model's data"),
        ({"bounds": [(26, 38)]}, "an entry for each"),
        ({"X": UNIT[:, :2]}, "2 columns"),
        ({"maximize": "yes"}, "maximize"),
    ],
)
def test_bad_input(model, change, message):
    with pytest.raises(ValueError, match=message):
        pbo.find_optimum(**{"model": model, **change})
