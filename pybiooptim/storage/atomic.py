"""Replace a file whole or not at all, and take turns at changing one."""

import errno
import os
import re
import secrets
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

Destination = str | os.PathLike[str]
_ACL = "system.posix_acl_access"
# Windows' codes for "access denied" and "in use". It gives either for a file that is open.
_IN_USE = (5, 32)
_PATIENCE_SECONDS = 3.0
_MOST_LINKS = 40


@contextmanager
def replacing(path: Destination, like: Path | None = None) -> Iterator[IO[bytes]]:
    """A stream whose content takes the place of `path` if the block ends without an error.

    A symbolic link is followed, and an existing file keeps its access rights. With `like`, the
    file gets that one's.
    """
    if _is_device(path):
        # Opened anew by its name, the file behind /dev/stdout would be emptied.
        descriptor = _descriptor(path)
        with open(path if descriptor is None else os.dup(descriptor), "wb") as device:
            yield device
        return
    with _draft(path, like) as (stream, draft, target):
        yield stream
        stream.flush()
        os.fsync(stream.fileno())
        stream.close()
        _rename(draft, target)
    # Not every system can sync a folder, and by now the file is in place.
    with suppress(OSError):
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def check_writable(path: Destination) -> None:
    """Raise now the OSError that `replacing` would raise after a long computation."""
    if not _is_device(path):
        with _draft(path) as (_, _, target):
            if os.name == "nt" and target.exists():
                _rename(target, target)  # changes nothing, but fails if the file is open


@contextmanager
def locked(path: Destination) -> Iterator[None]:
    """Hold the lock on a model file for the length of a `with` block.

    Load, change and save a model inside the block, and no other such change is lost. Whoever asks
    for the lock meanwhile waits. A process that is killed gives it up.

    Parameters
    ----------
    path : str or Path
        The model file. It need not exist.

    Yields
    ------
    None
        Once the lock is held.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> from pybiooptim.storage import locked
    >>> pbo.save(pbo.GA(20), "ga.pbo")
    >>> with locked("ga.pbo"):
    ...     size = pbo.load("ga.pbo").population_size
    ...     pbo.save(pbo.GA(size + 10), "ga.pbo")
    """
    from filelock import FileLock

    if _is_device(path):
        yield
        return
    with _draft(path):
        pass  # whoever may not replace the file is told so by its name, and takes no lock
    # The lock's file is empty, and outlasts changes to who may use the model. So all may open it.
    with FileLock(beside(path, "lock"), mode=0o666):
        yield


def beside(path: Destination, ending: str) -> Path:
    """A hidden companion of the file, the same through every link to it."""
    target = resolved(path)
    return target.with_name(f".{target.name}.{ending}")


def resolved(path: Destination) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def _is_device(path: Destination) -> bool:
    """A pipe or a device is written to. Renaming a file over it would destroy it."""
    is_special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    return is_special or _descriptor(path) is not None


def _descriptor(path: Destination) -> int | None:
    """The number of the open stream that a name such as /dev/stdout stands for."""
    name = os.path.abspath(path)
    for _ in range(_MOST_LINKS):
        if stream := re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", name):
            return int(stream[1]) if os.path.exists(name) else None
        if not os.path.islink(name):
            break
        name = os.path.abspath(os.path.join(os.path.dirname(name), os.readlink(name)))
    return None


def _rename(source: Path, target: Path) -> None:
    """Windows replaces no file that is open. A reader or a virus scanner soon lets go of it."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return os.replace(source, target)
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _IN_USE:
                raise
            if time.monotonic() > deadline:
                problem = "It is open in another program, or protected, and was left as it was"
                raise OSError(errno.EACCES, f"{problem}. Close it and try again") from error
        time.sleep(0.05)


@contextmanager
def _draft(path: Destination, like: Path | None = None) -> Iterator[tuple[IO[bytes], Path, Path]]:
    """An open temporary file beside the target, its path, and the target's."""
    target = resolved(path)
    draft = target.with_name(f".pybiooptim-{secrets.token_hex(6)}.tmp")
    try:
        if target.exists():
            _check_replaceable(target)
            like = like or target
        # Private from the start, in case the old file was.
        mode = 0o666 if like is None else 0o600
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            if like is not None:
                copy_access(like, draft)
            yield stream, draft, target
    except OSError as error:
        if error.errno is None:
            raise
        # The user knows the file by its own name, not by the draft's.
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def _check_replaceable(target: Path) -> None:
    # A rename needs only the folder's permission, so it would pass over a read-only file.
    if target.is_dir() or not os.access(target, os.W_OK):
        code = errno.EISDIR if target.is_dir() else errno.EACCES
        raise OSError(code, os.strerror(code))


def copy_access(source: Path, to: Path) -> None:
    """Give `to` the owner, group, access control list and mode of `source`, where allowed."""
    old = source.stat()
    if hasattr(os, "chown"):
        # Apart, since anyone may keep a group of their own, but only root another owner.
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):
                os.chown(to, owner, group)
    if hasattr(os, "setxattr"):
        # With a list, the mode's group bits are its mask. Alone they would let the group in.
        with suppress(OSError):
            if _ACL in os.listxattr(source):
                os.setxattr(to, _ACL, os.getxattr(source, _ACL))
            else:
                os.removexattr(to, _ACL)  # the folder's default
    with suppress(PermissionError):  # FAT and some network drives have no modes
        to.chmod(stat.S_IMODE(old.st_mode))
