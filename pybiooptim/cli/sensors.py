"""Opening the sensor in a model file, to use it or to change it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


def is_sensor(model: Any) -> bool:
    return hasattr(model, "layout_")


def load_sensor(path: Path) -> Any:
    from pybiooptim.storage import loading

    return loading.load_sensor(path)


@contextmanager
def changing(path: Path) -> Iterator[Any]:
    """The sensor in a file, which no other command can change meanwhile."""
    from pybiooptim.storage import locked

    path.expanduser().stat()  # so that a mistyped name leaves no lock file
    with locked(path):
        yield load_sensor(path).set_params(verbose=False)
