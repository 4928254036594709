"""Paper C: biomass by cuckoo search and backpropagation."""

from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from pybiooptim.analysis import ConsistentCorrelationSelector
from pybiooptim.analysis.splitters import Split
from pybiooptim.claims import figures
from pybiooptim.claims.cases import Case
from pybiooptim.claims.experiment import ClaimFinding, Experiment, Options
from pybiooptim.comparison.rows import ComparedRows
from pybiooptim.comparison.splits import plan_splits
from pybiooptim.comparison.trials import Draw
from pybiooptim.regressors.presets import preset

CLAIMS = {
    "C1": ("The improved CS-BP beats plain BP", "RMSE 0.2477 against 0.5814"),
    "C2": ("A two-stage pa converges better than a fixed one", "asserted"),
    "C3": ("Momentum and an adaptive rate shorten training", "asserted"),
}

_RMSE_OVER_BP = 0.2477 / 0.5814
_FOLDS = 5  # three of fifteen batches
# The first and the last pa. 0.25 is the usual fixed one.
_SCHEDULES = {
    "pa 0.5 to 0.05": (0.5, 0.05),
    "pa 0.9 to 0.1": (0.9, 0.1),
    "pa 0.25": (0.25, None),
    "pa 0.5": (0.5, None),
}


def run(case: Case, options: Options) -> tuple[list[ClaimFinding], Figure]:
    experiment = Experiment(case, list(map(_top_inputs, case.draws(_by_batches))), options)
    experiment.run(
        {
            "BP": preset("cs-bp", search=None, solver="gd"),
            "BP (rate 0.1)": preset("cs-bp", search=None, solver="gd", learning_rate=0.1),
            "adaptive BP": preset("cs-bp", search=None),
            "CS-BP": preset("cs-bp"),
        }
    )
    experiment.judge_error("C1", "CS-BP", "BP", paper=_RMSE_OVER_BP)
    experiment.judge_error("C1", "CS-BP", "BP (rate 0.1)", paper=_RMSE_OVER_BP)
    experiment.judge_error("C1", "CS-BP", "adaptive BP", deciding=False)
    experiment.judge_restarts("C1", "CS-BP", "adaptive BP")
    _judge_schedules(experiment)
    experiment.judge_convergence("C3", "adaptive BP", "BP")
    experiment.judge_convergence("C3", "adaptive BP", "BP (rate 0.1)")
    experiment.rank_defaults("CS-BP")
    return experiment.findings, figures.convergence_figure(
        experiment, ["BP", "adaptive BP", "CS-BP"]
    )


def _by_batches(rows: ComparedRows, seed: int) -> Split:
    """Five seeds in a row share a shuffle, and take a fold each."""
    shuffle, fold = divmod(seed, _FOLDS)
    return plan_splits(rows, [shuffle], _FOLDS).splits[fold]


def _top_inputs(draw: Draw) -> Draw:
    """Keep the four inputs that the training rows rank highest."""
    rows, train = draw.rows, draw.split[0]
    groups = np.asarray(rows.batch)[train]
    selector = ConsistentCorrelationSelector(k=4).fit(rows.x.iloc[train], rows.y[train], groups)
    return replace(draw, rows=replace(rows, x=rows.x.loc[:, selector.get_support()]))


def _judge_schedules(experiment: Experiment) -> None:
    experiment.run(
        {
            label: preset("cs-bp", max_iter=0, search__pa=first, search__final_pa=last)
            for label, (first, last) in _SCHEDULES.items()
        }
    )
    ours, wider, usual, higher = _SCHEDULES
    experiment.judge_convergence("C2", ours, usual)
    for falling, fixed in ((ours, usual), (ours, higher), (wider, usual)):
        errors = (experiment.final_errors(label) for label in (falling, fixed))
        test = f"training MSE after the search, {falling} / {fixed}"
        experiment.judge("C2", test, *errors, deciding=(falling, fixed) == (ours, usual))
