"""The papers' working steps, in scikit-learn's shapes."""

from pybiooptim.analysis.curves import Curve, Sensitivity, sensitivity
from pybiooptim.analysis.outliers import PCAOutlierDetector
from pybiooptim.analysis.selection import ConsistentCorrelationSelector
from pybiooptim.analysis.splitters import ClusterSplit, GrowingBatchSplit
from pybiooptim.measures import correlation, hit_rate, normalized_rmse, rmse

__all__ = [
    "ClusterSplit",
    "ConsistentCorrelationSelector",
    "Curve",
    "GrowingBatchSplit",
    "PCAOutlierDetector",
    "Sensitivity",
    "correlation",
    "hit_rate",
    "normalized_rmse",
    "rmse",
    "sensitivity",
]
