"""The sensor with its defaults against its peers, on real records. Prints the tables."""

import pandas as pd
import pytest

from benchmarks.sensor_peers import timed_peers, unordered_peers
from benchmarks.sensor_tasks import (
    coverage,
    error,
    further_tasks,
    geometric_mean,
    out_of_fold_sensor,
    replay_sensor,
    timed_table,
)
from benchmarks.tasks import load_tasks

OURS = "SoftSensor"


@pytest.fixture
def show(capsys):
    def write(text):
        with capsys.disabled():
            print(f"\n{text}")

    return write


def tabulate(results, show):
    """`results` is {task: (truth, our answer, peers' predictions)}. Returns errors and coverage."""
    errors = pd.DataFrame(
        {
            name: {model: error(truth, p) for model, p in (peers | {OURS: ours.prediction}).items()}
            for name, (truth, ours, peers) in results.items()
        }
    )
    covered = pd.Series({name: coverage(truth, ours) for name, (truth, ours, _) in results.items()})
    table = errors.assign(mean=errors.apply(geometric_mean, axis=1))
    table.loc["its coverage"] = [*covered, covered.mean()]
    show(table.to_string(float_format="{:.3f}".format))
    assert 0.86 <= covered.mean() <= 0.94
    assert covered.min() >= 0.8
    return errors


def score_timed(tasks, show):
    """Every model's errors, and our mean error over that of the best single peer."""
    results = {}
    for name, (table, task) in tasks.items():
        table, truth, cut = timed_table(table, task)
        results[name] = truth[cut:], replay_sensor(table, task, cut), timed_peers(table, task, cut)
    errors = tabulate(results, show)
    means = errors.apply(geometric_mean, axis=1)
    ratio, held = means[OURS] / means.drop(OURS).min(), {}
    for name, (truth, ours, _) in results.items():
        ok = (ours["status"] == "ok").to_numpy()
        held[name] = coverage(truth[ok], ours[ok])
    show("coverage of the ok rows: " + ", ".join(f"{share:.3f}" for share in held.values()))
    show(f"our error over the best peer's: {ratio:.3f}")
    assert min(held.values()) >= 0.8
    return errors, ratio


def test_timed_tasks(data_dir, show):
    tasks = load_tasks(data_dir, "timed")
    errors, ratio = score_timed(tasks, show)

    table, task = tasks["biogas_muscatine"]
    table, truth, cut = timed_table(table, task)
    dated = replay_sensor(table, task, cut, time="date", lab_delay="1D")
    dated_error = error(truth[cut:], dated.prediction)
    show(f"biogas_muscatine by its dates: {dated_error:.3f}")
    assert ratio <= 0.85
    assert (errors.loc[OURS] < errors.loc["last lab value"]).all()
    assert dated_error <= 1.05 * errors.loc[OURS, "biogas_muscatine"]


def test_further_timed_tasks(data_dir, show):
    _, ratio = score_timed(further_tasks(load_tasks(data_dir, "timed")), show)
    assert ratio <= 0.9  # most are noisy daily records, on which no model does much


def test_unordered_tasks(data_dir, show):
    results, tasks = {}, load_tasks(data_dir, "unordered")
    for name, (table, task) in tasks.items():
        truth = table[task["target"]].to_numpy(float)
        results[name] = truth, out_of_fold_sensor(table, task), unordered_peers(table, task)
    errors = tabulate(results, show)

    timed = out_of_fold_sensor(*tasks["ferm_yeast"], time="time_h", lab_delay=0)
    timed_error = error(results["ferm_yeast"][0], timed.prediction)
    truth, answer, _ = results["jar_tests_edwards"]
    rich = (tasks["jar_tests_edwards"][0]["raw_toc"] > 10).to_numpy()
    rich_coverage = coverage(truth[rich], answer[rich])
    show(f"ferm_yeast with time and batch: {timed_error:.3f}")
    show(f"coverage of the jar tests with raw_toc over 10: {rich_coverage:.3f}")
    means = errors.apply(geometric_mean, axis=1)
    assert means[OURS] <= 0.8 * means.drop(OURS).min()
    assert (errors.loc[OURS] / errors.min() <= 1.4).all()
    assert timed_error <= 1.1 * errors.loc[OURS, "ferm_yeast"]
    assert rich_coverage >= 0.75
