"""The only classes that a model file may hold.

The names on the left are part of the format. A class may move or be renamed; its name here stays.
"""

from importlib import import_module
from typing import Any

_MODELS = {
    "sensor": "sensor.soft_sensor.SoftSensor",
    "bp": "regressors.bp.BPRegressor",
    "hit-rate-search": "regressors.hit_rate_search.HitRateSearch",
    "ls-svm": "regressors.lssvm.LSSVMRegressor",
    "rbf": "regressors.rbf.RBFRegressor",
    "ga": "optimizers.ga.GA",
    "clonal": "optimizers.clonal.ClonalGA",
    "adaptive-ga": "optimizers.adaptive.AdaptiveGA",
    "cuckoo": "optimizers.cuckoo.CuckooSearch",
    "pso": "optimizers.pso.PSO",
}
_PARTS = {
    "network": "regressors.network.Network",
    "covariance": "regressors.covariance.Covariance",
    "term": "regressors.covariance.Term",
    "expansion": "regressors.covariance.Expansion",
    "sensor/settings": "sensor.online.state.Fitted",
    "sensor/memory": "sensor.online.state.Memory",
    "sensor/layout": "sensor.data.layout.Layout",
    "sensor/clock": "sensor.data.clock.Clock",
    "sensor/model": "sensor.models.model.Model",
    "sensor/history": "sensor.features.feature_map.FeatureMap",
    "sensor/tracker": "sensor.models.gaussian_process.GaussianProcess",
    "sensor/design": "sensor.models.gaussian_process.Design",
    "sensor/input-scale": "sensor.features.scaling.InputScale",
    "sensor/target-scale": "sensor.features.scaling.TargetScale",
    "sensor/blend": "sensor.models.ensemble.Ensemble",
    "sensor/scaled": "sensor.models.ensemble.Scaled",
    "sensor/stand-in": "sensor.models.ensemble.StandIn",
    "sensor/forest": "sensor.models.forest.Forest",
    "sensor/familiarity": "sensor.evaluation.familiarity.Familiarity",
    "sensor/spread": "sensor.evaluation.intervals.Spread",
    "sensor/records": "sensor.data.records.Records",
    "sensor/labs": "sensor.data.records.Labs",
    "sensor/held-out": "sensor.evaluation.validation.HeldOut",
    "sensor/update": "sensor.online.learning.Update",
}
CLASSES = _MODELS | _PARTS
_NAMES = {f"pybiooptim.{home}": name for name, home in CLASSES.items()}


def stored_name(value: Any) -> str | None:
    """The name of the value's class, or None. A subclass has code that no file can hold."""
    return _NAMES.get(f"{type(value).__module__}.{type(value).__qualname__}")


def is_model(value: Any) -> bool:
    return stored_name(value) in _MODELS


def stored_class(name: str) -> type:
    """Import the class on demand, so that a file loads only the modules that it needs."""
    if name not in CLASSES:
        raise ValueError(f"it names the unknown class {name!r}")
    module, _, attribute = CLASSES[name].rpartition(".")
    return getattr(import_module(f"pybiooptim.{module}"), attribute)
