"""Builds the API reference from the docstrings. docs/api.md has the command."""

from typing import Any

from pybiooptim import __version__

project, release = "pybiooptim", __version__
extensions = ["sphinx.ext.autodoc", "numpydoc"]
default_role = "code"
autodoc_typehints = "none"  # each docstring gives the types in users' words
autodoc_member_order = "bysource"
autodoc_default_options = {
    "members": True,
    "inherited-members": "object, BaseException, str, tuple",
}
numpydoc_show_class_members = False
# Unknown sections, and parameters that are unknown or lack a type or a description. The tests look
# for missing ones, since numpydoc would ask that of a result's attributes too.
numpydoc_validation_checks = {"GL06", "PR02", "PR04", "PR07", "PR10"}


def _is_scikit_learns(_app: Any, _kind: str, _name: str, member: Any, *_: Any) -> bool | None:
    """What the estimators inherit from scikit-learn is documented there."""
    return (
        str(getattr(getattr(member, "fget", member), "__module__", "")).startswith("sklearn")
        or None
    )


def setup(app: Any) -> None:
    app.connect("autodoc-skip-member", _is_scikit_learns)
