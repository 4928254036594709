"""What each member of a stream's model sees of a row, and of the row's anchor.

The anchor is the newest lab row that the row may know.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pybiooptim._types import Floats, Integers
from pybiooptim.sensor.data.records import Examples, pair

_ZERO = -1  # the last column of anchored rows


@dataclass(frozen=True)
class Anchored(Examples):
    """Rows whose `features` are their own, their anchor's, the lab values' means, and a 0."""

    last: Floats  # the anchor's lab value
    share: Floats  # how far the anchor can be relied on, from 0 to 1


class Past(NamedTuple):
    """Lab rows as anchors."""

    labs: Examples
    means: Floats  # (labs, spans): of the latest values up to each
    known: Integers  # how many of them each lab row knew itself; 0 if none of its batch


@dataclass(frozen=True)
class Anchors:
    """An anchor counts fully from `youngest` to `oldest`, and not at all at twice that age."""

    youngest: float
    oldest: float
    spans: Integers  # how many lab values each mean is over; the first is 1

    def past(self, labs: Examples) -> Past:
        # Only a run of one batch's values, in order of time, is a past.
        begins = (np.diff(labs.batch, prepend=-1) != 0) | (np.diff(labs.time, prepend=0) <= 0)
        run, place = np.cumsum(begins), np.arange(len(labs))
        first = np.maximum.accumulate(place * begins)
        known = np.searchsorted(pair(run, labs.time + self.youngest), pair(run, labs.time), "right")
        starts = np.maximum(place[:, None] + 1 - self.spans, first[:, None])
        sums = np.r_[0.0, np.cumsum(labs.y - labs.y[:1])]
        means = labs.y[:1] + (sums[1:, None] - sums[starts]) / (place[:, None] + 1 - starts)
        return Past(labs, means, np.where(known > first, known, 0))

    def attach(self, past: Past, rows: Examples, known: Integers) -> Anchored:
        """`rows` beside their anchors. Each knows the first `known` lab rows of `past`."""
        anchor = np.maximum(known - 1, 0)
        labs, means = past.labs, past.means[anchor]
        age = rows.time - labs.time[anchor]
        # A question about the moment of the sample itself, such as a steady state, has no change.
        usable = (known > 0) & (rows.batch == labs.batch[anchor]) & (age > self.youngest / 2)
        share = usable * np.clip(2 - age / self.oldest, 0, 1)
        features = np.column_stack([rows.features, labs.features[anchor], means, 0 * age])
        own = (*rows.identity, features, rows.y, rows.fill_variance)
        return Anchored(*own, means[:, 0], share, margin=rows.margin)


@dataclass(frozen=True)
class View:
    """The columns `plus` less the columns `minus`, of the features of `Anchored` rows."""

    plus: Integers
    minus: Integers
    anchored: bool  # some of those are the anchor's
    from_last: bool  # the member predicts the change from the anchor's lab value

    def apply(self, rows: Anchored) -> Anchored:
        features = rows.features[:, self.plus] - rows.features[:, self.minus]
        return replace(rows, features=features, y=rows.y - self.origin(rows))

    def origin(self, rows: Anchored) -> Floats:
        return rows.last * self.from_last


def make_view(
    levels: Integers,
    differences: Sequence[tuple[Integers, Integers | int]],
    anchored: bool = False,
    from_last: bool = False,
) -> View:
    """A view of the columns `levels` as they stand, then of each pair's first less its second."""
    pairs = [(np.unique(levels), _ZERO), *differences]
    plus, minus = np.hstack([np.broadcast_arrays(*both) for both in pairs])
    return View(plus, minus, anchored, from_last)
