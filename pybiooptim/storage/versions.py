"""The models that a file held before. A bounded set of them is kept in a folder beside it."""

import hashlib
import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from pybiooptim._options import option
from pybiooptim._parameters import check_choice
from pybiooptim.storage import atomic
from pybiooptim.storage.atomic import Destination
from pybiooptim.storage.loading import load
from pybiooptim.storage.saving import to_bytes

CAUSES = ("fit", "refit", "rollback", "forget", "update", "run")
_LEARNING = ("update", "run")
_NAME = re.compile(rf"(\d+)-before-({'|'.join(CAUSES)})\.pbo")
# Each has places of its own, so that a save every minute cannot push out the model from before a
# refit, nor yesterday's.
_NEWEST, _DAYS = 3, 7
_PLACES = {("fit", "refit"): 4, ("rollback",): 2, ("update", "forget"): 1}


@dataclass(frozen=True)
class Version:
    """A kept model file.

    Attributes
    ----------
    number : int
        Higher is newer.
    replaced_by : str
        The command that saved another model over it.
    saved : datetime
        When it was written, in the computer's time zone.
    path : Path
        Its file, which `pybiooptim.load` reads.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> from pybiooptim import storage
    >>> for size in (20, 30):
    ...     storage.save_version(pbo.GA(size), "ga.pbo", "fit")
    >>> pbo.load(storage.kept_versions("ga.pbo")[0].path)
    GA(population_size=20)
    """

    number: int
    replaced_by: str
    saved: datetime
    path: Path


def save_version(model: Any, path: Destination, cause: str) -> None:
    """Save as `save` does, and keep the model that `path` held. Call it inside `locked(path)`.

    Parameters
    ----------
    model : SoftSensor, regressor or optimiser
        What to save.
    path : str or Path
        The model file. It need not exist.
    cause : str
        "fit", "refit", "forget", "update" or "run". It decides how long the old model is kept.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> from pybiooptim import storage
    >>> for size, cause in [(20, "fit"), (30, "refit")]:
    ...     with storage.locked("ga.pbo"):
    ...         storage.save_version(pbo.GA(size), "ga.pbo", cause)
    """
    check_choice("cause", cause, CAUSES)
    _replace(path, to_bytes(model), cause)


def kept_versions(path: Destination) -> list[Version]:
    """List the earlier models that are kept for a model file.

    Parameters
    ----------
    path : str or Path
        The model file.

    Returns
    -------
    list of Version
        The newest first.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> from pybiooptim import storage
    >>> for size, cause in [(20, "fit"), (30, "refit")]:
    ...     with storage.locked("ga.pbo"):
    ...         storage.save_version(pbo.GA(size), "ga.pbo", cause)
    >>> [kept.replaced_by for kept in storage.kept_versions("ga.pbo")]
    ['refit']
    """
    found = []
    for file in _folder(path).glob("*.pbo"):
        with suppress(FileNotFoundError):  # another process has just dropped it
            if named := _NAME.fullmatch(file.name):
                saved = datetime.fromtimestamp(file.stat().st_mtime).astimezone()
                found.append(Version(int(named[1]), named[2], saved, file))
    return sorted(found, key=lambda version: -version.number)


def rollback(path: Destination, to: int | str | None = None, *, exact: bool = False) -> Version:
    """Put a kept version back. The model that it replaces is kept in its turn.

    Parameters
    ----------
    path : str or Path
        The model file, which may be damaged or gone.
    to : int or str, default None
        A version's number, or a command such as "refit" for the model from before its last save.
        None undoes the last change, even if that was a rollback. The saves of `run` are passed
        over if the week before had another change.
    exact : bool, default False
        Restore the file as it was. Otherwise, undoing a fit, a refit, a forget or a rollback
        keeps the rows that have been learned since.

    Returns
    -------
    Version
        The one that was put back.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> from pybiooptim import storage
    >>> for size, cause in [(20, "fit"), (30, "refit")]:
    ...     with storage.locked("ga.pbo"):
    ...         storage.save_version(pbo.GA(size), "ga.pbo", cause)
    >>> storage.rollback("ga.pbo").replaced_by, pbo.load("ga.pbo")
    ('refit', GA(population_size=20))
    """
    if not kept_versions(path):
        atomic.resolved(path).stat()
        raise ValueError(f"No earlier version of {path} is kept.")
    with atomic.locked(path):
        current = _sound(path)
        chosen = _choose(path, to, current is not None)
        model = restored = load(chosen.path)  # a damaged one must not take a sound one's place
        if not exact and _lacks_later_rows(restored, chosen, current, kept_versions(path)[0]):
            from pybiooptim.sensor.succession import hand_over

            model = hand_over(current, restored)
        content = chosen.path.read_bytes() if model is restored else to_bytes(model)
        _replace(path, content, "rollback")
    return chosen


def version_name(sensor: Any) -> str:
    """Give a short name to a sensor's fit. Updates and saves leave it as it is.

    Parameters
    ----------
    sensor : SoftSensor
        A fitted sensor.

    Returns
    -------
    str
        Such as "fit-3fa2c1".

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> from pybiooptim.storage import version_name
    >>> plant = pbo.datasets.simulate_plant_record(days=30)
    >>> sensor = pbo.SoftSensor("out_cod", plant.inputs, "date", lab_delay="8h", verbose=False)
    >>> version_name(sensor.fit(plant.table))
    'fit-...'
    """
    digest = hashlib.sha256()
    for part in sensor.sensors_.values():
        held, fitted = part.validation_.held, part.fitted_
        for numbers in (held.y, held.predicted.value, fitted.clock.fitted_until):
            digest.update(numbers.astype("<f8").tobytes())
        digest.update(f"{fitted.labs_fitted} {fitted.monitor.coverage}".encode())
    return f"fit-{digest.hexdigest()[:6]}"


def _folder(path: Destination) -> Path:
    return atomic.beside(path, "versions")


def _sound(path: Destination) -> Any:
    """The model, or None if its file is damaged or gone."""
    with suppress(ValueError, FileNotFoundError):
        return load(path)
    return None


def _lacks_later_rows(restored: Any, chosen: Version, current: Any, newest: Version) -> bool:
    """Whether rows were learned after the change that is undone, and are not that change."""
    are_sensors = hasattr(restored, "sensors_") and hasattr(current, "sensors_")
    if not are_sensors or chosen == newest or newest.replaced_by not in (*_LEARNING, "forget"):
        return False
    return chosen.replaced_by not in _LEARNING or version_name(restored) != version_name(current)


def _choose(path: Destination, to: int | str | None, is_sound: bool) -> Version:
    kept = kept_versions(path)
    if to is None and not is_sound:
        return kept[0]
    if to is None:
        # Minutes after a refit, `run` has saved again, but the refit is what is to be undone.
        lately = kept[0].saved - timedelta(days=_DAYS)
        changes = [each for each in kept if each.replaced_by != "run" and each.saved > lately]
        # A save that was killed may have kept the model without replacing it.
        content = atomic.resolved(path).read_bytes()
        turns = changes + kept if kept[0].replaced_by == "run" else kept
        found = (version for version in turns if version.path.read_bytes() != content)
        problem = f"No earlier version of {path} is kept."
    else:
        found = (each for each in kept if str(to) in (str(each.number), each.replaced_by))
        listed = ", ".join(f"{each.number} (before {each.replaced_by})" for each in kept)
        problem = f"{option('to', to)} names no kept version of {path}. There are: {listed}."
    if chosen := next(found, None):
        return chosen
    raise ValueError(problem)


def _replace(path: Destination, content: bytes, cause: str) -> None:
    """The old model is kept before it is replaced, and others are dropped only afterwards."""
    target = atomic.resolved(path)
    old = target.read_bytes() if target.is_file() else b""
    # A model that was deleted comes back as private as it was.
    like = None if target.exists() else next((each.path for each in kept_versions(path)), None)
    with atomic.replacing(path, like) as stream:
        stream.write(content)
        if old and old != content:
            _keep(target, cause)
    kept = kept_versions(path)
    wanted = _worth_keeping(kept)
    for version in kept:
        with suppress(OSError):  # the save has succeeded, and the next one will try again
            if version in wanted:
                atomic.copy_access(target, version.path)
            else:
                version.path.unlink()


def _keep(target: Path, cause: str) -> None:
    folder, kept = _folder(target), kept_versions(target)
    if not folder.is_dir():
        folder.mkdir()
        atomic.copy_access(target.parent, folder)  # whoever may replace the model may keep it
    for draft in folder.glob(".*.tmp"):  # left by a kill
        draft.unlink()
    copy = folder / f"{kept[0].number + 1 if kept else 1}-before-{cause}.pbo"
    # A copy and not a hard link, which a program that writes in place would change with the model.
    with target.open("rb") as old, atomic.replacing(copy, like=target) as stream:
        shutil.copyfileobj(old, stream)
    written = target.stat()
    with suppress(OSError):
        os.utime(copy, ns=(written.st_atime_ns, written.st_mtime_ns))


def _worth_keeping(kept: list[Version]) -> set[Version]:
    last_of_day = {version.saved.date(): version for version in reversed(kept)}
    wanted = {*kept[:_NEWEST], *sorted(last_of_day.values(), key=lambda v: -v.number)[:_DAYS]}
    for causes, places in _PLACES.items():
        wanted.update([version for version in kept if version.replaced_by in causes][:places])
    return wanted
