"""Chooses lags and averages from the data."""

from dataclasses import replace

import numpy as np
import scipy

from pybiooptim._parameters import check_memory
from pybiooptim._types import Floats, Integers
from pybiooptim.regressors.covariance import Covariance
from pybiooptim.sensor.data.records import Examples, Readings, typical_gap
from pybiooptim.sensor.features.feature_map import FeatureMap, Lag
from pybiooptim.sensor.features.scaling import fences, input_scale
from pybiooptim.sensor.models.gaussian_process import BIAS_VARIANCE
from pybiooptim.sensor.models.tuning import Recipe, drift_terms, tune_process

_PILOT = Recipe("pilot", kind="linear", bend="tails", drifts=(10,), trials=12)
_MOST_CHOSEN = 12
_MOST_TUNED = 250
_ROUGH_LIVES = (0.0, 4.0)
_LONGEST_EXACT_LAG = 48


def choose_lags(
    feature_map: FeatureMap, rows: Readings, places: Integers, labs: Examples, most: int | None
) -> list[Lag]:
    """The lags that explain most of `labs`, which lie at `places` in `rows`; best first.

    Two slow signals correlate by chance, so drift is first whitened away. An input as it stands
    is the lag (input, 0, 0). With `most`, only that many inputs are searched: those that do best
    as they stand or as plain averages.
    """
    inputs = len(feature_map.low)
    labs = replace(labs, y=np.clip(labs.y, *fences(labs.y, 0.5)))
    # The pilot only has to tell drift from noise, for which the newest lab values and some of
    # very many inputs will do.
    some = np.arange(0, inputs, 1 if most is None else -(-inputs // 64))
    pilot, _ = tune_process(
        _PILOT, labs, some, feature_map.step, np.arange(len(labs))[-_MOST_TUNED:]
    )
    points = pilot.design.apply(labs)
    nuisance = Covariance(drift_terms(pilot)).matrix(points, points) + BIAS_VARIANCE
    factor = scipy.linalg.cholesky(nuisance + pilot.noise * np.eye(len(labs)), lower=True)
    y = scipy.linalg.solve_triangular(factor, pilot.target.apply(labs.y), lower=True)

    def whitened(lags: list[Lag]) -> Floats:
        cells = 4 * len(lags) * len(labs)
        check_memory(f"Choosing lags for {inputs:,} inputs", cells, "Use fewer.")
        candidates = replace(feature_map, lags=lags).features(rows, places)[:, inputs:]
        candidates = input_scale(candidates, 0.0, "tails").apply(candidates)
        return scipy.linalg.solve_triangular(factor, candidates, lower=True)

    searched = list(range(inputs))
    if most is not None:
        rough = whitened([(source, 0.0, life) for source in searched for life in _ROUGH_LIVES])
        merit = np.abs(y @ rough) / (np.linalg.norm(rough, axis=0) + 1e-12)
        searched = np.argsort(-merit.reshape(inputs, -1).max(axis=1))[:most].tolist()
    shapes = _shapes(rows, labs, feature_map.step)
    lags = [(source, lag, life) for source in searched for lag, life in shapes]
    # There are many more lags than averages to find by luck, so a lag must show more.
    hurdles = np.array([12.0 if lag else 7.0 if life else 4.0 for _, lag, life in lags])
    return [lags[k] for k in forward_selection(whitened(lags), y, hurdles)]


def _shapes(rows: Readings, labs: Examples, step: float) -> list[tuple[float, float]]:
    """Every short lag, and longer ones more and more smoothed, up to a few lab intervals."""
    longest_batch = np.bincount(rows.batch - rows.batch[0]).max()
    longest = min(np.fmax(64, 2 * typical_gap(labs) / step), longest_batch / 4, 2048)
    shapes = [(float(lag), 0.0) for lag in range(int(min(_LONGEST_EXACT_LAG, longest)) + 1)]
    for life in (2.0**power for power in range(9) if 2**power <= longest / 2):
        shapes += [(k * life, life) for k in (0, 1, 2, 3, 4, 6, 8, 12, 16) if k * life <= longest]
    return shapes


def forward_selection(candidates: Floats, y: Floats, hurdles: Floats) -> list[int]:
    """Add the column whose squared t-value most exceeds its hurdle, while any does."""
    chosen: list[int] = []
    # What the chosen columns leave of each other one is tracked without forming it.
    sizes, basis = np.einsum("ij,ij->j", candidates, candidates), np.zeros((len(y), 0))
    ridge = 1e-3 * sizes + 1e-12
    while len(chosen) < min(_MOST_CHOSEN, len(y) // 5) and y.any():
        merit = len(y) * (y @ candidates) ** 2 / ((sizes + ridge) * (y @ y)) - hurdles
        best = int(merit.argmax())
        if merit[best] <= 0:
            break
        chosen.append(best)
        basis = np.linalg.qr(np.column_stack([basis, candidates[:, best]]))[0]
        y = y - basis @ (y @ basis)
        sizes = sizes - (basis[:, -1] @ candidates) ** 2
    return chosen
