import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import mean_absolute_percentage_error, r2_score, root_mean_squared_error
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    RepeatedKFold,
    cross_val_predict,
    cross_val_score,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import pybiooptim as pbo

DIGESTER = pbo.datasets.simulate_digester()
SIMPLE = [DummyRegressor(), LinearRegression()]


def run(models=SIMPLE, table=DIGESTER.table, **options):
    options = {"target": "biogas", "inputs": DIGESTER.inputs, "seeds": 5, **options}
    return pbo.compare(models, table, **options)


def test_scores_equal_scikit_learns_on_the_same_splits():
    result = run(cv=KFold(5))
    expected = cross_val_score(LinearRegression(), DIGESTER.X, DIGESTER.y, cv=KFold(5))
    np.testing.assert_allclose(result.values("LinearRegression", "r2"), expected)
    assert list(result.summary.index) == ["LinearRegression", "DummyRegressor"]
    first = result.predictions.query("model == 'DummyRegressor' and seed == 0")
    pair = DIGESTER.y[first["row"]], first["predicted"]
    references = [root_mean_squared_error, r2_score, mean_absolute_percentage_error]
    found = result.scores.loc[0, ["rmse", "r2", "mape"]] / [1, 1, 100]
    np.testing.assert_allclose(found.astype(float), [f(*pair) for f in references])


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table])
def test_polars_and_arrow_tables_give_the_same_scores(convert):
    table = DIGESTER.table.assign(batch=DIGESTER.table["batch"].map("run {}".format))
    table["day"] = pd.date_range("2025-01-01", periods=len(table)).date
    table.loc[3, "ph"] = None
    ours, theirs = (run(table=t, time="day", batch="batch") for t in (convert(table), table))
    pd.testing.assert_frame_equal(ours.predictions, theirs.predictions)
    assert ours.notes == theirs.notes == ["1 row with an empty cell was left out."]


def test_the_better_model_is_named_for_errors_and_merits():
    result = run(seeds=10)
    for measure in ("rmse", "r2"):
        (test,) = result.paired_tests(measure).itertuples()
        assert (test.better, test.wins) == ("LinearRegression", 10)
        assert test.p_adjusted < 0.01


def test_models_are_seeded_but_otherwise_untouched():
    model = make_pipeline(StandardScaler(), ExtraTreesRegressor(3, random_state=99))
    result = run([model, model], cv=[(range(100), range(100, 160))], seeds=[4, 9])
    first, second = result.values("Pipeline #1"), result.values("Pipeline #2")
    np.testing.assert_array_equal(first, second)
    assert first[0] != first[1]
    assert model[-1].random_state == 99
    assert not hasattr(model[-1], "estimators_")
    assert result.tests["p_value"].isna().all()
    assert "One split" in str(result)


def test_every_row_is_tested_equally_often():
    counts = run(Ridge(), seeds=10).predictions["row"].value_counts()
    assert (len(counts), set(counts)) == (160, {2})


def sides(table, **options):
    splits = run(DummyRegressor(), table, **options).plan.splits
    return [(table.iloc[train], table.iloc[test]) for train, test in splits]


@pytest.mark.parametrize("time", ["day", "date"])
def test_batches_side_by_side_are_held_out_whole(time):
    days = DIGESTER.table["day"] + DIGESTER.table["batch"]
    table = DIGESTER.table.assign(date=pd.to_datetime(days, unit="D"))
    splits = sides(table, batch="batch", time=time, seeds=4)
    assert sorted(test["batch"].unique().item() for _, test in splits) == [1, 2, 3, 4]
    assert all(len(train) == 120 for train, _ in splits)


@pytest.mark.parametrize("batch", [None, "batch"])
@pytest.mark.parametrize("days_apart", [40, 30])
def test_no_model_trains_on_the_future(batch, days_apart):
    days = DIGESTER.table["day"] + days_apart * (4 - DIGESTER.table["batch"])
    table = DIGESTER.table.assign(date=pd.to_datetime(days, unit="D").astype(str))
    for train, test in sides(table.sample(frac=1, random_state=0), time="date", batch=batch):
        assert train["date"].max() < test["date"].min()
        assert not batch or set(train["batch"]).isdisjoint(test["batch"])


class CountsGroups(RegressorMixin, BaseEstimator):
    def fit(self, X, y, groups=None):
        self.count_ = len(set(groups))
        return self

    def predict(self, X):
        return np.full(len(X), self.count_)


def test_batches_reach_the_models_that_can_use_them():
    search = GridSearchCV(Ridge(), {"alpha": [1, 2]}, cv=GroupKFold(3))
    models = {
        "a": CountsGroups(),
        "b": make_pipeline(StandardScaler(), CountsGroups()),
        "c": search,
    }
    result = run(models, batch="batch", seeds=2)
    assert result.notes == []
    assert set(result.predictions.query("model != 'c'")["predicted"]) == {3}


class Fragile(LinearRegression):
    def fit(self, X, y):
        if 0 not in X.index:
            raise ValueError("Training diverged.")
        return super().fit(X, y)


def test_a_failed_fit_is_not_dropped():
    result = run([Fragile(), DummyRegressor()])
    assert list(result.summary.index) == ["DummyRegressor", "Fragile"]
    assert "Fragile failed on 1 of 5 fits: Training diverged." in str(result)
    assert result.tests["p_adjusted"].isna().all()
    result.plot().savefig(io.BytesIO())


def test_incomplete_rows_are_counted_and_names_are_forgiving():
    record = pbo.datasets.simulate_plant_record()
    result = run(table=record.table, target="OUT_COD ", inputs=record.inputs, time="Date")
    assert f"{record.y.isna().sum()} rows with an empty cell" in str(result)
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


def test_curves_and_counts_include_the_search():
    fixed = {"solver": "gd", "validation_fraction": 0}
    result = run(
        {name: pbo.preset(name, **fixed) for name in ("bp", "ga-bp")} | {"r": Ridge()}, seeds=2
    )
    evaluations = 40 * (1 + 30)
    assert (
        list(result.values("ga-bp", "passes") - result.values("bp", "passes")) == [evaluations] * 2
    )
    passes, errors = result.trials["ga-bp"][0].progress
    assert (passes[0], len(errors)) == (40, 31 + 1001)
    assert [text.get_text() for text in result.plot().axes[1].get_legend().texts] == ["bp", "ga-bp"]


def test_a_tuning_loss_is_not_shown_as_training_error():
    trial = run(pbo.LSSVMRegressor(), seeds=1).trials["LSSVMRegressor"][0]
    assert trial.progress[0].tolist() == [trial.passes]


@pytest.mark.parametrize("search", [None, pbo.GA(6, 2)])
def test_the_figure_charges_an_ensemble_for_all_its_members(search):
    result = run(pbo.BPRegressor(3, search=search, max_iter=20))
    (line,) = result.plot().axes[1].lines
    assert line.get_xdata()[-1] == pytest.approx(result.values("BPRegressor", "passes").max())


def designed_runs(count=20):
    rng = np.random.default_rng(0)
    runs = pd.DataFrame({"heat": rng.uniform(300, 310, count), "ph": rng.uniform(5, 8, count)})
    a, b = (runs["heat"] - 304) / 5, runs["ph"] - 6.5
    return runs.assign(titre=10 - 2 * a**2 - b**2 + a * b + rng.normal(0, 0.3, count))


def on_runs(models, runs, **options):
    return pbo.compare(models, runs, target="titre", inputs=runs.columns.drop("titre"), **options)


@pytest.mark.parametrize("cv", [LeaveOneOut(), KFold(7), 20], ids=str)
@pytest.mark.parametrize("seeds", [1, 3, 30])
def test_measures_are_pooled_and_every_split_is_used(cv, seeds):
    runs, models = designed_runs(), {"line": LinearRegression(), "near": KNeighborsRegressor(2)}
    result, x, y = on_runs(models, runs, cv=cv, seeds=seeds), runs[["heat", "ph"]], runs["titre"]
    for label, model in models.items():
        pooled = cross_val_predict(model, x, y, cv=cv)
        expected = [root_mean_squared_error(y, pooled), r2_score(y, pooled)]
        assert result.summary.loc[label, ["rmse", "r2"]].tolist() == pytest.approx(expected)
    assert result.predictions["row"].value_counts().nunique() == 1
    assert len(result.scores) == 2 * seeds
    (test,) = result.tests.itertuples()
    assert [test.better, test.worse] == list(result.summary.index)
    assert test.difference == pytest.approx(-np.ptp(result.summary["rmse"]))


@pytest.mark.parametrize("cv", [5, RepeatedKFold(n_splits=5, n_repeats=6, random_state=0)], ids=str)
def test_repeats_are_pooled_apart(cv):
    result = on_runs("linear", designed_runs(), cv=cv)
    errors = result.predictions.eval("(measured - predicted) ** 2").to_numpy().reshape(6, 20)
    assert result.summary["rmse"].item() == pytest.approx(np.sqrt(errors.mean(axis=1)).mean())


def test_few_seeds_still_reach_the_last_period():
    tested = run(time="day", seeds=2).predictions["row"]
    assert DIGESTER.table["day"][tested].max() == DIGESTER.table["day"].max()


def test_the_quadratic_is_the_least_squares_surface():
    runs = designed_runs()
    a, b = runs["heat"] - 305, runs["ph"] - 6
    design = np.column_stack([a**0, a, b, a * a, a * b, b * b])
    expected = design[15:] @ np.linalg.lstsq(design[:15], runs["titre"][:15])[0]
    models = ["quadratic", pbo.LSSVMRegressor("poly", degree=2, C=1e8, sigma2=1)]
    result = on_runs(models, runs, cv=[(range(15), range(15, 20))], seeds=1)
    np.testing.assert_allclose(result.predictions["predicted"], np.tile(expected, 2), rtol=1e-5)


def test_a_baseline_is_added_and_only_its_pairs_are_tested():
    runs, models = designed_runs(), ["linear", DummyRegressor(), KNeighborsRegressor(2)]
    result = on_runs(models, runs, baseline="quadratic")
    every_pair = on_runs([*models, "quadratic"], runs)
    assert result.tests["better"].tolist() == ["quadratic"] * 3
    assert result.tests["p_value"].tolist() == every_pair.tests["p_value"][:3].tolist()
    assert result.tests["p_adjusted"].min() == pytest.approx(3 * result.tests["p_value"].min())
    pd.testing.assert_frame_equal(every_pair.paired_tests(baseline="quadratic"), result.tests)
    assert "RMSE from quadratic" in str(result)


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_text_and_gaps_reach_a_pipeline_that_handles_them(dtype):
    runs = designed_runs(40).assign(strain=pd.Series(["a", "b"] * 20, dtype=dtype))
    runs["titre"] += 20 * (runs["strain"] == "a").astype(float)
    runs.loc[::4, "ph"] = np.nan
    columns = make_column_transformer(
        (OneHotEncoder(), make_column_selector(dtype_exclude="number")), remainder=SimpleImputer()
    )
    model = make_pipeline(columns, LinearRegression())
    result = on_runs([model], runs, cv=KFold(5), seeds=5)
    expected = cross_val_predict(model, runs.drop(columns="titre"), runs["titre"], cv=KFold(5))
    np.testing.assert_allclose(result.predictions["predicted"], expected)
    assert result.notes == []


def test_gaps_go_for_all_if_one_model_cannot_take_them():
    runs = designed_runs().mask(np.eye(20, 3, dtype=bool))
    imputing = make_pipeline(SimpleImputer(), Ridge())
    assert len(on_runs([imputing], runs, seeds=5).predictions) == 19
    result = on_runs([imputing, "linear"], runs, seeds=5)
    assert result.predictions["model"].value_counts().tolist() == [17, 17]
    assert result.notes == ["3 rows with an empty cell were left out."]


def test_progress_is_shown_only_on_request(capsys):
    run()
    assert capsys.readouterr() == ("", "")
    run(progress=True)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"models": []}, "empty"),
        ({"models": [Ridge]}, "an instance"),
        ({"models": ["gabp"]}, "models='gabp' .*'ga-bp'.*'quadratic'"),
        ({"baseline": "Ridge"}, "baseline='Ridge' .*'LinearRegression'"),
        ({"table": DIGESTER.table.assign(ph=pd.Timestamp(0))}, "'ph' must hold real numbers"),
        ({"models": [pbo.SoftSensor(target="biogas", inputs=["ph"])]}, "an instance"),
        ({"models": [Ridge(alpha=-1)]}, "No model could be fitted.*alpha"),
        ({"table": np.zeros((9, 2))}, "DataFrame"),
        ({"target": "biogaz"}, "Did you mean 'biogas'"),
        ({"inputs": "ph"}, "a list"),
        ({"inputs": ["ph", "biogas"]}, "among the inputs"),
        ({"table": DIGESTER.table.assign(ph="high"), "models": "bp"}, "'ph' must hold numbers"),
        ({"table": DIGESTER.table.assign(ph=np.inf)}, "infinity"),
        ({"table": DIGESTER.table.assign(ph=np.nan)}, "'ph' is empty on 160"),
        ({"table": DIGESTER.table.assign(day="1/2/2020"), "time": "day"}, "read_table"),
        ({"table": DIGESTER.table.assign(day=1), "time": "day"}, "same time"),
        ({"table": DIGESTER.table[:40], "batch": "batch"}, "only one batch"),
        ({"seeds": 0}, "seeds=0"),
        ({"seeds": [1, 1]}, "different"),
        ({"cv": 1}, "cv=1"),
        ({"cv": 0.2}, "cv=0.2"),
        ({"cv": [([0, 1], [1, 2])]}, "row on both sides"),
        ({"cv": [([0, 1], [500])]}, "160 rows in use"),
        ({"cv": [([0, 1], [2])], "batch": "batch"}, "batch on both sides"),
        ({"cv": KFold(), "time": "day"}, "no earlier"),
    ],
)
def test_bad_input(options, cause):
    with pytest.raises(ValueError, match=cause):
        run(**options)


@pytest.mark.parametrize("spell", [pd.Series, lambda days: days.strftime("%Y-%m-%d")])
def test_dates_that_time_does_not_name_still_keep_the_future_out(spell):
    rng = np.random.default_rng(0)
    walks = pd.DataFrame(rng.normal(size=(200, 4)).cumsum(axis=0), columns=list("abcy"))
    walks = walks.assign(day=spell(pd.date_range("2024-01-01", periods=200))).sample(
        frac=1, random_state=0
    )

    def described(table, **options):
        found = pbo.compare(["linear"], table, target="y", inputs=list("abc"), seeds=5, **options)
        return found.plan.description

    assert described(walks) == described(walks, time="day")
    assert "later periods" in described(walks)
    assert "shuffled" in described(walks.assign(y=rng.normal(size=200)))
    assert described(walks, cv=KFold(5)) == "the given splits"
