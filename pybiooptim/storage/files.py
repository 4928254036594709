"""From a model to its file, and back."""

import os
from pathlib import Path
from typing import Any

from pybiooptim.storage.atomic import replacing
from pybiooptim.storage.container import damaged, pack, unpack
from pybiooptim.storage.schema import is_model
from pybiooptim.storage.upgrades import open_model
from pybiooptim.storage.values import Reader, Writer

# What content that no save wrote can raise, although its checksum is right.
_IMPOSSIBLE = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a sensor, a regressor or an optimiser's settings to `path`.

    If the save fails or is killed, an older file stays whole. Anything that is not plain data or
    one of this package's own classes gets a ValueError before a byte is written.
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


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote, in this version or an earlier one.

    A damaged, foreign or newer file gets a ValueError.
    """
    tree, arrays, version = unpack(Path(path).expanduser())
    try:
        model = open_model(Reader(arrays).read(tree), version)
    except _IMPOSSIBLE as error:
        raise damaged(path, str(error)) from error
    if not is_model(model):
        raise damaged(path, "it holds no model")
    return model
