"""Paper E: coagulant dose by an RBF network and an adaptive genetic algorithm."""

from dataclasses import replace
from itertools import product

import numpy as np
from matplotlib.figure import Figure

from pybiooptim._types import Floats
from pybiooptim.claims import figures, rules
from pybiooptim.claims.cases import Case, random_rows
from pybiooptim.claims.experiment import Experiment, Finding, Options, training_curve
from pybiooptim.regressors.presets import preset

CLAIMS = {
    "E1": ("GA-RBF converges sooner than RBF", "generation 43 against 149"),
    "E2": ("GA-RBF has less error than RBF", "RMSE 4.878 against 8.270, MAE 2.184 against 6.324"),
    "E3": ("GA-RBF beats GA-BP and PSO-RBF, and varies less", "direction only"),
}

_SOONER = 43 / 149
# The paper's falls of 3.392 % and 4.14 % are read as percentage points.
_OVER_RBF = {"rmse": 4.878 / (4.878 + 3.392), "mae": 2.184 / (2.184 + 4.14)}
_RIVALS = {"GA-BP": "ga-bp", "PSO-RBF": "pso-rbf"}
_SETTLED = 1.1  # a curve has levelled off once it is within this factor of its own end


def run(case: Case, options: Options) -> tuple[list[Finding], Figure]:
    experiment = Experiment(case, case.draws(random_rows(43 / 1263)), options)
    searched = {label: preset(name) for label, name in {**_RIVALS, "GA-RBF": "ga-rbf"}.items()}
    experiment.run({"RBF": preset("rbf"), **searched})
    experiment.judge_convergence("E1", "GA-RBF", "RBF", _SOONER)
    _judge_levelling_off(experiment)
    for measure, paper in _OVER_RBF.items():
        experiment.judge_error("E2", "GA-RBF", "RBF", measure, paper=paper)
    experiment.judge_restarts("E2", "GA-RBF", "RBF")
    _other_readings(experiment)
    # Seeds on one split, so that only the method's own chance is left to vary.
    fixed = experiment.on([replace(experiment.draws[0], seed=d.seed) for d in experiment.draws])
    fixed.run(searched)
    for rival in _RIVALS:
        experiment.judge_error("E3", "GA-RBF", rival)
        spreads = rules.ratio_of_spreads(fixed.values("GA-RBF"), fixed.values(rival))
        experiment.add("E3", f"deviation of test RMSE on one split, GA-RBF / {rival}", spreads)
    experiment.rank_defaults("GA-RBF")
    return experiment.findings, figures.convergence_figure(experiment, ["RBF", "PSO-RBF", "GA-RBF"])


def _judge_levelling_off(experiment: Experiment) -> None:
    """The paper reads convergence off each method's own curve, wherever that ends."""

    def steps(label: str) -> Floats:
        curves = (training_curve(trial)[1] for trial in experiment.trials[label])
        return np.array([rules.first_reach(c, _SETTLED * c[-1]) for c in curves], dtype=float)

    ours, theirs = steps("GA-RBF"), steps("RBF")
    detail = f"medians {np.median(ours):g} and {np.median(theirs):g}"
    test = "iterations to within 10 % of its own last error, GA-RBF / RBF"
    ratio = rules.ratio_of_medians(ours, theirs)
    experiment.add("E1", test, ratio, detail, paper=_SOONER, headline=False)


def _other_readings(experiment: Experiment) -> None:
    genes = 2 * experiment.models["GA-RBF"].n_centers + 1
    trained = "GA-RBF (then GD)"
    methods = {
        trained: preset("ga-rbf", max_iter=1000),
        "GA-RBF (weights to ±3)": preset("ga-rbf", weight_range=3.0),
        "GA-RBF (no penalty)": preset("ga-rbf", penalty=0.0),
        "GA-RBF (rank selection)": preset("ga-rbf", search__selection="rank"),
        "GA-RBF (mutation rate per individual)": preset(
            "ga-rbf", search__mutation_rate=0.24 / genes
        ),
    }
    baselines = {
        "RBF (200 steps)": preset("rbf", max_iter=200),
        "RBF (adaptive rate)": preset("rbf", solver="adaptive"),
        "RBF (least squares)": preset("rbf", solver="lstsq"),
    }
    experiment.run({**methods, **baselines})
    experiment.judge_convergence("E1", trained, "RBF", _SOONER, headline=False)
    experiment.judge_convergence("E1", "GA-RBF", "RBF (adaptive rate)", _SOONER, headline=False)
    for pair in [*product(methods, ["RBF"]), *product(["GA-RBF"], baselines)]:
        experiment.judge_error("E2", *pair, paper=_OVER_RBF["rmse"], headline=False)
    for pair in product(methods, _RIVALS):
        experiment.judge_error("E3", *pair, headline=False)
