"""Rank models on the same splits, over many seeds."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any

from pybiooptim._parameters import check_integer, refuse
from pybiooptim._progress import working
from pybiooptim._series import as_frame, parse_numbers
from pybiooptim.comparison.models import MODEL_NAMES, named_models
from pybiooptim.comparison.result import Comparison
from pybiooptim.comparison.rows import ComparedRows, telling_dates, usable_rows
from pybiooptim.comparison.splits import plan_splits
from pybiooptim.comparison.trials import Draw, can_fit, run_trials

__all__ = ["MODEL_NAMES", "Comparison", "compare"]


def compare(
    models: Sequence[Any] | Mapping[str, Any],
    table: Any,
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
    """Find out which model predicts best, and whether its lead is more than chance.

    Every model is fitted on the same splits of the table, and scored on rows that it has not seen.
    Models run as given: no input history, lab correction or tuning is added. Only their
    `random_state` is replaced, by the seed.

    Parameters
    ----------
    models : list or dict
        The models, or a dict of them by label. Each is a scikit-learn regressor or a name: one of
        `PRESETS`, "linear", or "quadratic" for the second-order response surface.
    table : DataFrame
        A pandas or Polars frame, or an Arrow table. Rows without a target, time or batch are left
        out, and counted in the result's notes. So are rows with an empty input, unless every model
        can take them. Text inputs are passed on to the models as they are.
    target : str
        The column to predict.
    inputs : list of str
        The columns to predict it from.
    time : str, default None
        The time column. With it, models are tested only on rows later than their training rows.
        Without it, `batch` or a splitter, a column of dates is taken if the target's neighbours in
        time are alike, since shuffled rows would then flatter every model.
    batch : str, default None
        The column that names each row's batch. With it, whole batches are held out, and a model
        whose `fit` takes `groups` is given the batches.
    seeds : int or list of int, default 30
        How many random seeds to use, or the seeds themselves. Each takes the next split. If they
        run out partway through the splits they start again, so every split is used equally often.
    cv : int, splitter or list, default 5
        The number of cross-validation folds, a scikit-learn splitter, or pairs of training and
        test positions among the rows that are not left out.
    n_jobs : int, default None
        The number of joblib workers; -1 is one for each core. Only the timings depend on it.
    baseline : str, default None
        Test each model against this one alone, instead of every pair. It is the label of one of
        `models`, or the name of a model to add.
    progress : bool, default False
        Whether to show a progress bar on standard error.

    Returns
    -------
    Comparison
        The scores, the tests of their differences and every prediction. Print it for a summary.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> runs = pbo.datasets.simulate_compost()
    >>> result = pbo.compare(
    ...     ["linear", "quadratic"], runs.table, target=runs.target, inputs=runs.inputs, seeds=5
    ... )
    >>> list(result.summary.index)  # the least RMSE first
    ['quadratic', 'linear']
    """
    named, numbers = named_models(models, baseline), _seed_list(seeds)
    table = as_frame(table)
    if time is None and batch is None and isinstance(cv, Integral):
        time = telling_dates(table, target)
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
