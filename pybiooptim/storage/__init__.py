"""Model files. They hold data only; docs/model-files.md describes the format."""

from pybiooptim.storage.atomic import locked
from pybiooptim.storage.container import FORMAT_VERSION
from pybiooptim.storage.loading import load
from pybiooptim.storage.saving import save
from pybiooptim.storage.versions import Version, kept_versions, rollback, save_version, version_name

__all__ = [
    "FORMAT_VERSION",
    "Version",
    "kept_versions",
    "load",
    "locked",
    "rollback",
    "save",
    "save_version",
    "version_name",
]
