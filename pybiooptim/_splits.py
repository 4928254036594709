"""The two ways to hold rows out, and the one test of whether batches ran one after another."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from pybiooptim._types import Booleans, Integers


def shuffled_folds(groups: Integers, count: int, rng: np.random.Generator) -> Integers:
    """Each row's fold. The groups are shuffled and dealt out, so that none is in two folds."""
    labels, codes = np.unique(groups, return_inverse=True)
    return np.argsort(rng.permutation(len(labels)))[codes] % count


def forward_folds(rank: Any, blocks: Iterable[Any]) -> Iterator[tuple[Booleans, Booleans]]:
    """Training and test rows: each block of ranks is tested after training on all before it.

    `rank` orders the rows, or their batches. A block lists ranks in rising order.
    """
    for block in blocks:
        if len(block):
            yield rank < block[0], (block[0] <= rank) & (rank <= block[-1])


def batch_spans(batch: Any, time: Any) -> pd.DataFrame:
    """Each batch's `start` and `end`, indexed by batch, in the order in which they started."""
    spans = pd.Series(np.asarray(time)).groupby(np.asarray(batch)).agg(start="min", end="max")
    return spans.dropna().sort_values("start", kind="stable")


def in_sequence(spans: pd.DataFrame, may_touch: bool = False) -> bool:
    """Whether each of `batch_spans` starts after the one before has ended, or as it ends."""
    starts, ends = spans["start"].to_numpy()[1:], spans["end"].to_numpy()[:-1]
    return bool((starts >= ends if may_touch else starts > ends).all())
