"""Fits the user's own estimator, which stands in for the ensemble."""

from typing import Any

from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from pybiooptim._types import Integers
from pybiooptim.regressors.base import ScaledRegressor
from pybiooptim.sensor.data.records import Examples
from pybiooptim.sensor.models.ensemble import StandIn


def fit_stand_in(
    estimator: Any, labs: Examples, columns: Integers, names: list[str], grouped: bool
) -> StandIn:
    """A copy of `estimator`, fitted on those columns of the features, which have the `names`."""
    estimator, is_ours = clone(estimator), isinstance(estimator, ScaledRegressor)
    # Other libraries' pipelines may pick columns by name; ours predict faster without names.
    member = StandIn(columns, None if is_ours else [names[k] for k in columns], estimator)
    options = {"groups": labs.batch} if grouped and has_fit_parameter(estimator, "groups") else {}
    estimator.fit(member.inputs(labs.features), labs.y, **options)
    if is_ours:  # it keeps training rows for its deviations, which a sensor never asks for
        for name in ("kept_x_", "kept_y_", "kept_weight_", "kept_group_"):
            setattr(estimator, name, None)
    return member
