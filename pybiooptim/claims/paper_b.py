"""Paper B: effluent COD by Levenberg-Marquardt with many starts."""

from math import prod
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.utils.parallel import Parallel, delayed

from pybiooptim.analysis import ClusterSplit
from pybiooptim.analysis.splitters import Split
from pybiooptim.claims import figures
from pybiooptim.claims.cases import Case
from pybiooptim.claims.experiment import ClaimFinding, Experiment, Options
from pybiooptim.comparison.rows import ComparedRows
from pybiooptim.comparison.trials import Draw
from pybiooptim.regressors.bp import BPRegressor
from pybiooptim.regressors.hit_rate_search import HitRateSearch

CLAIMS = {
    "B1": ("Levenberg-Marquardt converges far sooner than gradient descent", "asserted"),
    "B2": ("Many starts are needed", "72,000 trainings"),
    "B3": ("A tighter training goal lowers the hit rate on new rows", "direction only"),
}

_TEST_SHARE = 35 / 82
_FULL_STARTS, _FULL_SEEDS = 1000, 6
_MANY_STARTS = 100
_WINNER: dict[str, Any] = {"nodes": (6,), "activations": ("tanh",)}


def run(case: Case, options: Options) -> tuple[list[ClaimFinding], Figure]:
    experiment = Experiment(case, case.draws(_by_clusters), options)
    solvers = {"GD": "gd", "adaptive GD": "adaptive", "LM": "lm"}
    experiment.run({label: _winning_network(solver) for label, solver in solvers.items()})
    experiment.judge_convergence("B1", "LM", "GD")
    experiment.judge_convergence("B1", "LM", "adaptive GD", deciding=False)
    many, full = (2, 3) if options.short else (_MANY_STARTS, _FULL_STARTS)
    searched = _judge_starts(experiment, many)
    _judge_starts(experiment.on(experiment.draws[:_FULL_SEEDS]), full)
    experiment.run({"one training": HitRateSearch(**_WINNER, goals=(0.12,), n_restarts=1)})
    _judge_hits(experiment, "B2", "one training", searched, deciding=False)
    _judge_picking_on_test_rows(experiment, max(many // 10, 2))
    _judge_narrow_tolerance(experiment, max(many // 10, 2))
    for starts, name in ((1, "one start"), (many, f"best of {many}")):
        goals = {f"goal {100 * goal:g} % ({name})": goal for goal in (0.02, 0.4)}
        experiment.run(
            {k: HitRateSearch(**_WINNER, goals=(g,), n_restarts=starts) for k, g in goals.items()}
        )
        _judge_hits(experiment, "B3", *goals, deciding=starts == 1)
    experiment.rank_defaults(searched)
    figure = figures.convergence_figure(experiment, list(solvers), searched)
    for ax in figure.axes[:2]:
        ax.set_ylim(1e-4, 10)  # with more weights than rows, LM goes on down to rounding error
    return experiment.findings, figure


def _by_clusters(rows: ComparedRows, seed: int) -> Split:
    return next(ClusterSplit(test_size=_TEST_SHARE, random_state=seed).split(rows.x))


def _winning_network(solver: str) -> BPRegressor:
    """The paper's 7-6-1 network, from one start."""
    return BPRegressor(
        6, output_activation="logistic", solver=solver, n_restarts=1, validation_fraction=0
    )


def _trainings(starts: int) -> str:
    search = HitRateSearch()
    return f"{starts * prod(map(len, (search.nodes, search.activations, search.goals))):,}"


def _judge_starts(experiment: Experiment, starts: int) -> str:
    """Compare the search with one that gives each setting a single start. Returns its label."""
    models = {f"{_trainings(n)} trainings": HitRateSearch(n_restarts=n) for n in (1, starts)}
    experiment.run(models)
    few, many = models
    _judge_hits(experiment, "B2", few, many)
    experiment.judge_error("B2", many, few, deciding=False)
    return many


def _judge_hits(
    experiment: Experiment, claim: str, lower: str, higher: str, *, deciding: bool = True
) -> None:
    rates = (experiment.values(label, "hit_rate") for label in (lower, higher))
    test = f"test hit rate, {lower} / {higher}"
    experiment.judge(claim, test, *rates, deciding=deciding)


def _judge_narrow_tolerance(experiment: Experiment, starts: int) -> None:
    models = {
        f"{_trainings(n)} trainings (picked within 10 %)": HitRateSearch(
            n_restarts=n, tolerance=0.1
        )
        for n in (starts, 1)
    }
    experiment.run(models)
    experiment.judge_error("B2", *models, deciding=False)


def _judge_picking_on_test_rows(experiment: Experiment, starts: int) -> None:
    """The paper's own score, which is no test: the hit rate on the rows that chose the winner."""
    parallel = Parallel(experiment.options.n_jobs)
    few, many = (
        np.array(parallel(delayed(_winning_hit_rate)(draw, n) for draw in experiment.draws))
        for n in (1, starts)
    )
    test = f"hit rate on the rows that pick the winner, {_trainings(1)} / {_trainings(starts)}"
    experiment.judge("B2", f"{test} trainings", few, many, deciding=False)


def _winning_hit_rate(draw: Draw, starts: int) -> float:
    search = HitRateSearch(n_restarts=starts, validation_fraction=_TEST_SHARE)
    search.set_params(random_state=draw.seed).fit(draw.rows.x, draw.rows.y)
    return float(search.results_["hit_rate"].max())
