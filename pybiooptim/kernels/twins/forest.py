"""Numba twin of the regression-tree kernel."""

import numpy as np
from numpy.typing import NDArray

from pybiooptim._types import Floats
from pybiooptim.kernels.twins import jit, require_shape, row_blocks

Places = NDArray[np.int32]


@jit
def _checked(index: int, size: int) -> int:
    if not 0 <= index < size:
        raise ValueError("the trees point outside their arrays")
    return index


@jit
def _add_leaves(
    roots: Places, depth: int, feature: Places, threshold: Floats, children: Places,
    value: Floats, x: Floats, out: Floats,
) -> None:  # fmt: skip
    for root in roots:
        nodes = np.full(len(x), _checked(root, len(value)))
        for _ in range(depth):
            for row, node in enumerate(nodes):
                right = x[row, _checked(feature[node], x.shape[1])] > threshold[node]
                nodes[row] = _checked(children[node, int(right)], len(value))
        out += value[nodes] / len(roots)


def mean_leaf(
    roots: Places, depth: int, feature: Places, threshold: Floats, children: Places,
    value: Floats, x: Floats,
) -> Floats:  # fmt: skip
    """The mean over the trees of `value` at the leaf that each row reaches.

    From each root, `depth` times go to `children[node, row[feature[node]] > threshold[node]]`.
    """
    require_shape(roots, "roots", None)
    require_shape(value, "value", None)
    require_shape(feature, "feature", len(value))
    require_shape(threshold, "threshold", len(value))
    require_shape(children, "children", len(value), 2)
    require_shape(x, "x", None, None)
    out = np.zeros(len(x))
    for rows in row_blocks(len(x), len(roots)):
        _add_leaves(roots, depth, feature, threshold, children, value, x[rows], out[rows])
    return out
