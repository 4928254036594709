"""Inputs that hold text."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import pybiooptim as pbo
from tests.sensor.plants import INPUTS, assert_same, rmse, sensor, stream, unordered

OFFSETS = {"Alum": 0.0, "Ferric": 3.0, "PACl": 1.0}


@cache
def plant(timed):
    table = stream(500, every=2, dead_time=0) if timed else unordered(300)
    salt = pd.Series(np.random.default_rng(3).choice(list(OFFSETS), len(table)))
    truth = table["truth" if timed else "y"] + salt.map(OFFSETS)
    table = table.assign(salt=salt, y=table["y"] + salt.map(OFFSETS))
    model = sensor(inputs=[*INPUTS, "salt"], time="t" if timed else None).fit(table[:-100])
    return model, table[-100:], truth[-100:]


@pytest.mark.parametrize("timed", [True, False])
def test_each_label_has_its_own_effect_however_it_is_typed(timed):
    model, later, truth = plant(timed)
    answer = model.replay(later)
    assert rmse(answer, truth) < 0.3
    assert (answer["status"] == "ok").mean() > 0.85
    for salt in (later["salt"].astype("category"), " " + later["salt"].str.upper()):
        assert_same(model.replay(later.assign(salt=salt)), answer, 0)


@pytest.mark.parametrize("timed", [True, False])
def test_a_new_label_is_unfamiliar_even_after_it_was_learned(timed):
    model, later, _ = plant(timed)
    answer = model.replay(later[:12].assign(salt="Lime", y=model.predict(later[:12])["prediction"]))
    assert answer["status"].iloc[0] == "unfamiliar"
    assert answer["reason"].str.count("the label of salt is new").eq(1).all()
    assert np.isfinite(answer["prediction"]).all()


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("blank", [None, ""])
def test_an_empty_label_is_missing(timed, blank):
    model, later, _ = plant(timed)
    answer = model.predict(later[:1].assign(salt=blank)).iloc[0]
    assert (answer["status"], answer["reason"].count("salt")) == ("missing_input", 1)


def test_a_label_that_stays_is_not_stuck():
    model, later, _ = plant(True)
    assert "stuck_input" not in set(model.predict(later.assign(salt="Alum"))["status"])


def test_labels_come_back_as_labels_and_are_explained_as_one_input():
    model, later, _ = plant(False)
    rows = model.typical_rows_
    assert set(rows["salt"]) == set(OFFSETS)
    np.testing.assert_allclose(model.steady_state(rows.to_numpy()), model.steady_state(rows))
    parts = model.explain(later)["salt"].groupby(later["salt"]).mean()
    assert (parts - parts["Alum"]).to_dict() == pytest.approx(OFFSETS, abs=0.2)


def test_a_setting_is_recommended_for_each_label():
    water = pd.DataFrame({"feed": 0.0, "salt": ["Alum", "PACl", "Lime"]})
    advice = plant(False)[0].recommend(water, "heat", (-2, 2), at_least=10.5, follows=[])
    assert advice["heat"][:2].tolist() == pytest.approx([0.8, -0.2], abs=0.3)
    assert advice["status"].tolist() == ["ok", "ok", "unfamiliar"]


def test_what_needs_numbers_says_so():
    model, later, _ = plant(False)
    with pytest.raises(ValueError, match="hold numbers"):
        model.recommend(later, "salt", (0, 1), at_most=3)
    with pytest.raises(ValueError, match="'salt' holds labels"):
        pbo.find_optimum(model)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: x.astype(object).mask(x.index % 5 > 0, "Bad"), "must hold numbers"),
        (lambda x: x.round().astype(str).str.replace(".", ","), "must hold numbers"),
        (lambda x: "sample " + x.index.astype(str), "150 different labels"),
    ],
)
def test_spoiled_numbers_and_free_text_do_not_pass_for_labels(spoil, message):
    table = unordered()
    with pytest.raises(ValueError, match=message):
        sensor().fit(table.assign(feed=spoil(table["feed"])))
