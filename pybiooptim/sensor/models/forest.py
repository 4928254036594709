"""scikit-learn's extra trees, kept as plain arrays so that a model file can hold them."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pybiooptim import kernels
from pybiooptim._types import Floats

_TREES = 64
_MOST_LEAVES = 2048


@dataclass(frozen=True)
class Forest:
    """A plane, plus the mean over the trees of `value` at the leaf that `x` reaches.

    From each of `roots`, `depth` times go to `children[node, x[feature[node]] > threshold[node]]`.
    A leaf is its own child. The plane lets the forest follow a trend beyond the data: it has
    `slopes`, but is flat for each input between `flat_from` and `flat_to`.
    """

    slopes: Floats
    roots: NDArray[np.int32]
    depth: int
    feature: NDArray[np.int32]
    threshold: Floats
    children: NDArray[np.int32]
    value: Floats
    flat_from: Floats | None = None
    flat_to: Floats | None = None

    def plane(self, x: Floats) -> Floats:
        sloping = x if self.flat_from is None else x - np.clip(x, self.flat_from, self.flat_to)
        return sloping @ self.slopes

    def predict(self, x: Floats) -> Floats:
        splits = self.feature, self.threshold, self.children
        return self.plane(x) + kernels.forest.mean_leaf(
            self.roots, self.depth, *splits, self.value, x
        )


def ridge_slopes(x: Floats, y: Floats, penalty: float = 1.0) -> Floats:
    """The slopes of a damped plane; `x` and `y` are standardised."""
    return np.linalg.solve(x.T @ x + penalty * np.eye(x.shape[1]), x.T @ y).astype(float)


def extended(forest: Forest, x: Floats, y: Floats) -> Forest:
    """Trees that were grown on no plane, continued by one where an input has clearly left `x`.

    Held-out rows seldom lie out there, so an ensemble's weights do not allow for flat trees.
    """
    margin = 0.1 * np.ptp(x, axis=0)
    return replace(
        forest,
        slopes=ridge_slopes(x, y, 0.05 * len(x)),
        flat_from=x.min(axis=0) - margin,
        flat_to=x.max(axis=0) + margin,
    )


def grow_forest(x: Floats, y: Floats, on_plane: bool, seed: int) -> Forest:
    """Trees for standardised `x` and `y`, or for what a plane leaves of `y`."""
    from sklearn.ensemble import ExtraTreesRegressor  # slow to import, and not needed to predict

    slopes = ridge_slopes(x, y) if on_plane else np.zeros(x.shape[1])
    leaves = _MOST_LEAVES if len(x) > _MOST_LEAVES else None
    grown = ExtraTreesRegressor(_TREES, max_leaf_nodes=leaves, max_depth=32, random_state=seed)
    trees = [estimator.tree_ for estimator in grown.fit(x, y - x @ slopes).estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = []
    for root, tree in zip(roots, trees, strict=True):
        both = np.column_stack([tree.children_left, tree.children_right])
        children.append(root + np.where(both < 0, np.arange(len(both))[:, None], both))
    return Forest(
        slopes,
        roots.astype(np.int32),
        max(int(tree.max_depth) for tree in trees),
        np.concatenate([np.maximum(tree.feature, 0) for tree in trees]).astype(np.int32),
        np.concatenate([tree.threshold for tree in trees]),
        np.concatenate(children).astype(np.int32),
        np.concatenate([tree.value[:, 0, 0] for tree in trees]),
    )
