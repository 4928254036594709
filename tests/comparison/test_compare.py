import io
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import mean_absolute_percentage_error, r2_score, root_mean_squared_error
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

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
    splits = run(DummyRegressor(), table, **options).plan.splits.values()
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
    assert "Fragile failed on 1 of 5 seeds: Training diverged." in str(result)
    assert result.tests["p_adjusted"].isna().all()
    result.plot().savefig(io.BytesIO())


def test_incomplete_rows_are_counted_and_names_are_forgiving():
    record = pbo.datasets.simulate_plant_record()
    result = run(table=record.table, target="OUT_COD ", inputs=record.inputs, time="Date")
    assert f"{record.y.isna().sum()} rows with an empty cell" in str(result)
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


def test_curves_and_counts_include_the_search():
    result = run(["bp", "ga-bp", Ridge()], seeds=2)
    evaluations = 40 * (1 + 30)
    assert (
        list(result.values("ga-bp", "passes") - result.values("bp", "passes")) == [evaluations] * 2
    )
    passes, errors = result.trials["ga-bp"][0].progress
    assert (passes[0], len(errors)) == (40, 31 + 1001)
    assert [text.get_text() for text in result.plot().axes[1].get_legend().texts] == ["bp", "ga-bp"]


def test_a_tuning_loss_is_not_shown_as_training_error():
    (trial,) = run(pbo.LSSVMRegressor(), seeds=1).trials["LSSVMRegressor"]
    assert trial.progress[0].tolist() == [trial.passes]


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
        ({"models": ["gabp"]}, "'ga-bp'"),
        ({"models": [pbo.SoftSensor(target="biogas", inputs=["ph"])]}, "an instance"),
        ({"models": [Ridge(alpha=-1)]}, "No model could be fitted.*alpha"),
        ({"table": np.zeros((9, 2))}, "DataFrame"),
        ({"target": "biogaz"}, "Did you mean 'biogas'"),
        ({"inputs": "ph"}, "a list"),
        ({"inputs": ["ph", "biogas"]}, "among the inputs"),
        ({"table": DIGESTER.table.assign(ph="high")}, "'ph' must hold numbers"),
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
        ({"cv": [([0, 1], [500])]}, "160 complete rows"),
        ({"cv": [([0, 1], [2])], "batch": "batch"}, "batch on both sides"),
        ({"cv": KFold(), "time": "day"}, "no earlier"),
    ],
)
def test_bad_input(options, cause):
    with pytest.raises(ValueError, match=cause):
        run(**options)
