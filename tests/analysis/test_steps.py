import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.stats import zscore
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from pybiooptim import datasets
from pybiooptim.analysis import (
    ClusterSplit,
    ConsistentCorrelationSelector,
    GrowingBatchSplit,
    PCAOutlierDetector,
    sensitivity,
)


@parametrize_with_checks([ConsistentCorrelationSelector(k=2), PCAOutlierDetector(confidence=0.9)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_selector_scores_by_hand():
    y = np.array([-1.0, -1, 1, 1])
    X = np.column_stack([[-1, 1, -1, 1], 5 - 3e9 * y, np.full(4, 0.1)])
    selector = ConsistentCorrelationSelector(k=1, beta=0.25).fit(X, y)
    closeness, agreement = (1 + 0.2 + 0.2 + 1) / 4, (0 - 1 + 0) / 3
    np.testing.assert_allclose(selector.scores_, [0.75 * closeness + 0.25 * agreement, 1, -1])
    assert selector.get_support().tolist() == [False, True, False]


def test_selector_takes_no_change_across_batches():
    data = datasets.simulate_fermenter()
    interleaved = data.table.sort_values(["hour", "batch"], ascending=[True, False])
    scores = [
        ConsistentCorrelationSelector().fit(t[data.inputs], t["biomass"], t["batch"]).scores_
        for t in (data.table, interleaved)
    ]
    np.testing.assert_allclose(*scores)
    assert {data.inputs[i] for i in np.argsort(scores[0])[:2]} == {"temperature", "pressure"}
    with pytest.raises(ValueError, match="two rows"):
        ConsistentCorrelationSelector().fit(data.X, data.y, np.arange(900))


def correlated(rows):
    rng = np.random.default_rng(0)
    return rng.normal(size=(rows, 2)) @ rng.normal(size=(2, 6)) + rng.normal(0, 0.1, (rows, 6))


def test_outlier_limits_pass_the_stated_share():
    flags = PCAOutlierDetector(confidence=0.95).fit_predict(correlated(20_000))
    assert np.mean(flags == -1) == pytest.approx(0.05, abs=0.01)


def test_outlier_distances_equal_those_from_scikit_learn():
    X = correlated(100)
    pca = PCA(0.9, whiten=True).fit(scaled := zscore(X))
    scores = pca.transform(scaled)
    expected = [np.sum(d**2, axis=1) for d in (scores, scaled - pca.inverse_transform(scores))]
    np.testing.assert_allclose(PCAOutlierDetector().fit(X).distances(X).T, expected)


@pytest.mark.parametrize("variance", [0.9, 1.0])
def test_a_row_within_every_range_is_flagged_if_it_breaks_a_relation(variance):
    x = np.linspace(0, 1, 50)
    detector = PCAOutlierDetector(variance).fit(np.column_stack([x, 2 * x, np.ones(50)]))
    assert detector.predict([[0.3, 0.6, 1], [0.3, 1.4, 1], [4, 8, 1]]).tolist() == [1, -1, -1]


def test_cluster_split_takes_a_third_of_each_cluster():
    X = datasets.simulate_ditch().X
    clusters = fcluster(linkage(zscore(X), "average"), 10, "maxclust")
    splits = list(ClusterSplit(3, random_state=0).split(X))
    for train, test in splits:
        assert sorted([*train, *test]) == list(range(82))
        taken = np.bincount(clusters[test], minlength=11)
        np.testing.assert_array_equal(taken, np.round(np.bincount(clusters) / 3))
    assert not np.array_equal(splits[0][1], splits[1][1])
    np.testing.assert_array_equal(splits[0][1], next(ClusterSplit(random_state=0).split(X))[1])


@pytest.mark.parametrize(
    ("splitter", "rows", "groups", "cause"),
    [
        (ClusterSplit(), 5, None, "needs more rows"),
        (ClusterSplit(test_size=1), 50, None, "test_size=1"),
        (ClusterSplit(test_size=0.01), 20, None, "too small"),
        (ClusterSplit(), 20_000, None, "GiB"),
        (ClusterSplit(), 20, [1] * 20, "both sides"),
        (GrowingBatchSplit(), 3, None, "needs groups"),
        (GrowingBatchSplit(), 3, [1, 1, 1], "no batch to test"),
        (GrowingBatchSplit(), 3, [1, None, 2], "missing on 1"),
    ],
)
def test_splitters_refuse(splitter, rows, groups, cause):
    with pytest.raises(ValueError, match=cause):
        next(splitter.split(correlated(rows), groups=groups))


def test_growing_batches_count_in_order_of_appearance():
    splits = GrowingBatchSplit().split(np.zeros((5, 1)), groups=["F9", "F10", "F9", "F1", "F10"])
    expected = [([0, 2], [1, 4]), ([0, 1, 2, 4], [3])]
    assert [(a.tolist(), b.tolist()) for a, b in splits] == expected


def test_groups_are_routed_through_a_pipeline():
    data = datasets.simulate_fermenter()
    with sklearn.config_context(enable_metadata_routing=True):
        selector = ConsistentCorrelationSelector().set_fit_request(groups=True)
        model, params = make_pipeline(selector, LinearRegression()), {"groups": data.table["batch"]}
        scores = cross_val_score(model, data.X, data.y, cv=GrowingBatchSplit(12), params=params)
    assert len(scores) == 3
    assert scores.min() > 0.9


INPUTS = pd.DataFrame(np.random.default_rng(0).uniform(size=(200, 4)), columns=list("abcd"))


def test_sensitivity_flags_flat_jumping_and_broken_curves():
    def model(t):
        return np.sin(6 * t["a"]) + 1e-3 * t["b"] + (t["c"] > 0.5) + t["d"].where(t["d"] < 0.9)

    result = sensitivity(model, INPUTS)
    assert (result.flat, result.jumping) == (["b"], ["c", "d"])


def test_sensitivity_of_a_linear_model_has_its_slopes():
    X = INPUTS.to_numpy()
    result = sensitivity(LinearRegression().fit(X, X @ [1, -2, 3, 4]), X, row=7, n_points=7)
    slopes = [np.polyfit(curve.values, curve.predictions, 1)[0] for curve in result.curves]
    np.testing.assert_allclose(slopes, [1, -2, 3, 4])
    np.testing.assert_array_equal(result.row, X[7])
    assert result.flat == result.jumping == []


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (np.sin, {}, "one number for each row"),
        ("bp", {}, "model='bp'"),
        (np.sin, {"row": 200}, "row=200"),
        (np.sin, {"n_points": 3}, "n_points=3"),
    ],
)
def test_sensitivity_refuses(model, options, cause):
    with pytest.raises(ValueError, match=cause):
        sensitivity(model, INPUTS, **options)
