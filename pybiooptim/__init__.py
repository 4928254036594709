"""Soft sensors: models that infer a slow lab value from a plant's online readings."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names load on first use, so that `pybiooptim --help` does not wait for the numerical stack.
_HOMES = {
    "kernels": ["backend"],
    "optimizers": ["GA", "AdaptiveGA", "ClonalGA", "CuckooSearch", "PSO", "minimize"],
    "regressors.bp": ["BPRegressor"],
    "regressors.hit_rate_search": ["HitRateSearch"],
    "regressors.lssvm": ["LSSVMRegressor"],
    "regressors.rbf": ["RBFRegressor"],
    "regressors.presets": ["PRESETS", "preset"],
    "sensor": ["SoftSensor"],
    "comparison": ["compare"],
    "tables": ["merge_lab", "read_table"],
    "storage": ["load", "save"],
    "export": ["export_onnx"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
_SUBPACKAGES = ["analysis", "datasets", "plots"]
__all__ = list(_HOME_OF)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _SUBPACKAGES:
            return import_module(f"{__name__}.{name}")
        if name not in _HOME_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return [*_HOME_OF, *_SUBPACKAGES, "__version__"]
