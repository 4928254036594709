"""Replace a file whole or not at all, and take turns at changing one."""

import errno
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

Destination = str | os.PathLike[str]


@contextmanager
def replacing(path: Destination) -> Iterator[IO[bytes]]:
    """A stream whose content takes the place of `path` if the block ends without an error.

    A symbolic link is followed, and an existing file keeps its permissions.
    """
    if _is_device(path):
        with open(path, "wb") as device:
            yield device
        return
    with _draft(path) as (stream, draft, target):
        yield stream
        stream.flush()
        os.fsync(stream.fileno())
        stream.close()
        os.replace(draft, target)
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
        with _draft(path):
            pass


@contextmanager
def locked(path: Destination) -> Iterator[None]:
    """Wait for others who hold the lock on `path`, and keep them waiting. It ends with the process.

    Load, change and save a model inside the block, and no other such change is lost.
    """
    from filelock import FileLock

    check_writable(path)
    if _is_device(path):
        yield
        return
    target = _resolved(path)
    with FileLock(target.with_name(f".{target.name}.lock")):
        yield


def _resolved(path: Destination) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def _is_device(path: Destination) -> bool:
    """A pipe or a device is written to. Renaming a file over it would destroy it."""
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


@contextmanager
def _draft(path: Destination) -> Iterator[tuple[IO[bytes], Path, Path]]:
    """An open temporary file beside the target, its path, and the target's."""
    target = _resolved(path)
    draft = target.with_name(f".pybiooptim-{secrets.token_hex(6)}.tmp")
    try:
        old = _replaceable(target)
        # Private from the start, in case the old file was.
        mode = 0o666 if old is None else 0o600
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            if old is not None:
                _inherit(draft, old)
            yield stream, draft, target
    except OSError as error:
        if error.errno is None:
            raise
        # The user knows the file by its own name, not by the draft's.
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def _replaceable(target: Path) -> os.stat_result | None:
    try:
        old = target.stat()
    except FileNotFoundError:
        return None
    # A rename needs only the folder's permission, so it would pass over a read-only file.
    if stat.S_ISDIR(old.st_mode) or not os.access(target, os.W_OK):
        code = errno.EISDIR if stat.S_ISDIR(old.st_mode) else errno.EACCES
        raise OSError(code, os.strerror(code))
    return old


def _inherit(draft: Path, old: os.stat_result) -> None:
    if hasattr(os, "chown"):
        # Apart, since anyone may keep a group of their own, but only root another owner.
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):
                os.chown(draft, owner, group)
    with suppress(PermissionError):  # FAT and some network drives have no modes
        draft.chmod(stat.S_IMODE(old.st_mode))
