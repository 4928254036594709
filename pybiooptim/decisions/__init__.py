"""From a model to a decision: the best conditions, and the next experiments."""

import lazy_loader

# `suggest` has no use for scikit-learn, which takes a second to import.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
