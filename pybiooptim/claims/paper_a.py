"""Paper A: compost aeration by BP, GA-BP and CGA-BP."""

from typing import Any

from matplotlib.figure import Figure

from pybiooptim.claims import figures
from pybiooptim.claims.cases import Case, random_rows
from pybiooptim.claims.experiment import Experiment, Finding, Options
from pybiooptim.regressors.presets import preset

CLAIMS = {
    "A1": ("CGA-BP reaches the optimum sooner", "by 75.36 % than BP, by 51.30 % than GA-BP"),
    "A2": ("GA-BP has less test error than BP", "MSE -53.25 %, MAE -29.49 %, MAPE -30.16 %"),
    "A3": ("CGA-BP has less than GA-BP", "MSE -74.43 %, MAE -53.16 %, MAPE -52.56 %"),
    "A4": ("CGA-BP is the most accurate", "100 - MAPE is 99.65, against BP's 96.99"),
    "A5": ("Aerating by the model saves air", "3.22 % and 6 h, in one plant trial"),
}

_SOONER_THAN_BP, _SOONER_THAN_GA = 1 - 0.7536, 1 - 0.5130
_GA_OVER_BP = {"mse": 1 - 0.5325, "mae": 1 - 0.2949, "mape": 1 - 0.3016}
_CGA_OVER_GA = {"mse": 1 - 0.7443, "mae": 1 - 0.5316, "mape": 1 - 0.5256}
_MAPE_OVER_BP = (100 - 99.65) / (100 - 96.99)
_PRESETS = {"BP": "bp", "GA-BP": "ga-bp", "CGA-BP": "cga-bp"}
# The paper says only "standard BP". MATLAB's default is LM with early stopping.
_SOLVERS: dict[str, dict[str, Any]] = {
    "GD": {},
    "LM": {"solver": "lm", "validation_fraction": 0.15},
}
_OTHER_TRAINING: dict[str, dict[str, Any]] = {
    "GD, 100 steps": {"max_iter": 100},
    "GD, rate 0.05": {"learning_rate": 0.05},
    "LM, 100 steps, no early stop": {"solver": "lm", "max_iter": 100},
}


def run(case: Case, options: Options) -> tuple[list[Finding], Figure]:
    experiment = Experiment(case, case.draws(random_rows(50 / 268)), options)
    for solver, settings in _SOLVERS.items():
        _judge(experiment, *_run_presets(experiment, solver, settings))
    experiment.add("A5", "needs the plant", None, testable=False)
    _other_readings(experiment)
    _other_training(experiment)
    experiment.rank_defaults("CGA-BP (GD)")
    figure = figures.convergence_figure(experiment, [f"{name} (GD)" for name in _PRESETS])
    return experiment.findings, figure


def _run_presets(experiment: Experiment, reading: str, settings: dict[str, Any]) -> list[str]:
    models = {f"{name} ({reading})": preset(key, **settings) for name, key in _PRESETS.items()}
    experiment.run(models)
    return list(models)


def _judge(experiment: Experiment, bp: str, ga: str, cga: str) -> None:
    experiment.judge_convergence("A1", cga, bp, _SOONER_THAN_BP)
    experiment.judge_convergence("A1", cga, ga, _SOONER_THAN_GA)
    for claim, method, baseline, ratios in (
        ("A2", ga, bp, _GA_OVER_BP),
        ("A3", cga, ga, _CGA_OVER_GA),
    ):
        for measure, paper in ratios.items():
            main = measure == "mse"
            experiment.judge_error(claim, method, baseline, measure, paper=paper, headline=main)
        experiment.judge_restarts(claim, method, bp)
    experiment.judge_error("A4", cga, bp, "mape", paper=_MAPE_OVER_BP)


def _other_readings(experiment: Experiment) -> None:
    near = {"search__hypermutation_unit": "population"}
    experiment.run(
        {
            "GA alone": preset("ga-bp", max_iter=0),
            "CGA alone": preset("cga-bp", max_iter=0),
            "BP (GD, Nguyen-Widrow start)": preset("bp", init="nguyen-widrow"),
            "GA-BP (GD, rank selection)": preset("ga-bp", search__selection="rank"),
            "CGA-BP (GD, small mutations)": preset("cga-bp", **near),
        }
    )
    experiment.judge_convergence("A1", "CGA alone", "GA alone", _SOONER_THAN_GA, headline=False)
    for claim, method, baseline in (
        ("A2", "GA-BP (GD)", "BP (GD, Nguyen-Widrow start)"),
        ("A2", "GA-BP (GD, rank selection)", "BP (GD)"),
        ("A3", "CGA-BP (GD, small mutations)", "GA-BP (GD)"),
    ):
        paper = (_GA_OVER_BP if claim == "A2" else _CGA_OVER_GA)["mse"]
        experiment.judge_error(claim, method, baseline, "mse", paper=paper, headline=False)


def _other_training(experiment: Experiment) -> None:
    for reading, settings in _OTHER_TRAINING.items():
        bp, ga, cga = _run_presets(experiment, reading, settings)
        experiment.judge_convergence("A1", cga, bp, _SOONER_THAN_BP, headline=False)
        experiment.judge_error("A2", ga, bp, "mse", paper=_GA_OVER_BP["mse"], headline=False)
        experiment.judge_error("A3", cga, ga, "mse", paper=_CGA_OVER_GA["mse"], headline=False)
