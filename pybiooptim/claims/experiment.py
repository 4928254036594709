"""Models run on one case's draws, and the findings that follow from them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.utils.parallel import Parallel, delayed

from pybiooptim._types import Floats
from pybiooptim.claims import rules
from pybiooptim.claims.cases import Case
from pybiooptim.claims.restarts import restarted
from pybiooptim.claims.rules import Ratio
from pybiooptim.comparison.result import measure_all
from pybiooptim.comparison.trials import Draw, FitRecord, run_trial, run_trials
from pybiooptim.regressors.bp import BPRegressor
from pybiooptim.regressors.lssvm import LSSVMRegressor

DEFAULTS = "defaults"  # in the place of a claim's number, for findings that test no claim

_SHORT = {"max_iter": 20, "search__n_generations": 3}
_MOST_LSSVM_ROWS = 1000  # tuning on more, for every seed, would outlast the rest of the run
_MEASURES = {"rmse": "RMSE", "mse": "MSE", "mae": "MAE", "mape": "MAPE"}


@dataclass(frozen=True)
class Options:
    """The size of a run of `run_claims`.

    Parameters
    ----------
    seeds : int, default 30
        How many times each comparison is repeated, each time with another seed. At least 2.
    n_jobs : int, default None
        The number of joblib workers; -1 is one for each core.
    timed : bool, default True
        Whether to measure CPU time too, which needs further fits.
    short : bool, default False
        Whether to shrink the costly settings. That checks that the code runs; no verdict counts.

    Examples
    --------
    >>> from pybiooptim.claims import Options
    >>> Options(n_jobs=-1)
    Options(seeds=30, n_jobs=-1, timed=True, short=False)
    """

    seeds: int = 30
    n_jobs: int | None = None
    timed: bool = True
    short: bool = False


@dataclass(frozen=True)
class ClaimFinding:
    """One test of one claim on one table. Its `verdict` follows from these fields.

    Attributes
    ----------
    claim : str
        The claim's number, such as "A1".
    test : str
        The ratio that was measured, in words.
    case : str
        "simulated", or the name of the real table.
    ratio : Ratio or None
        The ratio's `value` and its 95 % interval from `low` to `high`, or None if not measured.
    detail : str
        The figures behind the ratio.
    paper : float or None
        The paper's own ratio, if it gives one.
    limit : float
        What the claim says that the ratio is below.
    deciding : bool
        Whether the test counts towards the claim's verdict.
    testable : bool
        False for a claim that only a trial on the plant could test.
    """

    claim: str
    test: str
    case: str
    ratio: Ratio | None
    detail: str = ""
    paper: float | None = None
    limit: float = 1.0
    deciding: bool = True
    testable: bool = True

    @property
    def verdict(self) -> str:
        if self.ratio is None:
            return rules.NOT_MEASURED if self.testable else rules.NOT_TESTABLE
        return rules.verdict(self.ratio, self.paper, self.limit)


@dataclass
class Experiment:
    """Runs models on the same draws, and collects findings."""

    case: Case
    draws: list[Draw]
    options: Options
    findings: list[ClaimFinding] = field(default_factory=list)
    models: dict[str, Any] = field(default_factory=dict)
    trials: dict[str, list[FitRecord]] = field(default_factory=dict)

    def on(self, draws: list[Draw]) -> Experiment:
        """An experiment on other draws that adds to the same findings."""
        return Experiment(self.case, draws, self.options, self.findings)

    def run(self, models: dict[str, Any]) -> None:
        if self.options.short:
            models = {label: _shrunk(model) for label, model in models.items()}
        trials = run_trials(models, self.draws, self.options.n_jobs)
        for label, runs in trials.items():
            if causes := [trial.failure for trial in runs if trial.failure]:
                raise ValueError(f"{label} failed on the {self.case.name} data: {causes[0]}")
        self.models |= models
        self.trials |= trials

    def values(self, label: str, measure: str = "rmse") -> Floats:
        """One measure of the test rows, for each seed."""
        if measure == "mse":
            return self.values(label) ** 2
        pairs = zip(self.draws, self.trials[label], strict=True)
        return np.array(
            [measure_all(d.rows.y[d.split[1]], t.predictions)[measure] for d, t in pairs]
        )

    def costs(self, label: str, name: str) -> Floats:
        """The "passes" or "cpu_seconds" of each whole fit."""
        return np.array([getattr(trial, name) for trial in self.trials[label]])

    def final_errors(self, label: str) -> Floats:
        """The training MSE at the end of each fit."""
        return np.array([trial.curves["loss_curve"][-1] for trial in self.trials[label]])

    def variances(self) -> Floats:
        """The variance of each draw's training targets, which makes their errors comparable."""
        return np.array([draw.rows.y[draw.split[0]].var() for draw in self.draws])

    def add(
        self, claim: str, test: str, ratio: Ratio | None, detail: str = "", **more: Any
    ) -> None:
        if len(self.draws) < self.options.seeds:
            test += f" ({len(self.draws)} seeds)"
        self.findings.append(ClaimFinding(claim, test, self.case.name, ratio, detail, **more))

    def judge(
        self, claim: str, test: str, above: Floats, below: Floats, *, remark: str = "", **more: Any
    ) -> None:
        """Find whether the first of two paired quantities is the smaller."""
        ratio = rules.geometric_mean(above / below, self.case.reuse(self.draws))
        detail = (
            f"medians {np.median(above):.3g} and {np.median(below):.3g}; "
            f"lower on {np.sum(above < below)} of {len(above)} seeds{remark}"
        )
        self.add(claim, test, ratio, detail, **more)

    def judge_error(
        self, claim: str, method: str, baseline: str, measure: str = "rmse", **more: Any
    ) -> None:
        """Find whether the method has the smaller test error."""
        test = f"test {_MEASURES[measure]}, {method} / {baseline}"
        # Beating a baseline that has learned little says little, so its R² is shown.
        ours, theirs = (np.median(self.values(label, "r2")) for label in (method, baseline))
        errors = self.values(method, measure), self.values(baseline, measure)
        self.judge(claim, test, *errors, remark=f"; R² {ours:.2f} and {theirs:.2f}", **more)

    def judge_restarts(self, claim: str, method: str, plain: str) -> None:
        """The control: the best of as many plain runs as the method's passes would pay for."""
        budget, one = (np.mean(self.costs(label, "passes")) for label in (method, plain))
        control = f"restarted {plain}"
        self.run({control: restarted(self.models[plain], max(1, round(budget / one)))})
        self.judge_error(claim, method, control, deciding=False)
        found, spent = self.findings[-1], np.mean(self.costs(control, "passes"))
        detail = f"{found.detail}; {budget:.0f} and {spent:.0f} passes"
        self.findings[-1] = replace(found, test=f"control: {found.test}", detail=detail)

    def rank_defaults(self, method: str) -> None:
        """Set the estimators' own defaults, and a straight line, against a paper's method."""
        models = {"BPRegressor()": BPRegressor(), "LinearRegression()": LinearRegression()}
        if len(self.draws[0].split[0]) <= _MOST_LSSVM_ROWS:
            models["LSSVMRegressor()"] = LSSVMRegressor()
        self.run(models)
        for label in sorted(models):
            errors = self.values(label), self.values(method)
            self.judge(DEFAULTS, f"{label} / {method}", *errors)

    def judge_convergence(
        self,
        claim: str,
        method: str,
        baseline: str,
        paper: float | None = None,
        deciding: bool = True,
    ) -> None:
        """Find whether the method reaches a common error sooner, by each of three measures."""
        lowest = np.array([trial.progress[1].min() for trial in self.trials[baseline]])
        # The margin keeps rounding from putting the run that sets the level just above it.
        levels = rules.common_error(lowest / self.variances()) * self.variances() * (1 + 1e-12)
        ours, theirs = (self._costs_to_reach(label, levels) for label in (method, baseline))
        for measure in ("iterations", "passes", "CPU time"):
            test = f"{measure}, {method} / {baseline}"
            # Time says as much about our code as about the method.
            more: dict[str, Any] = {"paper": paper, "deciding": deciding and measure != "CPU time"}
            if measure not in ours:
                self.add(claim, test, None, **more)
                continue
            a, b = ours[measure], theirs[measure]
            detail = (
                f"medians {np.median(a):.4g} and {np.median(b):.4g}; never there on "
                f"{np.isinf(a).sum()} and {np.isinf(b).sum()} of {len(a)} seeds"
            )
            self.add(claim, test, rules.ratio_of_medians(a, b), detail, **more)

    def _costs_to_reach(self, label: str, levels: Floats) -> dict[str, Floats]:
        trials = self.trials[label]
        costs = {name: np.full(len(trials), np.inf) for name in ("iterations", "passes")}
        steps = {}
        for index, (trial, level) in enumerate(zip(trials, levels, strict=True)):
            passes, errors = trial.progress
            if (step := rules.first_reach(errors, level)) is not None:
                # Generations count, or a search that ends below the level would cost nothing.
                costs["iterations"][index], costs["passes"][index] = step + 1, passes[step]
                steps[index] = max(step - len(trial.curves["search_curve"]), 0)
        if not self.options.timed:
            return costs
        if is_search_only(trials[0]):
            # A search's schedule depends on its length, so it cannot be rerun shorter.
            share = costs["passes"] / self.costs(label, "passes")
            return {**costs, "CPU time": share * self.costs(label, "cpu_seconds")}
        stopped = Parallel(self.options.n_jobs)(
            delayed(run_trial)(
                clone(self.models[label]).set_params(max_iter=step), self.draws[index]
            )
            for index, step in steps.items()
        )
        seconds = np.full(len(trials), np.inf)
        seconds[list(steps)] = [trial.cpu_seconds for trial in stopped]
        return {**costs, "CPU time": seconds}


def _shrunk(model: Any) -> Any:
    settings = model.get_params()
    caps = {name: min(settings[name], cap) for name, cap in _SHORT.items() if settings.get(name)}
    return clone(model).set_params(**caps)


def is_search_only(trial: FitRecord) -> bool:
    return len(trial.curves["loss_curve"]) <= 1 < len(trial.curves["search_curve"])
