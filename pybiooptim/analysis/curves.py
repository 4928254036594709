"""Paper B's sensitivity curves."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array

from pybiooptim._parameters import check_integer, check_number, refuse
from pybiooptim._series import as_frame
from pybiooptim._types import Floats
from pybiooptim.analysis._rows import standardize

_MOST_ROWS = 2000  # enough to measure the range of the predictions


@dataclass(frozen=True, eq=False)
class Curve:
    """The predictions as one input moves over its range, while the others are held still.

    Attributes
    ----------
    name : str
        The input's column name, or "x0", "x1" and so on for an array.
    values : ndarray of shape (n_points,)
        The input's values, from its least to its greatest.
    predictions : ndarray of shape (n_points,)
        The prediction at each of them.
    flat : bool
        Whether the input barely moves the prediction.
    jumping : bool
        Whether the prediction jumps, or is not finite, somewhere along the curve.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> plant = pbo.datasets.simulate_ditch()
    >>> X = plant.table[["in_cod", "mlss"]]
    >>> result = pbo.analysis.sensitivity(lambda rows: 0.1 * rows["in_cod"], X)
    >>> result.curves[0]
    Curve(name='in_cod', flat=False, jumping=False)
    """

    name: str
    values: Floats = field(repr=False)
    predictions: Floats = field(repr=False)
    flat: bool
    jumping: bool


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """The result of `sensitivity`. `plots.plot_sensitivity` draws it.

    Attributes
    ----------
    curves : list of Curve
        One curve for each input, in the order of the columns.
    row : ndarray of shape (inputs,)
        The values at which the inputs were held while another one moved.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> plant = pbo.datasets.simulate_ditch()
    >>> X = plant.table[["in_cod", "mlss"]]
    >>> result = pbo.analysis.sensitivity(lambda rows: 0.1 * rows["in_cod"], X)
    >>> result.flat, result.jumping
    (['mlss'], [])
    """

    curves: list[Curve]
    row: Floats

    @property
    def flat(self) -> list[str]:
        """The inputs that barely move the prediction."""
        return [curve.name for curve in self.curves if curve.flat]

    @property
    def jumping(self) -> list[str]:
        """The inputs along which the prediction jumps or breaks off."""
        return [curve.name for curve in self.curves if curve.jumping]


def sensitivity(
    model: Any,
    X: Any,
    row: int | None = None,
    *,
    n_points: int = 101,
    flat: float = 0.02,
    jump: float = 0.2,
) -> Sensitivity:
    """Show how a model's prediction responds to each input, with the others held at one row.

    The curves show what the model does, not what the plant would do: inputs that move together in
    `X` are moved apart here.

    Parameters
    ----------
    model : estimator or callable
        A fitted regressor, or a function that gives one prediction for each row. It is given a
        pandas DataFrame if `X` has named columns, and otherwise an array.
    X : DataFrame or array-like of shape (rows, inputs)
        The rows that set each input's range, usually those that the model was fitted on.
    row : int, default None
        The position in `X` of the row to hold the inputs at. None is the row nearest the median.
    n_points : int, default 101
        The number of points along each curve.
    flat : float, default 0.02
        A curve is flat if it spans no more than this share of the predictions' range over `X`.
    jump : float, default 0.2
        A curve jumps if it is not finite, or if one step is more than this share of that range or
        of its own, whichever is larger.

    Returns
    -------
    Sensitivity
        The curves, and the names of the inputs whose curves are flat or jump.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> plant = pbo.datasets.simulate_ditch()
    >>> X = plant.table[["in_cod", "mlss"]]
    >>> result = pbo.analysis.sensitivity(lambda rows: 0.1 * rows["in_cod"], X)
    >>> result.flat
    ['mlss']
    """
    check_number("flat", flat, 0, 1)
    check_number("jump", jump, 0, 1, "(]")
    # With fewer points, a straight line's steps would count as jumps.
    check_integer("n_points", n_points, int(1 / jump) + 2)
    X = as_frame(X) if hasattr(X, "columns") else X
    x = check_array(X, dtype=np.float64, input_name="X")
    columns = getattr(X, "columns", None)
    start = x[_position(x, row)].copy()
    grids = np.linspace(x.min(axis=0), x.max(axis=0), n_points).T
    whole = _span(_predict(model, x[:: -(-len(x) // _MOST_ROWS)], columns))
    curves = []
    for index, values in enumerate(grids):
        rows = np.tile(start, (n_points, 1))
        rows[:, index] = values
        predictions = _predict(model, rows, columns)
        broken, span = not np.isfinite(predictions).all(), _span(predictions)
        is_flat = not broken and span <= flat * whole
        jumps = broken or bool(np.abs(np.diff(predictions)).max() > jump * max(whole, span))
        name = f"x{index}" if columns is None else str(columns[index])
        curves.append(Curve(name, values, predictions, is_flat, jumps))
    return Sensitivity(curves, start)


def _position(x: Floats, row: int | None) -> int:
    if row is None:
        scaled = standardize(x)
        return int(np.argmin(np.sum((scaled - np.median(scaled, axis=0)) ** 2, axis=1)))
    check_integer("row", row, -len(x))
    if row >= len(x):
        refuse("row", row, f"a position among X's {len(x)} rows")
    return row


def _predict(model: Any, x: Floats, columns: Any) -> Floats:
    predict = getattr(model, "predict", model)
    if not callable(predict):
        refuse("model", model, "a fitted estimator or a function")
    rows = x if columns is None else pd.DataFrame(x, columns=columns)
    shape = np.shape(predictions := predict(rows))
    if shape not in ((len(x),), (len(x), 1)):
        raise ValueError(
            f"The model gave shape {shape} for {len(x)} rows. Pass a function that gives one "
            "number for each row."
        )
    return np.array(predictions, dtype=float).reshape(-1)


def _span(values: Floats) -> float:
    finite = values[np.isfinite(values)]
    return float(np.ptp(finite)) if finite.size else 0.0
