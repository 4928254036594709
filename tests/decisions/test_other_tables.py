"""Polars frames and Arrow tables give what the same pandas frame gives."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import pybiooptim as pbo
from tests.decisions.test_suggest import BOUNDS, MIXED, measured

pytestmark = pytest.mark.parametrize("convert", [pl.from_pandas, pa.table], ids=["polars", "arrow"])


def test_suggest_reads_categories_and_runs_under_way(convert):
    runs = measured(MIXED)
    runs.loc[0, "titre"] = None
    planned = pbo.suggest(convert(runs), "titre", MIXED, rng=0)
    pd.testing.assert_frame_equal(planned, pbo.suggest(runs, "titre", MIXED, rng=0))


def test_find_optimum_matches_the_training_inputs_by_name(convert):
    runs = measured(n=30)
    model = pbo.LSSVMRegressor().fit(runs[list(BOUNDS)], runs["titre"])
    best = pbo.find_optimum(model, X=convert(runs[["ph", "heat"]]), rng=0)
    assert best == pbo.find_optimum(model, X=runs, rng=0)


@pytest.mark.parametrize("name", ["bp", "ls-svm", "rbf"])
def test_regressors_keep_the_names_of_the_columns(convert, name):
    runs, inputs = measured(n=30).assign(batch=list("abc") * 10), list(BOUNDS)
    ours, theirs = pbo.preset(name, random_state=0), pbo.preset(name, random_state=0)
    ours.fit(runs[inputs], runs["titre"], groups=runs["batch"])
    table = convert(runs)
    theirs.fit(table.select(inputs), table["titre"], groups=table["batch"])
    assert list(theirs.feature_names_in_) == inputs
    assert_array_equal(theirs.predict(table.select(inputs)), ours.predict(runs[inputs]))
