"""Builds the API reference from the docstrings. docs/contributing.md has the command."""

from pybiooptim import __version__

project, release = "pybiooptim", __version__
extensions = ["sphinx.ext.autodoc", "numpydoc"]
default_role = "code"
autodoc_typehints = "none"  # each docstring gives the types in users' words
autodoc_member_order = "bysource"
autodoc_default_options = {
    "members": True,
    # What scikit-learn's own base classes and Python's add is documented there.
    "inherited-members": "BaseEstimator, BaseException, BaseCrossValidator, dict, tuple, str",
    "exclude-members": "set_fit_request, set_predict_request, set_score_request, set_split_request",
}
numpydoc_show_class_members = False
# Parameters that are missing, unknown, or without a type or a description, and unknown sections.
numpydoc_validation_checks = {"GL06", "PR01", "PR02", "PR04", "PR07", "PR10"}
