"""scikit-learn's convention for settings, without the second that importing it takes."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, Self

from pybiooptim._parameters import check_choice

_signature: Callable[[Any], inspect.Signature] = cache(inspect.signature)


class Configurable:
    """Keeps each argument of its constructor under that name, as `sklearn.clone` needs."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings by name.

        Parameters
        ----------
        deep : bool, default True
            Also give the settings of an estimator among them, named like `model__alpha`.

        Returns
        -------
        dict
            Each setting's value.
        """
        own = {name: getattr(self, name) for name in _signature(type(self)).parameters}
        return own | {
            f"{name}__{inner}": value
            for name, part in own.items()
            if deep and hasattr(part, "get_params") and not isinstance(part, type)
            for inner, value in part.get_params().items()
        }

    def set_params(self, **params: Any) -> Self:
        """Change settings.

        Parameters
        ----------
        **params : dict
            New values, under the names that `get_params` gives.

        Returns
        -------
        object
            The object itself.
        """
        for name in params:
            check_choice(
                f"{type(self).__name__} setting",
                name.partition("__")[0],
                _signature(type(self)).parameters,
            )
        vars(self).update({name: value for name, value in params.items() if "__" not in name})
        for name in (name for name in params if "__" in name):
            check_choice(f"{type(self).__name__} setting", name, self.get_params())
            part, _, inner = name.partition("__")
            getattr(self, part).set_params(**{inner: params[name]})
        return self

    def __repr__(self) -> str:
        changed = [
            f"{name}={shown}"
            for name, parameter in _signature(type(self)).parameters.items()
            if (shown := repr(getattr(self, name))) != repr(parameter.default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"
