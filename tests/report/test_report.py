"""The page works offline, leads with the sensor's health, and keeps users' text as text."""

import gc

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import pybiooptim as pbo
from pybiooptim.report import write_report
from tests.report.pages import INPUTS, TARGET, Page, fitted, fouled, two_targets_in_batches
from tests.sensor import plants
from tests.sensor.test_progress import fed


@pytest.mark.parametrize(
    "settings", [{"model": "auto"}, {"time": "time"}, {"time": "time", "batch": "batch"}], ids=str
)
def test_the_report_is_whole_and_users_text_stays_text(tmp_path, settings):
    sensor = fitted(**settings)
    page = Page(sensor, tmp_path)
    parts = [f"{sensor.scores_['rmse']['sensor']:.5g}", "Predicted against", "Sensitivity"]
    parts += ["Convergence", "What was done", "Read <i>3</i> markers as missing."]
    places = [page.text.index(part) for part in parts]
    assert places == sorted(places)
    assert all(name in page.text for name in [TARGET, *INPUTS, "a linear model"])
    assert not {tag for tag, _ in page.tags} & {"script", "link", "a", "b", "i"}
    assert {"Parity plot", "Convergence", *(f"Sensitivity to {n}" for n in INPUTS)} < {*page.images}
    assert {TARGET, "interval"} < {*page.words_in("Predictions, intervals and lab values")}
    assert ("<b> 批3" in page.words_in("Errors")) == ("batch" in settings)


def test_a_sensor_that_is_no_better_says_so_first(tmp_path):
    with pytest.warns(UserWarning, match="too few"):
        sensor = fitted(noise=1e4, coverage=0.99)
    page = Page(sensor, tmp_path)
    assert page.text.index("no better than") < page.text.index("RMSE")
    assert ("p", {"class": "verdict doubtful"}) in page.tags
    assert "too few" in page.text


def test_of_many_batches_the_worst_are_shown(tmp_path):
    page = Page(fitted(rows=160, batches=80, batch="batch"), tmp_path)
    assert "worst 15 of 40" in page.text
    assert sum("批" in word for word in page.words_in("Errors")) == 15


def test_a_fouled_probe_comes_first_with_what_to_do(tmp_path):
    page = Page(fouled(), tmp_path, limit=50)
    parts = ["is unwell", "Since2025-04-13", "Look first at in_cod (unusually low)", "Recent pred"]
    parts += ["back-test", "Error and coverage", "Inputs", "flow good", "The fit", "Sensitivity"]
    places = [page.text.index(part) for part in parts]
    assert places == sorted(places)
    test = fouled().backtest(50)
    counts = f"{test['hits']}, missed {test['misses']}, and gave {test['false_alarms']} false"
    assert counts in page.text
    assert {"Errors since the fit", "Coverage since the fit"} < {*page.images}


@pytest.mark.parametrize(
    ("value", "word"), [(0.5, "stuck"), (np.nan, "missing"), (-9999 - np.arange(40), "implausible")]
)
def test_each_input_has_its_state(tmp_path, value, word):
    sensor, _, future = plants.fitted("stream")
    future.loc[560:, "heat"] = value
    text = Page(sensor.update(future), tmp_path).text
    assert text.index(f"heat {word}") < text.index("feed good")


def test_each_target_has_its_health_limit_and_batches(tmp_path):
    text = Page(two_targets_in_batches(), tmp_path).text
    assert text.index("The sensor for z is") < text.index("Recent predictions: y")
    assert text.index("Batches by age: z") < text.index("The fit: y")
    assert (text.count("back-test"), text.count("the newest batch, R5")) == (1, 2)


def test_of_many_inputs_the_troubled_and_the_strongest_are_drawn_and_all_are_named(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 60))).add_prefix("tag")
    inputs = list(table)
    table = table.assign(t=range(90), y=3 * table["tag50"])
    table.loc[70:, "tag59"] = 0.25
    sensor = pbo.SoftSensor("y", inputs, "t", None, 0, "ls-svm", adapt=False, verbose=False)
    page = Page(sensor.fit(table[:60]).update(table[60:]), tmp_path)
    assert sum(tag == "svg" for tag, _ in page.tags) == 24
    assert page.text.index("tag59 stuck") < page.text.index("tag50 good")
    assert {*inputs} < {*page.text.replace(",", " ").replace("good", " ").split()}


def test_writing_a_page_leaves_no_figure_in_memory(tmp_path):
    def figures():
        return sum(isinstance(thing, Figure) for thing in gc.get_objects())

    sensor = fitted()
    gc.collect()
    before = figures()
    Page(sensor, tmp_path)
    assert figures() == before


def test_a_regressor_has_no_page(tmp_path):
    with pytest.raises(ValueError, match="a fitted SoftSensor"):
        write_report(pbo.BPRegressor(), tmp_path / "report.html")


@pytest.mark.parametrize("time", ["t", "date"])
def test_the_page_of_batches_with_running_totals_leads_with_the_input_that_matters(tmp_path, time):
    table = fed().eval("heat = heat - 0.5 * t")  # noise, where it was a clock
    sensor = plants.sensor(time=time, batch="run").fit(table)
    assert sensor.fitted_.model.feature_map.progress is not None
    curves = [name for name in Page(sensor, tmp_path).images if name.startswith("Sensitivity")]
    assert curves == ["Sensitivity to feed", "Sensitivity to heat"]
