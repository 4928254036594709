"""From a model to its file. It imports no model's class, so those can save themselves."""

import os
from typing import Any

from pybiooptim.storage.atomic import replacing
from pybiooptim.storage.container import pack
from pybiooptim.storage.schema import is_model
from pybiooptim.storage.values import Writer


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a sensor, a regressor or an optimiser's settings to `path`.

    If the save fails or is killed, an older file stays whole. Anything that is not plain data or
    one of this package's own classes gets a ValueError before a byte is written.

    Parameters
    ----------
    model : SoftSensor, regressor or optimiser
        What to save, fitted or not.
    path : str or Path
        The model file.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> pbo.save(pbo.GA(population_size=20), "ga.pbo")
    """
    content = to_bytes(model)
    with replacing(path) as stream:
        stream.write(content)


def to_bytes(model: Any) -> bytes:
    if not is_model(model):
        raise ValueError(
            f"A {type(model).__module__}.{type(model).__name__} cannot be saved: a model file "
            "holds one of pybiooptim's own sensors, regressors or optimisers."
        )
    writer = Writer()
    return pack(writer.write(model, type(model).__name__), b"".join(writer.arrays))
