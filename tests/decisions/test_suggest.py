import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import cdist, pdist
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

import pybiooptim as pbo
from pybiooptim.decisions import surrogate
from pybiooptim.decisions.improvement import ExpectedImprovement
from pybiooptim.regressors.covariance import Covariance, Term

BOUNDS = {"heat": (26, 38), "ph": (5.5, 7.5)}
MIXED = {**BOUNDS, "feeds": range(1, 7), "sugar": ["glucose", "starch", "whey"], "rpm": {100, 250}}
GRID = {"feeds": range(3), "sugar": ["glucose", "starch", "whey"]}


def titre(runs):
    """Its peak is 10, at heat 34 and pH 6, with 4 feeds of starch at 250 rpm."""
    value = 10 * np.exp(-(((runs["heat"] - 34) / 6) ** 2) - (runs["ph"] - 6) ** 2)
    if "sugar" in runs:
        value *= np.where(runs["sugar"] == "starch", 1, 0.7) * np.where(runs["rpm"] == 250, 1, 0.8)
        value *= 1 - 0.04 * (runs["feeds"] - 4) ** 2
    return value


def measured(bounds=BOUNDS, n=12):
    return pbo.suggest(None, "titre", bounds, n, rng=0).assign(titre=titre)


def best_of_a_study(bounds, rounds, seed):
    rng, runs = np.random.default_rng(seed), None
    for n in [10] + [5] * rounds:
        new = pbo.suggest(runs, "titre", bounds, n, rng=rng)
        runs = pd.concat([runs, new.assign(titre=titre(new) + rng.normal(0, 0.3, n))])
    return titre(runs).max()


def test_a_noisy_study_reaches_the_peak(backend):
    assert np.mean([best_of_a_study(BOUNDS, 2, seed) for seed in range(5)]) > 9.85


def test_a_study_with_every_kind_of_factor_reaches_the_peak():
    # As many random runs reach 7.6.
    assert np.mean([best_of_a_study(MIXED, 6, seed) for seed in range(5)]) > 9.6


def test_the_improvement_is_that_of_joint_draws_from_scikit_learns_process(monkeypatch):
    fixed = Covariance((Term("rbf", np.arange(2), np.full(2, 0.4)),))
    monkeypatch.setattr(surrogate, "_prior", lambda owner: fixed)
    monkeypatch.setattr(
        surrogate.evidence, "tune", lambda *_: surrogate.evidence.Tuned(fixed, 1, 0, [])
    )
    rng = np.random.default_rng(0)
    x, planned, candidates = rng.random((8, 2)), rng.random((2, 2)), rng.random((6, 2))
    y = np.sin(3 * x).sum(axis=1)
    model, rivals = surrogate.Surrogate(x, y, np.arange(2)), np.vstack([x, planned])
    points = np.vstack([rivals, candidates])
    reference = GaussianProcessRegressor(RBF(0.4 / np.sqrt(2)), alpha=0.02, optimizer=None)
    warped = surrogate._shorten_low_tail(y)
    mean, covariance = reference.fit(x, warped - warped.min()).predict(points, return_cov=True)
    scale = mean[0] / model.at(points).mean[0]
    np.testing.assert_allclose(model.at(points).mean * scale, mean, atol=1e-9)
    draws = rng.multivariate_normal(mean / scale, covariance, 200_000)
    expected = np.maximum(draws[:, 10:] - draws[:, :10].max(axis=1)[:, None], 0).mean(axis=0)
    ours = np.mean(
        [ExpectedImprovement(model, rivals, rng)(candidates) for _ in range(100)], axis=0
    )
    assert expected.max() > 0.02
    np.testing.assert_allclose(ours, expected, rtol=0.05, atol=3e-4)


def test_the_transformation_is_scipys():
    y = stats.zscore(-np.random.default_rng(0).gamma(4, size=200))
    power = max(surrogate._POWERS[:, 0], key=lambda power: stats.yeojohnson_llf(power, y))
    assert power > 1.4
    np.testing.assert_allclose(surrogate._shorten_low_tail(y), stats.yeojohnson(y, power))
    np.testing.assert_allclose(surrogate._shorten_low_tail(-y), -y, atol=1e-12)


@pytest.mark.parametrize("none", [None, pd.DataFrame(), pd.DataFrame(columns=[*MIXED, "titre"])])
def test_the_first_runs_are_a_balanced_latin_hypercube(none):
    runs = pbo.suggest(none, "titre", MIXED, 12, rng=0)
    assert sorted(np.floor(runs["heat"])) == list(range(26, 38))
    assert [set(runs[name].value_counts()) for name in ("feeds", "sugar", "rpm")] == [{2}, {4}, {6}]


@pytest.mark.parametrize("results", [np.nan, 0.0, [1.0, 2.0] + [np.nan] * 10])
def test_runs_that_teach_nothing_yet_are_kept_clear_of(results):
    runs = measured().assign(titre=results)
    new = pbo.suggest(runs, "titre", BOUNDS, 4, rng=0) / [12, 2]
    assert min(pdist(new).min(), cdist(new, runs[list(BOUNDS)] / [12, 2]).min()) > 0.15


def test_runs_under_way_are_not_planned_again():
    runs = measured()
    first = pbo.suggest(runs, "titre", BOUNDS, 1, rng=0)
    again = pbo.suggest(runs, "titre", BOUNDS, 1, rng=1)
    second = pbo.suggest(pd.concat([runs, first]), "titre", BOUNDS, 1, rng=1)
    moved = [np.linalg.norm((other - first) / [12, 2]) for other in (again, second)]
    assert moved[1] > 3 * moved[0]


def test_each_factor_keeps_its_kind():
    bounds = {**MIXED, "lid": [False, True], "salt": [0.5, 1, 4], "volume": 2.5, "strain": "K12"}
    new = pbo.suggest(measured(bounds), "titre", bounds, 8, rng=0)
    assert list(new) == list(bounds)
    assert [dtype.kind for dtype in new.dtypes] == list("ffiOibffO")
    assert all(new[name].between(*ends).all() for name, ends in BOUNDS.items())
    assert all(new[name].isin(bounds[name]).all() for name in ("feeds", "sugar", "rpm", "salt"))
    assert (set(new["volume"]), set(new["strain"])) == ({2.5}, {"K12"})


@pytest.mark.parametrize("seed", range(3))
def test_nothing_is_repeated_until_everything_is_tried(seed):
    assert not pbo.suggest(None, "y", GRID, 9, rng=seed).duplicated().any()
    grid = pd.DataFrame(itertools.product(*GRID.values()), columns=list(GRID)).assign(y=range(9))
    rest = pbo.suggest(grid[3:], "y", GRID, 3, rng=seed)
    assert sorted(rest.itertuples(index=False)) == list(
        grid[list(GRID)][:3].itertuples(index=False)
    )
    repeats = pbo.suggest(grid, "y", GRID, 3, rng=seed)
    assert not repeats.duplicated().any()
    assert tuple(repeats.iloc[0]) == (2, "whey")


def test_runs_outside_the_bounds_count_but_are_not_offered():
    runs = measured(MIXED, 60)
    narrow = {**MIXED, "heat": (26, 27), "sugar": ["glucose", "whey"]}
    new = pbo.suggest(runs[runs["heat"] > 27], "titre", narrow, 2, rng=0)
    assert new["heat"].between(26, 27).all()
    assert "starch" not in set(new["sugar"])
    assert abs(new["ph"][0] - 6) < 0.4


def test_units_direction_and_spelling_do_not_matter():
    runs = measured(MIXED)
    expected = pbo.suggest(runs, "titre", MIXED, rng=0)
    other = runs.assign(
        titre=runs["titre"] * -(2.0**600), sugar=runs["sugar"].str.title(), note="x"
    )
    other = other.reindex(range(13))  # a blank line
    before = other.copy()
    pd.testing.assert_frame_equal(
        pbo.suggest(other, "Titre", MIXED, maximize=False, rng=0), expected
    )
    pd.testing.assert_frame_equal(other, before)


def test_a_misspelt_category_is_pointed_out():
    runs = measured(MIXED).replace({"sugar": {"starch": "strach"}})
    with pytest.warns(UserWarning, match=r"'strach'.*never \['starch'\]"):
        pbo.suggest(runs, "titre", MIXED)


def test_rows_that_are_listed_again_change_nothing():
    runs = measured()
    once, twice = (pbo.suggest(pd.concat([runs] * k), "titre", BOUNDS, rng=0) for k in (1, 2))
    pd.testing.assert_frame_equal(once, twice)


def test_crowded_runs_without_noise_do_not_break_the_fit():
    runs = measured()
    for _ in range(4):
        new = pbo.suggest(runs, "titre", BOUNDS, 30, rng=0)
        runs = pd.concat([runs, new.assign(titre=titre)])
    assert runs["titre"].max() > 9.999


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n": 0}, "n=0"),
        ({"n": 385}, "at most 384"),
        ({"maximize": "no"}, "maximize"),
        ({"rng": -1}, "rng=-1"),
        ({"bounds": {}}, "dict of 1 to 50"),
        ({"bounds": [(0, 1)]}, "dict"),
        ({"bounds": {"heat": (38, 26)}}, "reversed"),
        ({"bounds": {"heat": (26, np.inf)}}, "infinite"),
        ({"bounds": {"heat": (26, None)}}, "missing"),
        ({"bounds": {"heat": None}}, "a pair"),
        ({"bounds": {"heat": []}}, "a pair"),
        ({"bounds": {"heat": range(10**12)}}, "two ends"),
        ({"bounds": {"heat": ["a", "A"]}}, "differ"),
        ({"bounds": {"heat": [f"s{k}" for k in range(101)]}}, "100 categories"),
        ({"bounds": {"haet": (26, 38)}}, "Did you mean 'heat'"),
        ({"target": "heat"}, "different columns"),
        ({"runs": np.ones((3, 3))}, "DataFrame"),
        ({"runs": measured().assign(titre="high")}, "must hold numbers"),
        ({"runs": measured().assign(titre=np.inf)}, "infinite 'titre'"),
        ({"runs": measured().assign(ph=[6, np.nan] * 6)}, "Run 2 .* 'ph'"),
        ({"runs": pd.concat([measured()] * 200)}, "limit is 2,000"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(ValueError, match=message):
        pbo.suggest(**{"runs": measured(), "target": "titre", "bounds": BOUNDS, **change})
