"""`suggest` against BoTorch's qLogNEI, and `find_optimum` where the answer can be judged."""

import numpy as np
import pandas as pd
import pytest

import pybiooptim as pbo
from benchmarks import experiments
from benchmarks.experiments import PROBLEMS, campaign
from benchmarks.tasks import load_tasks

SEEDS = 10
SPIKE = experiments.Problem(lambda x: np.exp(-((x - 0.6) ** 2).sum(axis=1) / 0.3**2), 4, 0.01)
MODELS = {
    "LSSVMRegressor()": lambda seed: pbo.LSSVMRegressor(),
    "BPRegressor()": lambda seed: pbo.BPRegressor(random_state=seed),
    **{
        name: lambda seed, name=name: pbo.preset(name, random_state=seed)
        for name in ("ls-svm", "ga-bp", "cs-bp", "ga-rbf")
    },
}


def show(capsys, table):
    with capsys.disabled():
        print(f"\n{table.round(3).to_string()}")


def test_campaigns(capsys):
    """How far the best run falls short of the peak. BoTorch takes about 20 minutes."""
    pytest.importorskip("botorch")
    rows = [
        (name, plan.__name__, *campaign(plan, problem, seed))
        for name, problem in PROBLEMS.items()
        for plan in (experiments.ours, experiments.botorch, experiments.at_random)
        for seed in range(SEEDS)
    ]
    columns = ["problem", "planner", "best run", "best measured run", "CPU seconds"]
    means = pd.DataFrame(rows, columns=columns).pivot_table(index="problem", columns="planner")
    means.loc["mean"] = means.mean()
    show(capsys, means)
    assert means.loc["mean", "best run"].idxmin() == "ours"


@pytest.mark.parametrize(
    ("name", "runs"), [("Branin 2", 10), ("Hartmann 6", 30), ("medium 4 of 10", 200)]
)
def test_one_round(race, name, runs):
    pytest.importorskip("botorch")
    problem, rng = PROBLEMS[name], np.random.default_rng(0)
    x = rng.random((runs, problem.factors))
    y = problem.truth(x) + problem.noise * rng.standard_normal(runs)
    outcome = race(
        f"suggest 5 runs after {runs}, {problem.factors} factors",
        lambda: experiments.ours(x, y, 5, 0),
        {"BoTorch qLogNEI": lambda: experiments.botorch(x, y, 5, 0)},
        floor=20,
        goal=50,
    )
    # One round is mostly luck, so `test_campaigns` is what compares the results.
    assert problem.truth(outcome.results["ours"]).max() > np.median(problem.truth(x))


def test_optimum_of_concrete(data_dir, capsys):
    table, task = load_tasks(data_dir, "unordered")["concrete"]
    X, y = table[task["inputs"]], table[task["target"]]
    rows = {}
    for name, make in MODELS.items():
        model = make(0).fit(X, y)
        best, naive = (pbo.find_optimum(model, extrapolate=e, rng=0) for e in (False, True))
        rows[name] = naive.prediction, best.prediction, best.lower, best.upper
        assert naive.extrapolates
    found = pd.DataFrame(rows, ["whole box", "prediction", "lower", "upper"]).T
    show(capsys, found)
    # The yardstick is the strongest mix that was measured.
    assert found["prediction"].between(0.85 * y.max(), 1.15 * y.max()).all()


@pytest.mark.parametrize(("problem", "noise"), [(PROBLEMS["medium 4"], 0.03), (SPIKE, 0.01)])
def test_optimum_of_a_simulated_process(capsys, problem, noise):
    """80 space-filling runs, where the peak is 1."""
    rows = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x = pbo.suggest(None, "titre", dict.fromkeys("abcd", (0, 1)), 80, rng=rng).to_numpy()
        y = problem.truth(x) + noise * rng.standard_normal(len(x))
        rows.append(("the best measured run", 1 - problem.truth(x)[y.argmax()], *[np.nan] * 3))
        for name, make in MODELS.items():
            best = pbo.find_optimum(make(seed).fit(x, y), rng=rng)
            truth = problem.truth(np.array([list(best.x.values())]))[0]
            repeats = truth + noise * rng.standard_normal(1000)
            held = np.mean((best.lower < repeats) & (repeats < best.upper))
            rows.append((name, 1 - truth, best.prediction - truth, held, best.upper - best.lower))
    columns = ["model", "shortfall", "promised too much by", "interval held", "width"]
    means = pd.DataFrame(rows, columns=columns).groupby("model", sort=False).mean()
    show(capsys, means)
    assert means["shortfall"]["LSSVMRegressor()"] < means["shortfall"]["the best measured run"]
