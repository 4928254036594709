"""The sensor against cross-validated PLS on simulated spectra: error, and CPU time of a fit."""

from time import process_time

import pandas as pd
import pytest

import pybiooptim as pbo
from benchmarks.sensor_tasks import error, geometric_mean
from benchmarks.test_sensor_tables import ok_coverage, show
from tests.sensor.spectra import KINDS, cross_validated_pls, simulate_spectra


def timed(fit, *arguments):
    start = process_time()
    return fit(*arguments), process_time() - start


def compare(kind, width, settings):
    table, names = simulate_spectra(kind, 600, width, seed=1)
    table = pd.concat([table, pd.Series(table.index, name="t")], axis=1)
    past, new, truth = table[:300], table[300:], table["y"][300:].to_numpy()
    pls, theirs = timed(cross_validated_pls, past[names].to_numpy(), past["y"])
    sensor, ours = timed(pbo.SoftSensor("y", names, verbose=False, **settings).fit, past)
    answer = sensor.predict(new)
    return {
        "PLS error": error(truth, pls.predict(new[names].to_numpy())),
        "our error": error(truth, answer["prediction"]),
        "PLS seconds": theirs,
        "our seconds": ours,
    } | ok_coverage(truth, answer)


@pytest.mark.parametrize("settings", [{}, {"time": "t", "lab_delay": 0}], ids=["untimed", "timed"])
def test_spectra(capsys, settings):
    compare(KINDS[0], 60, settings)  # imports and first calls
    cases = [*((kind, 700) for kind in KINDS), ("scattered", 2000)]
    rows = pd.DataFrame({case: compare(*case, settings) for case in cases}).T
    show(capsys, rows)
    assert geometric_mean(rows["our error"] / rows["PLS error"]) <= 1
    assert rows["ok"].min() >= 0.9
    assert rows["their coverage"].min() >= 0.8
