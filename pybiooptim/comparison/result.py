"""What a comparison found: its tables and its figure."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pybiooptim import measures, plots
from pybiooptim._parameters import check_choice
from pybiooptim._types import Floats
from pybiooptim.comparison.rows import ComparedRows
from pybiooptim.comparison.splits import SplitPlan
from pybiooptim.comparison.statistics import corrected_mean, holm, pseudo_values
from pybiooptim.comparison.trials import FitRecord

_ERRORS = ("rmse", "mae", "mape", "normalized_rmse")
_MERITS = ("r2", "correlation", "hit_rate")  # more is better
_COSTS = ("iterations", "passes", "seconds")
_TEST_COLUMNS = ["better", "worse", "difference", "low", "high", "wins", "p_value"]


@dataclass(eq=False, repr=False)
class Comparison:
    """The result of `compare`. Print it, plot it, or take its tables.

    Start with `summary`, which ranks the models, and `tests`, which says whether they differ.

    Attributes
    ----------
    rows : ComparedRows
        The rows that were used, with their inputs `x` and their target `y`.
    plan : SplitPlan
        The `seeds` and the `splits` of the fits, and their `description` in words.
    trials : dict of list
        For each model's label, a record of each fit with its test predictions and training curves.
    baseline : str or None
        The model that the others are tested against, or None if every pair is tested.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> runs = pbo.datasets.simulate_compost()
    >>> result = pbo.compare(
    ...     ["linear", "quadratic"], runs.table, target=runs.target, inputs=runs.inputs, seeds=5
    ... )
    >>> result.tests[["better", "worse", "wins"]]
          better   worse  wins
    0  quadratic  linear     5
    """

    rows: ComparedRows
    plan: SplitPlan
    trials: dict[str, list[FitRecord]]
    baseline: str | None = None

    @cached_property
    def scores(self) -> pd.DataFrame:
        """One row for each model and seed, on that seed's test rows alone.

        The costs are those of one fit. `passes` over the data include any search.
        """
        records = []
        for label, seed in product(self.trials, dict.fromkeys(self.plan.seeds)):
            fits = np.flatnonzero(np.equal(self.plan.seeds, seed))
            trials = [self.trials[label][fit] for fit in fits]
            costs = {key: np.mean([getattr(trial, key) for trial in trials]) for key in _COSTS}
            failure = max(trial.failure for trial in trials)
            measured = measure_all(*self._tested(label, fits))
            records.append({"model": label, "seed": seed, **measured, **costs, "failure": failure})
        return pd.DataFrame(records)

    @property
    def summary(self) -> pd.DataFrame:
        """Measures and median costs by model, least RMSE first. One that failed comes last.

        A measure is taken on the test rows of all a repeat's folds together, and then averaged
        over the repeats. `rmse_sd` is the spread of the seeds' own RMSEs.
        """
        by_model = self.scores.groupby("model", sort=False)
        table = self._means()
        table.insert(1, "rmse_sd", by_model["rmse"].std().where(table["rmse"].notna()))
        return table.join(by_model[list(_COSTS)].median()).sort_values("rmse", kind="stable")

    @property
    def tests(self) -> pd.DataFrame:
        """`paired_tests` of the RMSE."""
        return self.paired_tests()

    def paired_tests(self, measure: str = "rmse", baseline: str | None = None) -> pd.DataFrame:
        """Test whether pairs of models differ by more than chance.

        Parameters
        ----------
        measure : str, default "rmse"
            What to compare: "rmse", "mae", "mape", "normalized_rmse", "r2", "correlation" or
            "hit_rate".
        baseline : str, default None
            Test only the pairs with this model. None uses the baseline given to `compare`, or
            else every pair.

        Returns
        -------
        DataFrame
            A row for each pair, which names the `better` and the `worse` model. `difference` is
            better minus worse, with its 95 % interval from `low` to `high`. `wins` counts the
            seeds on which the better one won. `p_value` allows for the overlap of the splits.
            `p_adjusted`, the one to quote, also allows for the number of pairs (Holm's method).

        Examples
        --------
        >>> import pybiooptim as pbo
        >>> runs = pbo.datasets.simulate_compost()
        >>> result = pbo.compare(
        ...     ["linear", "quadratic"], runs.table, target=runs.target, inputs=runs.inputs, seeds=5
        ... )
        >>> result.paired_tests("mae", baseline="linear")["better"].tolist()
        ['quadratic']
        """
        check_choice("measure", measure, (*_ERRORS, *_MERITS))
        baseline = self.baseline if baseline is None else baseline
        check_choice("baseline", baseline, [*self.trials, None])
        sign = 1 if measure in _ERRORS else -1
        ranking = (sign * self._means()[measure]).sort_values(kind="stable").index
        records = []
        for better, worse in combinations(ranking, 2):
            if baseline in (None, better, worse):
                gaps = self._pseudo_values[better][measure] - self._pseudo_values[worse][measure]
                found = corrected_mean(gaps.to_numpy(), self.plan.reuse)
                wins = sum(sign * self.values(better, measure) < sign * self.values(worse, measure))
                estimate = found.mean, found.low, found.high
                records.append((better, worse, *estimate, int(wins), found.p_value))
        table = pd.DataFrame(records, columns=_TEST_COLUMNS)
        return table.assign(p_adjusted=holm(table["p_value"].to_numpy(dtype=float)))

    def values(self, model: str, measure: str = "rmse") -> Floats:
        """Get one model's score on each seed.

        Parameters
        ----------
        model : str
            The model's label.
        measure : str, default "rmse"
            A measure or a cost, named as in the columns of `scores`.

        Returns
        -------
        ndarray of shape (seeds,)
            The scores, in the order of the seeds.
        """
        check_choice("model", model, self.trials)
        check_choice("measure", measure, (*_ERRORS, *_MERITS, *_COSTS))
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
            for seed, (_, test), trial in zip(
                self.plan.seeds, self.plan.splits, trials, strict=True
            )
        ]
        return pd.concat(parts, ignore_index=True)

    @property
    def notes(self) -> list[str]:
        """Sentences on rows left out, fits that failed and tests that could not be made."""
        notes = []
        if count := self.rows.left_out:
            rows, were = ("row", "was") if count == 1 else ("rows", "were")
            notes.append(f"{count} {rows} with an empty cell {were} left out.")
        for label, trials in self.trials.items():
            if causes := [trial.failure for trial in trials if trial.failure]:
                notes.append(f"{label} failed on {len(causes)} of {len(trials)} fits: {causes[0]}")
        if len(self.trials) > 1 and not self.plan.reuse.labels.any():
            notes.append("One split cannot show that a difference holds on other rows.")
        return notes

    def plot(self, figure: Figure | None = None) -> Figure:
        """Draw each model's test errors, and the convergence of those that record it.

        Parameters
        ----------
        figure : matplotlib.figure.Figure, default None
            An empty figure to draw on. Pass `pyplot.figure()` to show the plot in a window.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, which `savefig` writes to a file.

        Examples
        --------
        >>> import pybiooptim as pbo
        >>> runs = pbo.datasets.simulate_compost()
        >>> result = pbo.compare(
        ...     ["linear", "quadratic"], runs.table, target=runs.target, inputs=runs.inputs, seeds=5
        ... )
        >>> result.plot().savefig("comparison.png")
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
            f"{self.rows.target}: {len(self.rows.y)} rows, {len(set(self.plan.seeds))} seeds, "
            f"tested on {self.plan.description}"
        )
        parts = [title, _text(self.summary[columns].dropna(axis=1, how="all").reset_index())]
        if len(self.trials) > 1:
            against = "" if self.baseline is None else f" from {self.baseline}"
            heading = f"Differences in RMSE{against}, with 95 % intervals (corrected t-test, Holm):"
            parts.append(f"{heading}\n{_text(self.tests.drop(columns='p_value'))}")
        return "\n\n".join(filter(None, [*parts, "\n".join(self.notes)]))

    def _means(self) -> pd.DataFrame:
        means = {label: own.mean(skipna=False) for label, own in self._pseudo_values.items()}
        return pd.DataFrame(means).T.rename_axis("model")

    @cached_property
    def _pseudo_values(self) -> dict[str, pd.DataFrame]:
        """By model, a row for each fit: its jackknife share in its repeat's pooled measures."""
        return {
            label: pd.concat([self._pseudo_values_in(label, fits) for fits in self.plan.repeats])
            for label in self.trials
        }

    def _pseudo_values_in(self, label: str, fits: range) -> pd.DataFrame:
        measured, predicted = self._tested(label, fits)
        owner = np.repeat(fits, [len(self.plan.splits[fit][1]) for fit in fits])
        whole = measure_all(measured, predicted)
        if len(fits) == 1:
            return pd.DataFrame([whole])
        rests = [measure_all(measured[owner != fit], predicted[owner != fit]) for fit in fits]
        # A measure can be undefined without one fold, as R² is if the other targets are all equal.
        without_each = pd.DataFrame(rests).fillna(whole).to_numpy()
        shares = pseudo_values(np.array(list(whole.values())), without_each)
        return pd.DataFrame(shares, columns=list(whole))

    def _tested(self, label: str, fits: Collection[int]) -> tuple[Floats, Floats]:
        """The measured and the predicted values of some fits' test rows."""
        return (
            self.rows.y[np.concatenate([self.plan.splits[fit][1] for fit in fits])],
            np.concatenate([self.trials[label][fit].predictions for fit in fits]),
        )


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
