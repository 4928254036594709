"""scikit-learn estimators that scale their inputs and targets themselves."""
