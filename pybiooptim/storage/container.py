"""The outside of a model file: an uncompressed ZIP archive with a version and a checksum."""

import hashlib
import io
import json
import os
import zipfile
from pathlib import Path
from typing import IO, Any

from pybiooptim import __version__

# Raise this, and add an upgrade, whenever a field of format.toml comes, goes or changes meaning.
FORMAT_VERSION = 3

_FORMAT = "pybiooptim model"
_HEADER, _TREE, _ARRAYS = "header.json", "model.json", "arrays.bin"
_MOST_BYTES = {_HEADER: 2**16, _TREE: 2**24, _ARRAYS: 2**31 - 2**25}
_MOST_FILE_BYTES = 2**31
# What the zipfile and json modules raise on bytes that they cannot make sense of.
_UNREADABLE = (zipfile.BadZipFile, ValueError, KeyError, EOFError, RuntimeError, OSError)


def damaged(path: str | os.PathLike[str], cause: str) -> ValueError:
    return ValueError(f"The model file {path} is damaged: {cause[:200].rstrip('.')}.")


def pack(tree: Any, arrays: bytes) -> bytes:
    """The bytes of a model file. The same model gives the same bytes."""
    text = json.dumps(tree, separators=(",", ":"), allow_nan=False).encode()
    header = {
        "format": _FORMAT,
        "version": FORMAT_VERSION,
        "written_by": __version__,
        "sha256": _checksum(text, arrays),
    }
    members = {_HEADER: json.dumps(header).encode(), _TREE: text, _ARRAYS: arrays}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in members.items():
            if len(member) > _MOST_BYTES[name]:
                raise ValueError(f"The model cannot be saved: {_too_large(name, len(member))}.")
            archive.writestr(zipfile.ZipInfo(name), member)
    return content.getvalue()


def unpack(path: Path) -> tuple[Any, bytes, int]:
    """The tree, the arrays' bytes and the format's version, once the checksum has been checked."""
    with path.open("rb") as stream:
        size = os.fstat(stream.fileno()).st_size
        _check_start(stream, path, size)
        try:
            with zipfile.ZipFile(stream) as archive:
                header = json.loads(_member(archive, _HEADER, size))
                if not isinstance(header, dict) or header.get("format") != _FORMAT:
                    raise ValueError("its header is not a model's")
                version = header.get("version")
                if type(version) is int and 1 <= version <= FORMAT_VERSION:
                    text, arrays = _member(archive, _TREE, size), _member(archive, _ARRAYS, size)
                    if header.get("sha256") != _checksum(text, arrays):
                        raise ValueError("its content does not match its checksum")
                    return json.loads(text), arrays, version
        except _UNREADABLE as error:
            cut = "not a zip" in str(error)
            raise damaged(path, "its end is missing" if cut else str(error)) from error
    if not isinstance(version, int) or version < FORMAT_VERSION:
        raise damaged(path, f"there is no format version {version!r}")
    raise ValueError(
        f"{path} was written by a newer pybiooptim, in format {version}. This is pybiooptim "
        f"{__version__}, which reads formats up to {FORMAT_VERSION}. Upgrade it."
    )


def _check_start(stream: IO[bytes], path: Path, size: int) -> None:
    """Tell a foreign file from the name of its first member, before its directory is read."""
    start = stream.read(30 + len(_HEADER))
    if not (start.startswith(b"PK\3\4") and start.endswith(_HEADER.encode())):
        detail = "" if start else ": it is empty"
        raise ValueError(f"{path} is not a pybiooptim model file{detail}.")
    if size > _MOST_FILE_BYTES:
        raise damaged(path, "it is larger than the limit of 2 GiB")


def _member(archive: zipfile.ZipFile, name: str, file_size: int) -> bytes:
    entry = archive.getinfo(name)
    # With no compression, a file cannot ask for more memory than it takes on disk.
    if entry.compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} is compressed, which no model file is")
    size = max(entry.file_size, entry.compress_size)
    if size > file_size:
        raise ValueError(f"{name} claims to be larger than the file")
    if size > _MOST_BYTES[name]:
        raise ValueError(_too_large(name, size))
    return archive.read(entry)


def _too_large(name: str, size: int) -> str:
    return f"its {name} takes {size:,} bytes, and the limit is {_MOST_BYTES[name]:,}"


def _checksum(text: bytes, arrays: bytes) -> str:
    digest = hashlib.sha256(text)
    digest.update(arrays)
    return digest.hexdigest()
