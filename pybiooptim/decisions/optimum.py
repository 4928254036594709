"""`find_optimum`: the best conditions of a fitted model, where its data support it."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from pybiooptim._columns import find_column
from pybiooptim._options import option
from pybiooptim._parameters import check_choice, make_rng, refuse
from pybiooptim._types import Floats, Seed
from pybiooptim.decisions.factors import (
    Factor,
    Interval,
    Levels,
    decode,
    encode,
    labels_of,
    read_factor,
)
from pybiooptim.decisions.region import Region
from pybiooptim.decisions.response import Response, read_response
from pybiooptim.optimizers import GA, minimize

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_POPULATION = 100
_GRID = 61
# Beyond any prediction, and multiplied by how far outside the conditions are.
_OUTSIDE = 1e200


@dataclass(frozen=True)
class _Surface:
    response: Response
    region: Region
    factors: list[Factor]

    def at(self, x: Floats) -> tuple[Floats, Floats]:
        """The predictions, and how far each row is outside the data."""
        answers = self.response.answer(x)
        return answers["prediction"].to_numpy(), self.region.excess(x, answers)


@dataclass(frozen=True)
class Optimum:
    """The best conditions that `find_optimum` found, and what the model expects there.

    Attributes
    ----------
    x : dict
        The value of each input, by name.
    prediction : float
        The model's prediction at `x`.
    lower, upper : float
        An interval for one new measurement: a sensor's own, or 90 % for a regressor. That is wider
        than `return_std` gives, to allow for the search and for the model's errors near `x`. It is
        NaN for a model without `return_std`.
    extrapolates : bool
        Whether `x` lies outside the region that the model's data support.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> bounds = {"heat": (26, 38), "ph": (5.5, 7.5)}
    >>> runs = pbo.suggest(None, "titre", bounds, n=30, rng=0)
    >>> titre = 10 - (runs["heat"] - 33) ** 2 / 9 - 2 * (runs["ph"] - 6.2) ** 2  # simulated
    >>> best = pbo.find_optimum(pbo.LSSVMRegressor().fit(runs, titre), bounds, rng=0)
    >>> round(best.prediction), best.extrapolates
    (10, False)
    """

    x: dict[Any, float]
    prediction: float
    lower: float
    upper: float
    extrapolates: bool
    _surface: _Surface = field(repr=False, compare=False)

    def plot(
        self,
        x: Any = None,
        y: Any = None,
        *,
        name: str | None = None,
        figure: "Figure | None" = None,
    ) -> "Figure":
        """Draw the prediction's contours over two inputs, with the others at their best values.

        Conditions that the data do not support are hatched.

        Parameters
        ----------
        x, y : str or None, default None
            The inputs on the two axes. None takes those that move the prediction most.
        name : str or None, default None
            What is predicted, for the colour bar. A sensor knows its own.
        figure : matplotlib.figure.Figure or None, default None
            Where to draw. Pass ``pyplot.figure()`` to show it in a window.

        Returns
        -------
        matplotlib.figure.Figure
            The figure that was drawn on.

        Examples
        --------
        >>> import pybiooptim as pbo
        >>> bounds = {"heat": (26, 38), "ph": (5.5, 7.5)}
        >>> runs = pbo.suggest(None, "titre", bounds, n=30, rng=0)
        >>> titre = 10 - (runs["heat"] - 33) ** 2 / 9 - 2 * (runs["ph"] - 6.2) ** 2  # simulated
        >>> best = pbo.find_optimum(pbo.LSSVMRegressor().fit(runs, titre), bounds, rng=0)
        >>> best.plot("heat", "ph", name="titre").savefig("contour.png")
        """
        from matplotlib.figure import Figure

        from pybiooptim.plots import plot_contour

        response, names = self._surface.response, list(self.x)
        pair = self._pair(x, y)
        sides = [self._side(place) for place in pair]
        mesh = np.stack(np.meshgrid(*sides), axis=-1)
        predictions, excess = self._surface.at(self._moved(pair, mesh.reshape(-1, 2)))
        figure = figure or Figure((5.6, 4.4), layout="constrained")
        plot_contour(
            sides[0],
            sides[1],
            predictions.reshape(mesh.shape[:2]),
            unsupported=excess.reshape(mesh.shape[:2]) > 0,
            runs=self._surface.region.rows[:, pair],
            best=[self.x[names[place]] for place in pair],
            xlabel=str(names[pair[0]]),
            ylabel=str(names[pair[1]]),
            name=name or str(response.target),
            ax=figure.subplots(),
        )
        return figure

    def _pair(self, x: Any, y: Any) -> list[int]:
        names = list(self.x)
        free = [place for place in range(len(names)) if len(self._side(place)) > 1]
        given = [None if name is None else names.index(find_column(names, name)) for name in (x, y)]
        rest = sorted(set(free).difference(given), key=self._effect)
        pair = [rest.pop() if place is None and rest else place for place in given]
        if len(set(pair).intersection(free)) < 2:
            raise ValueError(
                "A contour plot needs two different inputs that were free to move, and those are "
                f"{[names[place] for place in free]}. analysis.sensitivity draws one."
            )
        return [place for place in pair if place is not None]

    def _effect(self, place: int) -> float:
        predictions, _ = self._surface.at(self._moved([place], self._side(place)[:, None]))
        return float(np.fmax.reduce(predictions) - np.fmin.reduce(predictions))

    def _side(self, place: int) -> Floats:
        return np.unique(self._surface.factors[place].at(np.linspace(0, 1, _GRID))).astype(float)

    def _moved(self, places: list[int], values: Floats) -> Floats:
        rows = np.tile(list(self.x.values()), (len(values), 1))
        rows[:, places] = values
        return rows


def find_optimum(
    model: Any,
    bounds: Any = None,
    *,
    maximize: bool = True,
    extrapolate: bool = False,
    X: Any = None,
    rng: Seed = None,
) -> Optimum:
    """The conditions at which a fitted model predicts the best result.

    A search finds a model's errors as readily as the process's optimum, so it keeps to conditions
    like those that the model learned from. Confirm the answer with a run.

    Parameters
    ----------
    model : regressor or SoftSensor
        It must be fitted, and have one output. A sensor answers for inputs that have long stood
        still.
    bounds : dict, list or None, default None
        What an input may be: ``(26, 38)`` for any number between, ``range(1, 6)`` for whole
        numbers, a set of levels, or one value to hold it at. A list has an entry for each input, in
        order. So has a dict for a model that was fitted without names, unless it uses x0, x1 and so
        on. An input that is left out ranges over its data, or over its two values if it has two.
    maximize : bool, default True
        Whether a high target is good.
    extrapolate : bool, default False
        Whether to search all of `bounds`, also where the data do not support the model.
    X : array, DataFrame or None, default None
        The training inputs. Needed only for another library's regressor, or a pipeline.
    rng : int, numpy.random.Generator or None, default None
        The seed of the random numbers. The same seed gives the same result.

    Returns
    -------
    Optimum
        The conditions, the prediction there with its interval, and a method that plots them.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> bounds = {"heat": (26, 38), "ph": (5.5, 7.5)}
    >>> runs = pbo.suggest(None, "titre", bounds, n=30, rng=0)
    >>> titre = 10 - (runs["heat"] - 33) ** 2 / 9 - 2 * (runs["ph"] - 6.2) ** 2  # simulated
    >>> best = pbo.find_optimum(pbo.LSSVMRegressor().fit(runs, titre), bounds, rng=0)
    >>> round(best.x["heat"]), round(best.x["ph"], 1)
    (33, 6.2)
    """
    check_choice("maximize", maximize, (True, False))
    check_choice("extrapolate", extrapolate, (True, False))
    generator = make_rng(rng, "rng")
    response = read_response(model, X, list(bounds) if isinstance(bounds, Mapping) else [])
    factors = _read_bounds(bounds, response, extrapolate)
    surface = _Surface(response, Region(response), factors)
    x = _search(surface, -1 if maximize else 1, extrapolate, generator)
    answers = response.answer(x)
    outside = bool(surface.region.excess(x, answers)[0])
    if outside and not extrapolate:
        raise ValueError(
            "The model's data support no conditions within these bounds. Widen them, or pass "
            f"{option('extrapolate', True)} and take the answer as a guess."
        )
    prediction, lower, upper = map(
        float, response.final_answer(x).iloc[0][["prediction", "lower", "upper"]]
    )
    if not np.isfinite(prediction):
        raise ValueError("The model gives no prediction within these bounds.")
    if answers.iloc[0].get("status") == "degraded":
        warnings.warn(f"The sensor is degraded: {answers['reason'].iloc[0]}.", stacklevel=2)
    conditions = dict(zip(response.inputs, x[0].tolist(), strict=True))
    return Optimum(conditions, prediction, lower, upper, outside, surface)


def _search(surface: _Surface, sign: int, extrapolate: bool, rng: np.random.Generator) -> Floats:
    """The best conditions, as one row."""
    factors = surface.factors

    def cost(shares: Floats) -> Floats:
        predictions, excess = surface.at(decode(factors, shares))
        return np.where(extrapolate | (excess == 0), sign * predictions, _OUTSIDE * excess)

    # Among many inputs hardly any random point is near the data, so the rows are tried too.
    starts = np.vstack([encode(factors, surface.region.rows), rng.random((2000, len(factors)))])
    starts = np.unique(encode(factors, decode(factors, starts)), axis=0)
    best = minimize(
        cost,
        [(0, 1)] * len(factors),
        GA(population_size=_POPULATION),
        max_evals=_POPULATION * min(20 + 12 * len(factors), 200),
        batched=True,
        n_jobs=1,
        x0=starts[np.argsort(cost(starts))[:_POPULATION]],
        rng=rng,
    )
    return decode(factors, best.x[None])


def _read_bounds(bounds: Any, response: Response, extrapolate: bool) -> list[Factor]:
    given, factors = _by_name(bounds, response.inputs), []
    for name, column in zip(response.inputs, response.rows.T, strict=True):
        seen = np.unique(column)
        usual = Levels(seen) if len(seen) <= 2 else Interval(seen[0], seen[-1])
        factor = read_factor(name, given[name]) if name in given else usual
        if labels_of(factor):
            raise ValueError(f"The model takes numbers for {name!r}, not {given[name]!r}.")
        factors.append(factor if extrapolate else _within(name, factor, seen[0], seen[-1]))
    return factors


def _by_name(bounds: Any, inputs: list[Any]) -> dict[Any, Any]:
    if bounds is None:
        return {}
    if isinstance(bounds, Mapping):
        named = {find_column(inputs, name): given for name, given in bounds.items()}
        if len(named) < len(bounds):
            raise ValueError(f"bounds names an input twice: {list(bounds)}.")
        return named
    entries = list(bounds) if isinstance(bounds, Iterable) else []
    if len(entries) != len(inputs) or not any(isinstance(entry, Iterable) for entry in entries):
        refuse("bounds", bounds, f"a dict by name, or a list with an entry for each of {inputs}")
    return dict(zip(inputs, entries, strict=True))


def _within(name: Any, factor: Factor, low: float, high: float) -> Factor:
    """The part of a factor that lies within the data's range."""
    if isinstance(factor, Interval):
        first, last = max(factor.low, low), min(factor.high, high)
        if first <= last:
            return read_factor(name, (first, last))
    elif (inside := (low <= factor.numbers) & (factor.numbers <= high)).any():
        return Levels(factor.numbers[inside])
    raise ValueError(
        f"The bounds of {name!r} lie outside the model's data, which run from {low:g} to {high:g}. "
        f"Pass {option('extrapolate', True)} to take the model's guess."
    )
