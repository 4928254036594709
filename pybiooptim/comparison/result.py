"""What a comparison found: its tables and its figure."""

from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pybiooptim import measures, plots
from pybiooptim._parameters import check_choice
from pybiooptim._types import Floats
from pybiooptim.comparison.rows import Rows
from pybiooptim.comparison.splits import Plan
from pybiooptim.comparison.statistics import corrected_mean, holm
from pybiooptim.comparison.trials import Trial

_ERRORS = ("rmse", "mae", "mape", "normalized_rmse")
_MERITS = ("r2", "correlation", "hit_rate")  # more is better
_TEST_COLUMNS = ["better", "worse", "difference", "low", "high", "wins", "p_value"]


class Comparison:
    """The result of `compare`. Print it, plot it, or take its DataFrames.

    Attributes
    ----------
    trials : by model, one record for each seed, with its test predictions and curves.
    """

    def __init__(self, rows: Rows, plan: Plan, trials: dict[str, list[Trial]]) -> None:
        self.rows, self.plan, self.trials = rows, plan, trials

    @cached_property
    def scores(self) -> pd.DataFrame:
        """One row for each model and seed. `passes` over the data include any search."""
        records = [
            {
                "model": label,
                "seed": seed,
                **measure_all(self.rows.y[test], trial.predictions),
                **{key: getattr(trial, key) for key in ("iterations", "passes", "seconds")},
                "failure": trial.failure,
            }
            for label, trials in self.trials.items()
            for (seed, (_, test)), trial in zip(self.plan.splits.items(), trials, strict=True)
        ]
        return pd.DataFrame(records)

    @property
    def summary(self) -> pd.DataFrame:
        """Mean measures and median costs by model, least RMSE first. One that failed comes last."""
        by_model = self.scores.groupby("model", sort=False)
        means = {name: self._means(name) for name in (*_ERRORS, *_MERITS)}
        table = pd.DataFrame(means).rename_axis("model")
        table.insert(1, "rmse_sd", by_model["rmse"].std().where(table["rmse"].notna()))
        costs = by_model[["iterations", "passes", "seconds"]].median()
        return table.join(costs).sort_values("rmse", kind="stable")

    @property
    def tests(self) -> pd.DataFrame:
        """`paired_tests` of the RMSE."""
        return self.paired_tests()

    def paired_tests(self, measure: str = "rmse") -> pd.DataFrame:
        """Test every pair of models for a difference in `measure`.

        `difference` is better minus worse, with its own 95 % interval from `low` to `high`. `wins`
        counts the seeds on which the better one won. `p_value` allows for the overlap of the
        splits, and `p_adjusted` also for the number of pairs (Holm). Quote `p_adjusted`.
        """
        check_choice("measure", measure, (*_ERRORS, *_MERITS))
        sign = 1 if measure in _ERRORS else -1
        ranking = (sign * self._means(measure)).sort_values(kind="stable").index
        records = []
        for better, worse in combinations(ranking, 2):
            gaps = self.values(better, measure) - self.values(worse, measure)
            found = corrected_mean(gaps, self.plan.reuse)
            wins = int(np.sum(sign * gaps < 0))
            records.append((better, worse, found.mean, found.low, found.high, wins, found.p_value))
        table = pd.DataFrame(records, columns=_TEST_COLUMNS)
        return table.assign(p_adjusted=holm(table["p_value"].to_numpy(dtype=float)))

    def values(self, model: str, measure: str = "rmse") -> Floats:
        """One column of `scores` for one model, in the order of the seeds."""
        check_choice("model", model, self.trials)
        check_choice("measure", measure, (*_ERRORS, *_MERITS, "iterations", "passes", "seconds"))
        return self.scores.loc[self.scores["model"] == model, measure].to_numpy(dtype=float)

    @property
    def predictions(self) -> pd.DataFrame:
        """Every test prediction. `row` is its label in the table's index."""
        parts = [
            pd.DataFrame(
                {
                    "model": label,
                    "seed": seed,
                    "row": self.rows.x.index[test].to_flat_index(),
                    "measured": self.rows.y[test],
                    "predicted": trial.predictions,
                }
            )
            for label, trials in self.trials.items()
            for (seed, (_, test)), trial in zip(self.plan.splits.items(), trials, strict=True)
        ]
        return pd.concat(parts, ignore_index=True)

    @property
    def notes(self) -> list[str]:
        """Sentences on rows left out, fits that failed and tests that could not be made."""
        notes = []
        if self.rows.left_out:
            notes.append(f"{self.rows.left_out} rows with an empty cell were left out.")
        for label, trials in self.trials.items():
            if causes := [trial.failure for trial in trials if trial.failure]:
                notes.append(f"{label} failed on {len(causes)} of {len(trials)} seeds: {causes[0]}")
        if len(self.trials) > 1 and not self.plan.reuse.labels.any():
            notes.append("One split cannot show that a difference holds on other rows.")
        return notes

    def plot(self, figure: Figure | None = None) -> Figure:
        """Draw the test errors and, for models that publish it, convergence. Save with `savefig`.

        Pass `pyplot.figure()` to show it in a window.
        """
        runs = {
            label: curves
            for label, trials in self.trials.items()
            if (curves := [trial.progress for trial in trials if len(trial.progress[0])])
        }
        panels = 1 + bool(runs)
        figure = figure or Figure((5 * panels, 3.8), layout="constrained")
        axes = figure.subplots(1, panels, squeeze=False)[0]
        errors = {label: self.values(label) for label in self.summary.index}
        plots.plot_boxes(errors, ylabel=f"test RMSE of {self.rows.target}", ax=axes[0])
        if runs:
            passes, losses = ({k: [run[i] for run in v] for k, v in runs.items()} for i in (0, 1))
            xlabel = "passes over the data, search included"
            plots.plot_convergence(losses, passes, xlabel=xlabel, ax=axes[1]).set_xscale("log")
        return figure

    def __repr__(self) -> str:
        columns = ["rmse", "rmse_sd", "mae", "r2", "iterations", "passes", "seconds"]
        title = (
            f"{self.rows.target}: {len(self.rows.y)} rows, {len(self.plan.splits)} seeds, "
            f"tested on {self.plan.description}"
        )
        parts = [title, _text(self.summary[columns].dropna(axis=1, how="all").reset_index())]
        if len(self.trials) > 1:
            heading = "Differences in RMSE, with 95 % intervals (corrected t-test, Holm):"
            parts.append(f"{heading}\n{_text(self.tests.drop(columns='p_value'))}")
        return "\n\n".join(filter(None, [*parts, "\n".join(self.notes)]))

    def _means(self, measure: str) -> pd.Series:
        means = {
            label: corrected_mean(self.values(label, measure), self.plan.reuse)
            for label in self.trials
        }
        return pd.Series({label: estimate.mean for label, estimate in means.items()})


def measure_all(measured: Floats, predicted: Floats) -> dict[str, float]:
    errors, normalized = np.abs(predicted - measured), measures.normalized_rmse(measured, predicted)
    return {
        "rmse": measures.rmse(measured, predicted),
        "mae": errors.mean(),
        "mape": 100 * np.mean(errors / np.abs(measured)) if measured.all() else np.nan,
        "normalized_rmse": normalized,
        "r2": 1 - normalized**2,
        "correlation": measures.correlation(measured, predicted),
        "hit_rate": measures.hit_rate(measured, predicted),
    }


def _text(table: pd.DataFrame) -> str:
    def number(value: float) -> str:
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"

    return table.to_string(index=False, float_format=number, na_rep="-")
