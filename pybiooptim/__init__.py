"""Soft sensors: models that infer a slow lab value from a plant's online readings."""

import lazy_loader

__version__ = "0.2.0"

# The public names are in __init__.pyi. Each loads on first use, so that `pybiooptim --help` does
# not wait for the numerical stack.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
