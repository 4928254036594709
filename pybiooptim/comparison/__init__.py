"""Rank models on the same splits, over many seeds."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import pandas as pd

from pybiooptim._parameters import check_integer, refuse
from pybiooptim.comparison.result import Comparison
from pybiooptim.comparison.rows import usable_rows
from pybiooptim.comparison.splits import plan_splits
from pybiooptim.comparison.trials import Draw, named_models, run_trials

__all__ = ["Comparison", "compare"]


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
    progress: bool = False,
) -> Comparison:
    """Fit every model once for each seed, and score it on rows that it has not seen.

    Models run as given: no input history, lab correction or tuning is added. Only their
    `random_state` is replaced, by the seed. Each seed has one split, which all models share.

    Parameters
    ----------
    models : presets' names and scikit-learn regressors, as a list or as a dict by label.
    table : rows with an empty cell in a named column are left out, and counted in the notes.
    time : with it, models are tested only on rows later than those they were trained on.
    batch : with it, whole batches are held out. Models whose `fit` takes `groups` are given it.
    seeds : how many, or the seeds themselves.
    cv : the number of folds, a scikit-learn splitter, or pairs of training and test positions
        among the complete rows. The seeds take the splits in turn.
    n_jobs : joblib workers. Apart from the seconds, the results do not depend on it.
    progress : show a progress bar on standard error.
    """
    named, numbers = named_models(models), _seed_list(seeds)
    rows = usable_rows(table, target, inputs, time, batch)
    plan = plan_splits(rows, numbers, cv)
    draws = [Draw(seed, rows, split) for seed, split in plan.splits.items()]
    return Comparison(rows, plan, run_trials(named, draws, n_jobs, progress))


def _seed_list(seeds: Any) -> list[int]:
    if not isinstance(seeds, Iterable):
        check_integer("seeds", seeds, 1)
        return list(range(seeds))
    given = list(seeds)
    valid = all(isinstance(seed, Integral) and 0 <= int(seed) < 2**32 for seed in given)
    if not (given and valid and len(set(given)) == len(given)):
        refuse("seeds", seeds, "a count, or different whole numbers from 0 to 2**32 - 1")
    return list(map(int, given))
