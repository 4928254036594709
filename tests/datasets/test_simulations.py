import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.model_selection import KFold, cross_val_score

from pybiooptim import datasets

PAPERS = {  # rows, inputs, batches
    datasets.simulate_compost: (268, 6, 0),
    datasets.simulate_ditch: (82, 7, 0),
    datasets.simulate_fermenter: (900, 10, 15),
    datasets.simulate_digester: (160, 5, 4),
    datasets.simulate_coagulation: (1263, 8, 0),
}
ALL = [*PAPERS, datasets.simulate_plant_record]


@pytest.mark.parametrize("simulate", PAPERS)
def test_shape_follows_the_paper(simulate):
    data = simulate()
    batches = data.table[data.batch].nunique() if data.batch else 0
    assert (*data.X.shape, batches) == PAPERS[simulate]
    assert not data.table.duplicated([key for key in (data.batch, data.time) if key]).any()


@pytest.mark.parametrize("simulate", ALL)
def test_seeded_and_called_simulated(simulate):
    pd.testing.assert_frame_equal(simulate(3).table, simulate(3).table)
    assert not simulate(3).y.equals(simulate(4).y)
    assert simulate().name.startswith("simulated ")


@pytest.mark.parametrize("simulate", ALL)
def test_values_are_physical_on_any_seed(simulate):
    for seed in range(20):
        data = simulate(seed)
        assert np.isfinite(data.X).all(axis=None)
        assert (data.X >= 0).all(axis=None)
        assert (data.truth > 0).all()


@pytest.mark.parametrize("simulate", PAPERS)
def test_the_inputs_explain_the_target(simulate):
    data = simulate()
    trees, folds = ExtraTreesRegressor(20, random_state=0), KFold(3, shuffle=True, random_state=0)
    assert cross_val_score(trees, data.X, data.y, cv=folds).mean() > 0.3


def test_the_ditch_keeps_to_the_papers_ranges():
    table = datasets.simulate_ditch().table
    ranges = {
        "in_ss": (139, 1062),
        "in_cod": (109, 694),
        "sv30": (12, 93),
        "mlvss": (1107, 3484),
        "mlss": (2226, 6226),
        "out_cod": (16, 77),
    }
    for column, (low, high) in ranges.items():
        assert table[column].between(low, high).mean() > 0.9
        assert np.ptp(table[column]) > 0.6 * (high - low)


def test_the_plant_record_has_sparse_lab_values_and_dead_time():
    record = datasets.simulate_plant_record()
    assert set(record.table["date"][record.y.notna()].dt.hour) == {8, 20}
    assert 200 < record.y.count() < 240
    feed, effluent = record.table["in_cod"].diff(), record.truth.diff()
    assert np.argmax([effluent.corr(feed.shift(lag)) for lag in range(8)]) == 3


def test_a_bad_length_is_refused():
    with pytest.raises(ValueError, match="days=0"):
        datasets.simulate_plant_record(days=0)
