"""Paper D: biogas output by a least-squares SVM."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.linear_model import LinearRegression

from pybiooptim import plots
from pybiooptim._types import Floats
from pybiooptim.analysis.splitters import Split
from pybiooptim.claims import figures, rules
from pybiooptim.claims.cases import Case, Splitter
from pybiooptim.claims.experiment import ClaimFinding, Experiment, Options
from pybiooptim.comparison.rows import ComparedRows
from pybiooptim.regressors.bp import BPRegressor
from pybiooptim.regressors.lssvm import LSSVMRegressor
from pybiooptim.regressors.presets import preset

CLAIMS = {
    "D1": ("Error falls as batches are added", "direction only"),
    "D2": ("Error is steady across left-out batches; training is quick", "direction only"),
    "D3": ("LS-SVM needs less data than a network or a regression", "asserted"),
    "D4": ("A larger γ or smaller σ² fits closer, trains longer, overfits", "direction only"),
}

_BATCHES, _ROWS_A_BATCH = 4, 40
_STEADY = 2.0  # the worst batch's error is less than this many times the best's
_ONLINE_SECONDS = 60.0
_USUAL = {"C": 100.0, "sigma2": 10.0}
_SWEEPS = {"C": ("γ", 10.0 ** np.arange(-1, 9)), "sigma2": ("σ²", 10.0 ** np.arange(3, -1.5, -0.5))}


def run(case: Case, options: Options) -> tuple[list[ClaimFinding], Figure]:
    full = Experiment(case, case.draws(_batches(3)), options)
    scarce = full.on(case.draws(_batches(1)))
    full.run({"LS-SVM": preset("ls-svm")})
    network = BPRegressor(10, solver="lm", n_restarts=1)
    scarce.run({"LS-SVM": preset("ls-svm"), "network": network, "regression": LinearRegression()})
    errors = full.values("LS-SVM"), scarce.values("LS-SVM")
    full.judge("D1", "test RMSE, three batches / one", *errors)
    _judge_steadiness(full)
    for rival in ("network", "regression"):
        test = f"test RMSE after one batch, LS-SVM / {rival}"
        scarce.judge("D3", test, scarce.values("LS-SVM"), scarce.values(rival))
    scarce.run({"LSSVMRegressor()": LSSVMRegressor()})
    errors = scarce.values("LSSVMRegressor()"), scarce.values("regression")
    test = "test RMSE after one batch, LS-SVM tuned by evidence / regression"
    scarce.judge("D3", test, *errors, deciding=False)
    full.rank_defaults("LS-SVM")
    figure, (left, middle, right) = figures.panels()
    _judge_sweep(full, "C", left)
    _judge_sweep(full, "sigma2", middle)
    figures.draw_predictions(full, "LS-SVM", right)
    return full.findings, figure


def _batches(count: int, turn: int = 0) -> Splitter:
    """Train on `count` batches in the seed's order, and test on its last; 40 rows of each."""

    def split(rows: ComparedRows, seed: int) -> Split:
        rng = np.random.default_rng(seed)
        members = [np.flatnonzero(rows.batch == batch) for batch in range(_BATCHES)]
        samples = [np.sort(rng.choice(m, _ROWS_A_BATCH, replace=False)) for m in members]
        order = np.roll(rng.permutation(_BATCHES), turn)
        return np.concatenate([samples[batch] for batch in order[:count]]), samples[order[-1]]

    return split


def _judge_steadiness(full: Experiment) -> None:
    errors = [full.values("LS-SVM")]
    for turn in range(1, _BATCHES):
        other = full.on(full.case.draws(_batches(3, turn)))
        other.run({"LS-SVM": preset("ls-svm")})
        errors.append(other.values("LS-SVM"))
    test = f"test RMSE, worst batch / best (limit {_STEADY:g})"
    full.judge("D2", test, np.max(errors, axis=0), np.min(errors, axis=0), limit=_STEADY)
    minute = np.full(len(full.draws), _ONLINE_SECONDS)
    _judge_time(
        full, "D2", "tuning and training / a minute", full.costs("LS-SVM", "cpu_seconds"), minute
    )


def _judge_time(full: Experiment, claim: str, what: str, above: Floats, below: Floats) -> None:
    ratio = rules.ratio_of_medians(above, below) if full.options.timed else None
    full.add(claim, f"CPU time, {what}", ratio)


def _judge_sweep(full: Experiment, setting: str, ax: Axes) -> None:
    """Move one setting towards a closer fit, and compare the far end with a usual value."""
    symbol, values = _SWEEPS[setting]
    labels = [f"{symbol} = {value:g}" for value in values]
    models = [preset("ls-svm", **{**_USUAL, setting: value}) for value in values]
    full.run(dict(zip(labels, models, strict=True)))
    fitted = {k: np.sqrt(full.final_errors(k)) for k in labels}
    usual, extreme = f"{symbol} = {_USUAL[setting]:g}", labels[-1]
    full.judge("D4", f"training RMSE, {extreme} / {usual}", fitted[extreme], fitted[usual])
    full.judge_error("D4", usual, extreme)
    seconds = full.costs(usual, "cpu_seconds"), full.costs(extreme, "cpu_seconds")
    _judge_time(full, "D4", f"{usual} / {extreme}", *seconds)
    order, spread = np.argsort(values), np.sqrt(full.variances())
    errors = {"training": list(fitted.values()), "test": [full.values(k) for k in labels]}
    curves = {name: (np.array(rows) / spread)[order].T for name, rows in errors.items()}
    steps = dict.fromkeys(curves, np.tile(values[order], (len(spread), 1)))
    plots.plot_convergence(curves, steps, xlabel=symbol, ylabel="RMSE / deviation", ax=ax)
    ax.set_xscale("log")
