"""Fitting each model on each seed's split."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from inspect import signature
from time import perf_counter
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from rich.console import Console
from rich.progress import track
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from pybiooptim._parameters import refuse
from pybiooptim._types import Floats, Integers
from pybiooptim.analysis.splitters import Split
from pybiooptim.comparison.rows import Rows
from pybiooptim.regressors.presets import preset


@dataclass(frozen=True, eq=False)
class Draw:
    """What one seed gives every model."""

    seed: int
    rows: Rows
    split: Split


@dataclass(frozen=True, eq=False)
class Trial:
    """One model on one seed. The curves are empty for a model that does not publish them."""

    predictions: Floats  # of the test rows; NaN after a failure
    seconds: float
    failure: str
    curves: dict[str, Floats]  # search_curve, search_passes, loss_curve, loss_passes
    iterations: float
    passes: float

    @property
    def progress(self) -> tuple[Floats, Floats]:
        """Passes over the data and the training error, through the search and then the training."""
        passes, errors = (
            np.concatenate([self.curves[f"{stage}_{kind}"] for stage in ("search", "loss")])
            for kind in ("passes", "curve")
        )
        return passes, errors


def named_models(models: Any) -> dict[str, Any]:
    """Estimators by label, from presets' names and estimators."""
    if isinstance(models, str) or hasattr(models, "fit"):
        models = [models]
    if not isinstance(models, Iterable):
        refuse("models", models, "a list or dict of presets' names and regressors")
    if isinstance(models, Mapping):
        pairs = [(str(label), model) for label, model in models.items()]
    else:
        pairs = [(m if isinstance(m, str) else type(m).__name__, m) for m in models]
    if not pairs:
        raise ValueError("models is empty: name at least one preset or regressor.")
    totals, seen, named = Counter(label for label, _ in pairs), Counter[str](), {}
    for label, model in pairs:
        seen[label] += 1
        named[f"{label} #{seen[label]}" if totals[label] > 1 else label] = _estimator(model)
    return named


def _estimator(model: Any) -> Any:
    if isinstance(model, str):
        return preset(model)
    methods = ("fit", "predict", "get_params")
    is_estimator = not isinstance(model, type) and all(hasattr(model, m) for m in methods)
    # A SoftSensor has those methods too, but its fit takes a table alone.
    if not is_estimator or list(signature(model.fit).parameters) == ["table"]:
        refuse("model", model, "a preset's name or an instance of a scikit-learn regressor")
    return model


def run_trials(
    models: dict[str, Any], draws: list[Draw], n_jobs: int | None, progress: bool = False
) -> dict[str, list[Trial]]:
    """Each model's trials, in the order of the seeds."""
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


def run_trial(model: Any, draw: Draw) -> Trial:
    """Fit a seeded copy of the model. One that fails is recorded, since dropping it flatters it."""
    rows, (train, test) = draw.rows, draw.split
    model = seeded(model, draw.seed)
    x, y = rows.x.iloc[train], rows.y[train]
    options = {} if rows.batch is None else _group_options(model, rows.batch[train])
    start = perf_counter()
    try:
        model.fit(x, y, **options)
        seconds, failure = perf_counter() - start, ""
        predictions = np.asarray(model.predict(rows.x.iloc[test]), dtype=float).reshape(len(test))
        if not np.isfinite(predictions).all():
            raise ValueError("It predicted NaN or infinity.")
    except (ValueError, ArithmeticError) as error:
        seconds, failure = perf_counter() - start, str(error) or type(error).__name__
        predictions = np.full(len(test), np.nan)
    while isinstance(model, Pipeline):
        model = model[-1]
    curves = _training_curves(None if failure else model)
    iterations, passes = (_count(getattr(model, name, None)) for name in ("n_iter_", "n_passes_"))
    return Trial(predictions, seconds, failure, curves, iterations, passes)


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
