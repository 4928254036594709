"""`suggest`: from a table of runs to a table of the next ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pybiooptim._blas import quiet_blas
from pybiooptim._columns import find_column
from pybiooptim._parameters import check_choice, check_integer, make_rng, refuse
from pybiooptim._series import as_frame, parse_numbers
from pybiooptim._types import Floats, Seed
from pybiooptim.decisions.batch import BatchPlanner
from pybiooptim.decisions.factors import Factor, as_column, read_column, read_factor

MOST_RUNS = 2000
MOST_NEW_RUNS = 384
MOST_FACTORS = 50


def suggest(
    runs: Any,
    target: Any,
    bounds: Mapping[Any, Any],
    n: int = 5,
    *,
    maximize: bool = True,
    rng: Seed = None,
) -> pd.DataFrame:
    """The next experiments, by batch Bayesian optimisation.

    Some runs refine the best conditions so far, and others try where little is known. Until there
    are three results, not all equal, the runs just fill the space.

    Parameters
    ----------
    runs : DataFrame or None
        A pandas or Polars frame with one row for each run so far, also those outside `bounds`, or
        None before the first run. A row with an empty target is under way, and the new runs keep
        clear of it. Columns that are not named are ignored.
    target : str
        The column of results. It may be noisy; the noise is estimated.
    bounds : dict
        What each factor may be: ``(26, 38)`` for any number between, ``range(1, 6)`` for whole
        numbers, a list or set of levels such as ``["glucose", "starch"]`` or ``{50, 100}``, or one
        value to hold it at. A list of just two numbers is read as ``(low, high)``.
    n : int, default 5
        How many runs to plan.
    maximize : bool, default True
        Whether a high target is good.
    rng : int, numpy.random.Generator or None, default None
        The seed of the random numbers. The same seed gives the same result.

    Returns
    -------
    pandas.DataFrame
        `n` rows, and a column for each factor.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> bounds = {"heat": (26, 38), "feeds": range(1, 5), "sugar": ["glucose", "starch"]}
    >>> runs = pbo.suggest(None, "titre", bounds, n=10, rng=0)
    >>> runs["titre"] = [3.1, 4.0, 2.2, 5.9, 4.4, 1.8, 5.1, 3.3, 2.7, 4.6]
    >>> pbo.suggest(runs, "titre", bounds, n=5, rng=0).shape
    (5, 3)
    """
    check_integer("n", n, 1)
    if n > MOST_NEW_RUNS:
        refuse("n", n, f"at most {MOST_NEW_RUNS}")
    check_choice("maximize", maximize, (True, False))
    if not isinstance(bounds, Mapping) or not 0 < len(bounds) <= MOST_FACTORS:
        refuse("bounds", bounds, f"a dict of 1 to {MOST_FACTORS} factors, as {{'ph': (5.5, 7.5)}}")
    factors = [read_factor(name, given) for name, given in bounds.items()]
    names, rows, results = _read_runs(runs, target, list(bounds), factors)
    planner = BatchPlanner(factors, rows, results if maximize else -results, make_rng(rng, "rng"))
    with quiet_blas():
        chosen = planner.choose(n)
    columns = map(as_column, factors, chosen.T, strict=True)
    return pd.DataFrame(dict(zip(names, columns, strict=True)))


def _read_runs(
    runs: Any, target: Any, names: list[Any], factors: list[Factor]
) -> tuple[list[Any], Floats, Floats]:
    """The factors' names as the table spells them, their numbers, and the results."""
    runs = pd.DataFrame() if runs is None else as_frame(runs)
    if not len(runs):
        runs = pd.DataFrame(columns=list(dict.fromkeys([*names, target])))
    *names, target = (find_column(runs.columns, name) for name in [*names, target])
    if len({*names, target}) <= len(names):
        raise ValueError(
            f"The target {target!r} and the factors {names} must be different columns."
        )
    if len(runs) > MOST_RUNS:
        raise ValueError(
            f"There are {len(runs):,} runs, and the limit is {MOST_RUNS:,}. Pass the best and the "
            "newest, or fit a model and use find_optimum."
        )
    columns = [read_column(factor, runs[name]) for name, factor in zip(names, factors, strict=True)]
    cells = np.column_stack([*columns, parse_numbers(runs[target])])
    blank = np.isnan(cells).all(axis=1)
    unusable = ~np.isfinite(cells) & ~blank[:, None]
    unusable[:, -1] = np.isinf(cells[:, -1])
    if unusable.any():
        row, column = np.argwhere(unusable)[0]
        raise ValueError(
            f"Run {row + 1} of the table has an empty or infinite {[*names, target][column]!r}. "
            "Fill it in, or leave the run out."
        )
    return names, cells[~blank, :-1], cells[~blank, -1]
