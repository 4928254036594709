"""Rank models on the same splits, over many seeds."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any

import pandas as pd

from pybiooptim._parameters import check_integer, refuse
from pybiooptim._progress import working
from pybiooptim._series import parse_numbers
from pybiooptim.comparison.models import MODEL_NAMES, named_models
from pybiooptim.comparison.result import Comparison
from pybiooptim.comparison.rows import ComparedRows, usable_rows
from pybiooptim.comparison.splits import plan_splits
from pybiooptim.comparison.trials import Draw, can_fit, run_trials

__all__ = ["MODEL_NAMES", "Comparison", "compare"]


def compare(
    models: Sequence[Any] | Mapping[str, Any],
    table: pd.DataFrame,
    *,
    target: str,
    inputs: Sequence[str],
    time: str | None = None,
    batch: str | None = None,
    seeds: int | Iterable[int] = 30,
    cv: Any = 5,
    n_jobs: int | None = None,
    baseline: str | None = None,
    progress: bool = False,
) -> Comparison:
    """Fit every model on the same splits, and score it on rows that it has not seen.

    Models run as given: no input history, lab correction or tuning is added. Only their
    `random_state` is replaced, by the seed.

    Parameters
    ----------
    models : list, or dict by label
        scikit-learn regressors, and names: a preset's, "linear", or "quadratic" for the
        second-order response surface.
    table : DataFrame
        Rows without a target, time or batch are left out, and counted in the notes. So are rows
        with an empty input, unless every model can take them. Text inputs are passed on.
    target : str
    inputs : list of str
    time : str, default None
        With it, models are tested only on rows later than those they were trained on.
    batch : str, default None
        With it, whole batches are held out. Models whose `fit` takes `groups` are given it.
    seeds : int or list of int, default 30
        How many, or the seeds themselves. Each takes the next split. If they run out partway
        through the splits they start again, so that every split is used equally often.
    cv : int, splitter or list, default 5
        The number of folds, a scikit-learn splitter, or pairs of training and test positions
        among the rows that are not left out.
    n_jobs : int, default None
        joblib workers. Apart from the seconds, the results do not depend on it.
    baseline : str, default None
        Test each model against this one alone, not every pair: a label, or a name to add.
    progress : bool, default False
        Show a progress bar on standard error.

    Examples
    --------
    >>> result = compare(
    ...     ["ga-bp", "ls-svm"], runs, target="titre", inputs=["heat", "ph"], baseline="quadratic"
    ... )
    >>> result.summary["rmse"], result.tests["p_adjusted"]
    """
    named, numbers = named_models(models, baseline), _seed_list(seeds)
    rows = _rows_for(named.values(), partial(usable_rows, table, target, inputs, time, batch))
    plan = plan_splits(rows, numbers, cv)
    draws = [Draw(seed, rows, split) for seed, split in zip(plan.seeds, plan.splits, strict=True)]
    with working("Comparing", shown=not progress):
        return Comparison(rows, plan, run_trials(named, draws, n_jobs, progress), baseline)


def _rows_for(models: Collection[Any], usable: Callable[..., ComparedRows]) -> ComparedRows:
    """All models must be tested on the same rows, so gaps stay only if every one takes them."""
    rows = usable(keep_gaps=True)
    if rows.x.isna().any(axis=None) and not all(can_fit(model, rows) for model in models):
        rows = usable(keep_gaps=False)
    text = rows.x.select_dtypes(exclude="number")
    if len(text.columns) and not any(can_fit(model, rows) for model in models):
        for _, column in text.items():
            parse_numbers(column)  # names the cell, which the models' own errors do not
    return rows


def _seed_list(seeds: Any) -> list[int]:
    if not isinstance(seeds, Iterable):
        check_integer("seeds", seeds, 1)
        return list(range(seeds))
    given = list(seeds)
    valid = all(isinstance(seed, Integral) and 0 <= int(seed) < 2**32 for seed in given)
    if not (given and valid and len(set(given)) == len(given)):
        refuse("seeds", seeds, "a count, or different whole numbers from 0 to 2**32 - 1")
    return list(map(int, given))
