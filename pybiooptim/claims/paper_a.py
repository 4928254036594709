"""Paper A: compost aeration by BP, GA-BP and CGA-BP."""

from typing import Any

from matplotlib.figure import Figure

from pybiooptim.claims import figures
from pybiooptim.claims.cases import Case, random_rows
from pybiooptim.claims.experiment import ClaimFinding, Experiment, Options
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
# The paper's accuracies give one ratio, and its figures for A2 and A3 another.
_MAPE_OVER_BP = {
    "as stated": (100 - 99.65) / (100 - 96.99),
    "as A2 and A3 imply": _GA_OVER_BP["mape"] * _CGA_OVER_GA["mape"],
}
_PRESETS = {"BP": "bp", "GA-BP": "ga-bp", "CGA-BP": "cga-bp"}
_GD: dict[str, Any] = {"solver": "gd", "validation_fraction": 0.0}
# The paper says only "standard BP". The presets' reading, LM with early stopping, decides the
# errors. It ends at no common training error, so convergence is decided without the stop.
_PRESET_READING, _UNSTOPPED = "LM", "LM, 100 steps, no early stop"
_READINGS: dict[str, dict[str, Any]] = {
    _PRESET_READING: {},
    _UNSTOPPED: {"max_iter": 100, "validation_fraction": 0.0},
    "GD": _GD,
    "GD, rate 0.05": {**_GD, "learning_rate": 0.05},
}


def run(case: Case, options: Options) -> tuple[list[ClaimFinding], Figure]:
    experiment = Experiment(case, case.draws(random_rows(50 / 268)), options)
    labels = {reading: [f"{name} ({reading})" for name in _PRESETS] for reading in _READINGS}
    for reading, settings in _READINGS.items():
        models = [preset(name, **settings) for name in _PRESETS.values()]
        experiment.run(dict(zip(labels[reading], models, strict=True)))
        bp, ga, cga = labels[reading]
        if reading != _PRESET_READING:
            experiment.judge_convergence("A1", cga, bp, _SOONER_THAN_BP, reading == _UNSTOPPED)
            experiment.judge_convergence("A1", cga, ga, _SOONER_THAN_GA, reading == _UNSTOPPED)
        _judge_errors(experiment, bp, ga, cga, deciding=reading == _PRESET_READING)
        if reading in (_PRESET_READING, "GD"):
            experiment.judge_restarts("A2", ga, bp)
            experiment.judge_restarts("A3", cga, bp)
    experiment.add("A5", "needs the plant", None, testable=False)
    _other_readings(experiment)
    experiment.rank_defaults("CGA-BP (LM)")
    figure = figures.convergence_figure(experiment, labels[_UNSTOPPED], "CGA-BP (LM)")
    return experiment.findings, figure


def _judge_errors(experiment: Experiment, bp: str, ga: str, cga: str, deciding: bool) -> None:
    for claim, pair, ratios in (("A2", (ga, bp), _GA_OVER_BP), ("A3", (cga, ga), _CGA_OVER_GA)):
        for measure in ratios if deciding else ["mse"]:
            main = deciding and measure == "mse"
            experiment.judge_error(claim, *pair, measure, paper=ratios[measure], deciding=main)
    errors = experiment.values(cga, "mape"), experiment.values(bp, "mape")
    for source, paper in _MAPE_OVER_BP.items():
        test = f"test MAPE, {cga} / {bp}, {source}"
        experiment.judge("A4", test, *errors, paper=paper, deciding=deciding)


def _other_readings(experiment: Experiment) -> None:
    alone: dict[str, Any] = {"max_iter": 0, "validation_fraction": 0.0}
    experiment.run(
        {
            "GA alone": preset("ga-bp", **alone),
            "CGA alone": preset("cga-bp", **alone),
            "BP (LM, Nguyen-Widrow start)": preset("bp", init="nguyen-widrow"),
            "GA-BP (LM, rank selection)": preset("ga-bp", search__selection="rank"),
            "CGA-BP (LM, small mutations)": preset(
                "cga-bp", search__hypermutation_unit="population"
            ),
        }
    )
    experiment.judge_convergence("A1", "CGA alone", "GA alone", _SOONER_THAN_GA, deciding=False)
    for claim, method, baseline in (
        ("A2", "GA-BP (LM)", "BP (LM, Nguyen-Widrow start)"),
        ("A2", "GA-BP (LM, rank selection)", "BP (LM)"),
        ("A3", "CGA-BP (LM, small mutations)", "GA-BP (LM)"),
    ):
        paper = (_GA_OVER_BP if claim == "A2" else _CGA_OVER_GA)["mse"]
        experiment.judge_error(claim, method, baseline, "mse", paper=paper, deciding=False)
