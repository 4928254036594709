"""From a file to its model."""

import os
from pathlib import Path
from typing import Any

from pybiooptim.storage.container import damaged, unpack
from pybiooptim.storage.schema import is_model
from pybiooptim.storage.upgrades import open_model
from pybiooptim.storage.values import Reader

# What content that no save wrote can raise, although its checksum is right.
_IMPOSSIBLE = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote, in this version or an earlier one.

    Opening a file runs no code from it. A damaged, foreign or newer file gets a ValueError.

    Parameters
    ----------
    path : str or Path
        The model file.

    Returns
    -------
    SoftSensor, regressor or optimiser
        The model as it was saved.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> pbo.save(pbo.GA(population_size=20), "ga.pbo")
    >>> pbo.load("ga.pbo")
    GA(population_size=20)
    """
    tree, arrays, version = unpack(Path(path).expanduser())
    try:
        model = open_model(Reader(arrays).read(tree), version)
    except _IMPOSSIBLE as error:
        raise damaged(path, str(error)) from error
    if not is_model(model):
        raise damaged(path, "it holds no model")
    return model


def load_sensor(path: str | os.PathLike[str]) -> Any:
    """`load`, for the commands that need a fitted sensor."""
    model = load(path)
    if not hasattr(model, "layout_"):
        raise ValueError(f"{path} holds a {type(model).__name__}, not a fitted sensor.")
    return model
