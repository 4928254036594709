"""Fitting each model on each seed's split."""

from dataclasses import dataclass
from time import perf_counter, process_time
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import track
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import has_fit_parameter

from pybiooptim._types import Floats, Integers
from pybiooptim.analysis.splitters import Split
from pybiooptim.comparison.rows import ComparedRows


@dataclass(frozen=True, eq=False)
class Draw:
    """A seed and a split, which every model gets."""

    seed: int
    rows: ComparedRows
    split: Split


@dataclass(frozen=True, eq=False)
class FitRecord:
    """One model on one draw. The curves are empty for a model that does not publish them."""

    predictions: Floats  # of the test rows; NaN after a failure
    seconds: float
    cpu_seconds: float
    failure: str
    curves: dict[str, Floats]  # search_curve, search_passes, loss_curve, loss_passes
    iterations: float
    passes: float

    @property
    def progress(self) -> tuple[Floats, Floats]:
        """Passes over the data and the training error, through the search and then the training.

        An ensemble's curve is its best member's. The others count as trained beside it, so that
        the curve ends at the passes of the whole fit.
        """
        passes, errors = (
            np.concatenate([self.curves[f"{stage}_{kind}"] for stage in ("search", "loss")])
            for kind in ("passes", "curve")
        )
        if len(passes) and self.passes > passes[-1]:
            passes = passes * self.passes / passes[-1]
        return passes, errors


def run_trials(
    models: dict[str, Any], draws: list[Draw], n_jobs: int | None, progress: bool = False
) -> dict[str, list[FitRecord]]:
    """Each model's trials, in the order of the draws."""
    # Models take turns, so that a slow spell of the machine falls on all of them alike.
    tasks = (delayed(run_trial)(model, draw) for draw in draws for model in models.values())
    results = Parallel(n_jobs, return_as="generator")(tasks)
    if progress:
        total = len(models) * len(draws)
        results = track(results, "Comparing", total, console=Console(stderr=True))
    done = list(results)
    trials = {label: done[index :: len(models)] for index, label in enumerate(models)}
    if all(trial.failure for trial in done):
        causes = "; ".join(f"{label}: {runs[0].failure}" for label, runs in trials.items())
        raise ValueError(f"No model could be fitted. {causes}")
    return trials


def run_trial(model: Any, draw: Draw) -> FitRecord:
    """Fit a seeded copy of the model. One that fails is recorded, since dropping it flatters it."""
    rows, (train, test) = draw.rows, draw.split
    model = seeded(model, draw.seed)
    x, y = rows.x.iloc[train], rows.y[train]
    options = {} if rows.batch is None else _group_options(model, rows.batch[train])
    start = _clocks()
    try:
        model.fit(x, y, **options)
        spent, failure = _clocks() - start, ""
        predictions = np.asarray(model.predict(rows.x.iloc[test]), dtype=float).reshape(len(test))
        if not np.isfinite(predictions).all():
            raise ValueError("It predicted NaN or infinity.")
    except (ValueError, ArithmeticError) as error:
        spent, failure = _clocks() - start, str(error) or type(error).__name__
        predictions = np.full(len(test), np.nan)
    while isinstance(model, Pipeline):
        model = model[-1]
    curves = _training_curves(None if failure else model)
    iterations, passes = (_count(getattr(model, name, None)) for name in ("n_iter_", "n_passes_"))
    return FitRecord(predictions, spent[0], spent[1], failure, curves, iterations, passes)


def _clocks() -> Floats:
    return np.array([perf_counter(), process_time()])


def _training_curves(model: Any) -> dict[str, Floats]:
    # Only curves of the training MSE: scikit-learn's loss_curve_ is another quantity, and so is
    # the search_curve_ of a model that searches its settings instead of its weights.
    sources = {
        "search": model if hasattr(model, "search") else None,
        "loss": model if hasattr(model, "loss_passes_") else None,
    }
    return {
        f"{stage}_{kind}": np.asarray(getattr(source, f"{stage}_{kind}_", ()), dtype=float)
        for stage, source in sources.items()
        for kind in ("curve", "passes")
    }


def seeded(model: Any, seed: int) -> Any:
    """An unfitted copy in which every `random_state`, however deeply nested, is `seed`."""
    copy = clone(model)
    names = [name for name in copy.get_params() if name.split("__")[-1] == "random_state"]
    return copy.set_params(**dict.fromkeys(names, seed))


def _group_options(model: Any, groups: Integers) -> dict[str, Integers]:
    """The keywords of `fit` that bring the batches to whatever in the model can use them."""
    if get_config()["enable_metadata_routing"] and hasattr(model, "get_metadata_routing"):
        wanted = model.get_metadata_routing().consumes("fit", ["groups"])
    elif isinstance(model, Pipeline):
        return {
            f"{name}__{key}": groups
            for name, step in model.steps
            if hasattr(step, "fit")
            for key in _group_options(step, groups)
        }
    else:
        splitter = getattr(model, "cv", None) if hasattr(model, "refit") else None
        routing = getattr(splitter, "get_metadata_routing", None)
        wanted = routing and routing().consumes("split", ["groups"])
    return {"groups": groups} if wanted or has_fit_parameter(model, "groups") else {}


def _count(value: Any) -> float:
    return float(value) if isinstance(value, int | float | np.number) else np.nan


def can_fit(model: Any, rows: ComparedRows) -> bool:
    """Whether the model takes these rows. Only a trial can tell: a pipeline's tags do not."""
    everyone = np.arange(len(rows.y))
    return not run_trial(model, Draw(0, rows, (everyone, everyone))).failure
