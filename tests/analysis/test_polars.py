"""Polars frames and series give what pandas ones give."""

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from pybiooptim import analysis, datasets, plots

DIGESTER = datasets.simulate_digester()
PANDAS = DIGESTER.X, DIGESTER.y, DIGESTER.table["batch"].map("run {}".format)
POLARS = tuple(map(pl.from_pandas, PANDAS))


def test_sensitivity_keeps_the_names():
    by_name = make_column_transformer(("passthrough", ["ph", "feed"]))
    model = make_pipeline(by_name, LinearRegression()).fit(*POLARS[:2])
    ours, theirs = (analysis.sensitivity(model, x) for x in (POLARS[0], PANDAS[0]))
    assert ours.flat == ["temperature", "solids", "discharge"]
    np.testing.assert_array_equal(ours.curves[1].predictions, theirs.curves[1].predictions)


STEPS = {
    "selector": lambda x, y, batch: (
        analysis.ConsistentCorrelationSelector(2).fit(x, y, batch).get_feature_names_out()
    ),
    "outliers": lambda x, *_: analysis.PCAOutlierDetector(confidence=0.8).fit_predict(x),
    "clusters": lambda x, *_: next(analysis.ClusterSplit(random_state=0).split(x))[1],
    "batches": lambda *data: next(analysis.GrowingBatchSplit().split(*data))[1],
    "measures": lambda x, y, _: analysis.correlation(y, x["feed"]),
}


@pytest.mark.parametrize("step", STEPS)
def test_a_step_gives_the_same_result(step):
    np.testing.assert_array_equal(STEPS[step](*POLARS), STEPS[step](*PANDAS))


def test_a_plot_takes_polars_dates_and_labels():
    _, y, batch = POLARS
    days = pl.Series(np.datetime64("2025-01-01") + np.arange(len(y)))
    ax = plots.plot_predictions(y, y + 1, time=days, batch=batch, ax=Figure().subplots())
    x, predicted = ax.lines[0].get_data()
    assert x[0] == np.datetime64("2025-01-01")
    np.testing.assert_array_equal(predicted[np.isfinite(predicted)], y + 1)
    assert np.isnan(predicted).sum() == 3  # the line breaks between the four batches
