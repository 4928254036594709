"""Paper E: coagulant dose by an RBF network and an adaptive genetic algorithm."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pybiooptim._types import Floats
from pybiooptim.claims import figures, rules
from pybiooptim.claims.cases import Case, random_rows
from pybiooptim.claims.experiment import ClaimFinding, Experiment, Options
from pybiooptim.regressors.presets import preset

CLAIMS = {
    "E1": ("GA-RBF converges sooner than RBF", "generation 43 against 149"),
    "E2": ("GA-RBF has less error than RBF", "RMSE 4.878 %, down 3.392 %"),
    "E3": ("GA-RBF beats GA-BP and PSO-RBF, and varies less", "direction only"),
}

_SOONER = 43 / 149
# The paper's falls of 3.392 % and 4.14 % are read as percentage points.
_OVER_RBF = {"rmse": 4.878 / (4.878 + 3.392), "mae": 2.184 / (2.184 + 4.14)}
_RIVALS = {"GA-BP": "ga-bp", "PSO-RBF": "pso-rbf"}
_SETTLED = 1.1  # a curve has levelled off once it is within this factor of its own end
# The presets solve for their weights, which takes no iterations. The paper's own figures are for
# nine centres, whose widths and weights are found by the search alone or by training.
_SEARCH_ALONE: dict[str, Any] = {"n_centers": 9, "max_iter": 0}
_GA, _PSO = "GA alone (9 centres)", "PSO alone (9 centres)"
_SOLVED, _ADAPTIVE, _GD = (f"RBF (9 centres, {how})" for how in ("solved", "adaptive rate", "GD"))


def run(case: Case, options: Options) -> tuple[list[ClaimFinding], Figure]:
    experiment = Experiment(case, case.draws(random_rows(43 / 1263)), options)
    searched = {label: preset(name) for label, name in {**_RIVALS, "GA-RBF": "ga-rbf"}.items()}
    experiment.run({"RBF": preset("rbf"), **searched})
    for measure, paper in _OVER_RBF.items():
        experiment.judge_error("E2", "GA-RBF", "RBF", measure, paper=paper)
    # Seeds on one split, so that only the method's own chance is left to vary.
    fixed = experiment.on([replace(experiment.draws[0], seed=d.seed) for d in experiment.draws])
    fixed.run(searched)
    for rival in _RIVALS:
        experiment.judge_error("E3", "GA-RBF", rival)
        spreads = rules.ratio_of_spreads(fixed.values("GA-RBF"), fixed.values(rival))
        experiment.add("E3", f"deviation of test RMSE on one split, GA-RBF / {rival}", spreads)
    _judge_nine_centers(experiment)
    _other_readings(experiment)
    experiment.rank_defaults("GA-RBF")
    figure = figures.convergence_figure(experiment, [_GD, _ADAPTIVE, _PSO, _GA], "GA-RBF")
    return experiment.findings, figure


def _judge_nine_centers(experiment: Experiment) -> None:
    experiment.run(
        {
            _GA: preset("ga-rbf", **_SEARCH_ALONE),
            _PSO: preset("pso-rbf", **_SEARCH_ALONE),
            _SOLVED: preset("rbf", n_centers=9),
            _ADAPTIVE: preset("rbf", n_centers=9, solver="adaptive"),
            _GD: preset("rbf", n_centers=9, solver="gd"),
        }
    )
    experiment.judge_convergence("E1", _GA, _ADAPTIVE, _SOONER)
    experiment.judge_convergence("E1", _GA, _GD, _SOONER, deciding=False)
    _judge_levelling_off(experiment)
    for plain in (_SOLVED, _ADAPTIVE, _GD):
        experiment.judge_error("E2", _GA, plain, paper=_OVER_RBF["rmse"], deciding=plain == _SOLVED)
    experiment.judge_restarts("E2", _GA, _GD)
    experiment.judge_error("E3", _GA, _PSO, deciding=False)


def _judge_levelling_off(experiment: Experiment) -> None:
    """The paper reads convergence off each method's own curve, wherever that ends."""

    def steps(label: str) -> Floats:
        curves = (trial.progress[1] for trial in experiment.trials[label])
        return np.array([rules.first_reach(c, _SETTLED * c[-1]) for c in curves], dtype=float)

    ours, theirs = steps(_GA), steps(_ADAPTIVE)
    detail = f"medians {np.median(ours):g} and {np.median(theirs):g}"
    test = f"iterations to within 10 % of its own last error, {_GA} / {_ADAPTIVE}"
    ratio = rules.ratio_of_medians(ours, theirs)
    experiment.add("E1", test, ratio, detail, paper=_SOONER, deciding=False)


def _other_readings(experiment: Experiment) -> None:
    genes = 2 * _SEARCH_ALONE["n_centers"] + 1
    readings: dict[str, dict[str, Any]] = {
        "weights to ±3": {"weight_range": 3.0},
        "no penalty": {"penalty": 0.0},
        "rank selection": {"search__selection": "rank"},
        "mutation rate per individual": {"search__mutation_rate": 0.24 / genes},
    }
    methods = {
        f"GA alone (9 centres, {reading})": preset("ga-rbf", **_SEARCH_ALONE, **settings)
        for reading, settings in readings.items()
    }
    experiment.run(methods)
    for method in methods:
        experiment.judge_error("E2", method, _SOLVED, paper=_OVER_RBF["rmse"], deciding=False)
        experiment.judge_error("E3", method, _PSO, deciding=False)
