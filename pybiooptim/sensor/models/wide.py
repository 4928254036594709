"""The model of spectra and other wide tables: a ridge regression, and an LS-SVM on components."""

from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np

from pybiooptim._types import Floats, Integers
from pybiooptim.sensor.data.clock import Clock
from pybiooptim.sensor.data.records import Examples, Readings
from pybiooptim.sensor.features.components import Components, fit_components, is_wide
from pybiooptim.sensor.features.scaling import (
    InputScale,
    Projection,
    fences,
    input_scale,
    target_scale,
)
from pybiooptim.sensor.models.ensemble import Member, Scaled
from pybiooptim.sensor.models.gaussian_process import GaussianProcess
from pybiooptim.sensor.models.lags import forward_selection
from pybiooptim.sensor.models.planes import fit_ridge
from pybiooptim.sensor.models.training import BatchTrainer, Makers, Trainer
from pybiooptim.sensor.models.tuning import Recipe

_SMOOTH = Recipe("LS-SVM on components", extrapolation=1)
_FOR_KERNELS, _FOR_RIDGE = 32, 100  # components
_RIDGE_FOLDS = 8


class WideTrainer(Trainer):
    """Every kernel sees the leading components, any single inputs that add to them, and lags."""

    @cached_property
    def _components(self) -> Components:
        return fit_components(self.labs.features[:, self.inputs], _FOR_RIDGE)

    @cached_property
    def _projection(self) -> Projection:
        """Of all the features."""
        features, found, inputs = self.labs.features, self._components, len(self.inputs)
        before, lags = found.scale, features.shape[1] - inputs
        if lags:
            before = input_scale(features, 1.0)
            before = replace(before, gain=np.r_[found.scale.gain, before.gain[inputs:]])
        z, axes = before.apply(features), np.pad(found.axes[:, :_FOR_KERNELS], ((0, lags), (0, 0)))
        singles = np.r_[self._telling(z, z @ axes), inputs : inputs + lags]
        loadings = np.hstack([axes, np.arange(len(axes))[:, None] == singles])
        return Projection(before, loadings, input_scale(z @ loadings, 1.0))

    def _telling(self, z: Floats, scores: Floats) -> list[int]:
        """Inputs that explain more of what the `scores` leave than one of so many would by luck."""
        y = np.clip(self.labs.y, *fences(self.labs.y, 0.5))
        both = np.column_stack([y - y.mean(), z[:, self.inputs]])
        basis = np.linalg.qr(scores)[0]
        left, freedom = both - basis @ (basis.T @ both), len(y) - scores.shape[1] - 1
        if freedom < _FOR_KERNELS:
            return []
        hurdle = (2 * np.log(len(self.inputs)) + 4) * len(y) / freedom
        return forward_selection(left[:, 1:], left[:, 0], np.full(len(self.inputs), hurdle))

    def _seen(self, columns: Integers) -> tuple[Examples, Integers]:
        projection = self._projection
        scores = projection.before.apply(self.labs.features) @ projection.loadings
        return replace(self.labs, features=scores), np.arange(scores.shape[1])

    def _tuned(self, recipe: Recipe, columns: Integers) -> GaussianProcess:
        process = super()._tuned(recipe, columns)
        scale = replace(self._projection, after=cast(InputScale, process.design.scale))
        every = np.arange(len(scale.loadings))
        return replace(process, design=replace(process.design, columns=every, scale=scale))

    @cached_property
    def _lead(self) -> GaussianProcess:
        return self._tuned(_SMOOTH, self.columns)

    def _makers(self) -> Makers:
        return {"ridge": self._ridge, _SMOOTH.name: lambda: self._frozen(self._lead)}

    def _ridge(self) -> Member:
        found, labs, target = self._components, self.labs, target_scale(self.labs.y)
        # Replicates and neighbours in time stay together, or too small a penalty would do best.
        folds = np.arange(len(labs)) * _RIDGE_FOLDS // len(labs)
        if len(np.unique(labs.batch)) > 2:
            folds = np.unique(labs.batch, return_inverse=True)[1] % _RIDGE_FOLDS
        scores = found.scale.apply(labs.features[:, self.inputs]) @ found.axes
        plane = fit_ridge(scores, found.axes, target.apply(labs.y), folds)
        return Scaled(self.inputs, found.scale, target, plane)


class WideBatchTrainer(WideTrainer, BatchTrainer):
    most_searched = 8

    @cached_property
    def _lead(self) -> GaussianProcess:
        return self._tuned(replace(_SMOOTH, name="LS-SVM with drift", drifts=(10,)), self.columns)

    def _makers(self) -> Makers:
        smooth = {_SMOOTH.name: lambda: self._frozen(self._tuned(_SMOOTH, self.columns))}
        return super()._makers() | smooth

    def _progress(self) -> None:
        """A total of each channel would double the inputs, to no purpose."""


class WideStreamTrainer(WideBatchTrainer):
    @staticmethod
    def _start(rows: Readings, clock: Clock) -> float:
        return -np.inf


def choose_trainer(usual: type[Trainer], rows: Readings) -> type[Trainer]:
    """For all the `rows` of a fit, so that each of its folds has the same members."""
    if not is_wide(rows.x):
        return usual
    return {Trainer: WideTrainer, BatchTrainer: WideBatchTrainer}.get(usual, WideStreamTrainer)
