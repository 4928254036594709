"""The ways in which papers B and D split their rows."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from sklearn.cluster import AgglomerativeClustering
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils.validation import check_array, check_consistent_length

from pybiooptim._parameters import check_integer, check_memory, check_number, make_rng
from pybiooptim._splits import forward_folds
from pybiooptim._types import Integers, Seed
from pybiooptim.analysis._rows import number_batches, standardize

Split = tuple[Integers, Integers]


class ClusterSplit(BaseCrossValidator):
    """Split the rows at random, so that the test rows cover every operating condition (paper B).

    Similar rows are clustered, by average linkage on the standardised inputs, and each cluster
    gives its share of the test rows. Every cluster keeps a training row, so the score is one of
    interpolation: it says nothing of a later period or a new batch.

    Parameters
    ----------
    n_splits : int, default 5
        The number of random splits.
    n_clusters : int, default 10
        The number of clusters, which must be less than the number of rows.
    test_size : float, default 0.3333333333333333
        The share of each cluster that is tested: by default a third.
    random_state : int or numpy.random.Generator, default None
        The seed. Give one to get the same splits every time.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> X = pbo.datasets.simulate_ditch().X
    >>> train, test = next(pbo.analysis.ClusterSplit(random_state=0).split(X))
    >>> len(train) + len(test)
    82
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        n_clusters: int = 10,
        test_size: float = 1 / 3,
        random_state: Seed = None,
    ) -> None:
        self.n_splits = n_splits
        self.n_clusters = n_clusters
        self.test_size = test_size
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Count the splits.

        Parameters
        ----------
        X, y, groups : array-like, default None
            Ignored. They are there for scikit-learn.

        Returns
        -------
        int
            The number of splits.
        """
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Make the splits.

        Parameters
        ----------
        X : array-like of shape (rows, inputs)
            The inputs to cluster by.
        y : array-like, default None
            Ignored. It is there for scikit-learn.
        groups : None, default None
            Refused if given, since a batch would land on both sides of a split.

        Yields
        ------
        train, test : ndarray of int
            The positions of the training rows and of the test rows.
        """
        check_integer("n_splits", self.n_splits, 1)
        check_number("test_size", self.test_size, 0, 1, "()")
        if groups is not None:
            raise ValueError(
                "ClusterSplit would put rows of one group on both sides. With groups, use "
                "GrowingBatchSplit or scikit-learn's GroupKFold."
            )
        clusters = self._clusters(check_array(X, dtype=np.float64))
        sizes = [min(round(self.test_size * len(rows)), len(rows) - 1) for rows in clusters]
        if not sum(sizes):
            raise ValueError("The clusters are too small to give a test row. Lower n_clusters.")
        rng = make_rng(self.random_state)
        for _ in range(self.n_splits):
            tested = np.zeros(sum(map(len, clusters)), dtype=bool)
            for rows, size in zip(clusters, sizes, strict=True):
                tested[rng.choice(rows, size, replace=False)] = True
            yield np.flatnonzero(~tested), np.flatnonzero(tested)

    def _clusters(self, x: Any) -> list[Integers]:
        check_integer("n_clusters", self.n_clusters, 1)
        if self.n_clusters >= len(x):
            raise ValueError(f"n_clusters={self.n_clusters} needs more rows than X's {len(x)}.")
        check_memory(f"Clustering {len(x)} rows", len(x) ** 2, "Use ShuffleSplit.")
        clustering = AgglomerativeClustering(self.n_clusters, linkage="average")
        labels = clustering.fit_predict(standardize(x))
        return [np.flatnonzero(labels == label) for label in range(self.n_clusters)]


class GrowingBatchSplit(BaseCrossValidator):
    """Test on each batch after training on all those before it (paper D).

    This shows how a model improves as batches are added. Batches count in the order in which
    `groups` first names them.

    Parameters
    ----------
    min_batches : int, default 1
        The number of batches that the first split trains on.

    Examples
    --------
    >>> import pybiooptim as pbo
    >>> runs = pbo.datasets.simulate_digester()
    >>> splits = pbo.analysis.GrowingBatchSplit().split(runs.X, groups=runs.table["batch"])
    >>> [(len(train), len(test)) for train, test in splits]
    [(40, 40), (80, 40), (120, 40)]
    """

    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(self, min_batches: int = 1) -> None:
        self.min_batches = min_batches

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Count the splits.

        Parameters
        ----------
        X, y : array-like, default None
            Ignored. They are there for scikit-learn.
        groups : array-like of shape (rows,), default None
            Each row's batch. It must be given.

        Returns
        -------
        int
            The number of batches, less `min_batches`.
        """
        return int(self._numbers(groups).max()) + 1 - self.min_batches

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Make the splits.

        Parameters
        ----------
        X : array-like of shape (rows, inputs)
            The inputs. Only their number of rows matters.
        y : array-like, default None
            Ignored. It is there for scikit-learn.
        groups : array-like of shape (rows,), default None
            Each row's batch. It must be given.

        Yields
        ------
        train, test : ndarray of int
            The positions of the training rows and of the test rows.
        """
        check_consistent_length(X, y, groups)
        batch = self._numbers(groups)
        blocks = np.arange(self.min_batches, batch.max() + 1)[:, None]
        for earlier, tested in forward_folds(batch, blocks):
            yield np.flatnonzero(earlier), np.flatnonzero(tested)

    def _numbers(self, groups: Any) -> Integers:
        check_integer("min_batches", self.min_batches, 1)
        if groups is None:
            raise ValueError("GrowingBatchSplit needs groups: the batch of each row.")
        batch = number_batches(groups, len(groups))
        if (count := batch.max(initial=-1) + 1) <= self.min_batches:
            raise ValueError(
                f"min_batches={self.min_batches} leaves no batch to test: groups has {count}."
            )
        return batch
