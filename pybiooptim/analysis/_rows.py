"""Preparation that the working steps share."""

from typing import Any

import numpy as np
import pandas as pd

from pybiooptim._types import Floats, Integers
from pybiooptim.regressors.scaling import reciprocal, standard_scaling


def standardize(values: Floats) -> Floats:
    """Give each column mean 0 and standard deviation 1. A constant one becomes 0."""
    offset, scale = standard_scaling(values)
    return (values - offset) * reciprocal(scale)


def number_batches(groups: Any, rows: int) -> Integers:
    """Number each row's batch from 0, in order of first appearance."""
    if np.shape(groups) != (rows,):
        raise ValueError(f"groups has shape {np.shape(groups)}, but X has {rows} rows.")
    numbers = pd.factorize(pd.Series(groups))[0].astype(np.int64)
    if (numbers < 0).any():
        raise ValueError(f"The batch is missing on {(numbers < 0).sum()} of {rows} rows.")
    return numbers
