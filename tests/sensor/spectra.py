"""Simulated spectra of mixtures, and the cross-validated PLS that a chemometrician would fit."""

import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV

KINDS = ("overlapping", "scattered", "saturating", "sharp", "crowded")


def simulate_spectra(kind, rows, width, seed=0):
    """A table of absorbances with the first compound's concentration as `y`, and their names.

    Bands are broad and overlap. "scattered" adds a baseline and a varying path, "saturating" stray
    light and bands that shift, "sharp" has narrow bands between channels of mere noise, and
    "crowded" has 25 compounds instead of 6.
    """
    rng, axis = np.random.default_rng(seed), np.linspace(0, 1, width)
    compounds, breadth = 25 if kind == "crowded" else 6, 0.004 if kind == "sharp" else 0.05
    centers, heights, breadths = rng.uniform([0, 0.2, 0.5], [1, 1, 1.5], (4, compounds, 3)).T
    amounts = rng.uniform(0.2, 1, (rows, compounds))
    shift = (kind == "saturating") * rng.normal(0, 0.004, (rows, 1))
    x = np.zeros((rows, width))
    for k, band in np.ndindex(centers.shape):
        away = (axis + shift - centers[k, band]) / (breadth * breadths[k, band])
        x += amounts[:, [k]] * heights[k, band] * np.exp(-0.5 * away**2) * (0.3 if k == 0 else 1)
    if kind == "scattered":
        baseline = rng.normal(0, 0.1, (rows, 3)) @ [axis**0, axis, axis**2]
        x = x * rng.lognormal(0, 0.1, (rows, 1)) + baseline
    if kind == "saturating":
        x = -np.log10(10**-x + 0.03)
    names = [f"nm{1000 + 2 * channel}" for channel in range(width)]
    table = pd.DataFrame(x + rng.normal(0, 0.01, x.shape), columns=names)
    y = pd.Series(10 * amounts[:, 0] + rng.normal(0, 0.05, rows), name="y")
    return pd.concat([table, y], axis=1), names


def cross_validated_pls(x, y):
    """With 1 to 20 components, chosen on five folds."""
    grid = {"n_components": range(1, min(20, len(x) * 3 // 4 - 1) + 1)}
    return GridSearchCV(PLSRegression(), grid, scoring="neg_mean_squared_error").fit(x, y)
