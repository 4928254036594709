"""Several targets in one sensor give what separate sensors give."""

from copy import copy
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import pybiooptim as pbo
from tests.sensor.plants import INPUTS, NUMBERS, assert_same, sensor, stream

DELAYS = {"y": 6, "z": 20}


@cache
def table():
    rows = stream(400)
    return rows.assign(z=(50 - 3 * rows["heat"] + np.sin(rows["t"])).where(rows["t"] % 5 == 0))


@cache
def _fitted(target):
    delay = DELAYS.get(target, DELAYS)
    return sensor(target=target or list(DELAYS), time="t", lab_delay=delay).fit(table()[:300])


def fitted(target=None):
    return copy(_fitted(target))


@pytest.mark.parametrize("target", DELAYS)
def test_each_part_is_what_that_target_gives_alone(target):
    both, alone, later = fitted(), fitted(target), table()[300:]
    for method in ("predict", "replay", "explain", "steady_answers"):
        assert_same(getattr(both, method)(later)[target], getattr(alone, method)(later), 0)
    assert both.replay(later)[target]["lab_age"].min() == DELAYS[target]
    assert both.scores_[target] == alone.scores_
    for row in later[:6].to_dict("records"):
        assert both.step(row)[target] == alone.step(row)
    assert_same(both.forecast(2)[target], alone.forecast(2), 0)
    assert both.health()[target] == alone.health()
    assert both.last_update_[target] == alone.last_update_


def test_a_limit_may_be_for_one_target():
    answer = fitted().predict(table()[300:], limit={"Z": 50})
    assert [name for name in answer if name[1] == "p_above"] == [("z", "p_above")]
    assert fitted().backtest({"z": 50})["y"] is None


def test_a_sheet_or_a_step_may_have_only_some_targets():
    both, later = fitted(), table()[300:]
    both.update(later[["t", *INPUTS]]).update(later[["t", "z"]].dropna())
    assert (both.last_update_["y"].labs_new, both.last_update_["z"].labs_new) == (0, 20)
    both.step({"t": 396, "y": 20.0})
    assert (both.last_update_["y"].labs_new, both.last_update_["z"].labs_new) == (1, 0)


def test_forgetting_one_target_leaves_the_other():
    later = table()[300:]
    both, z = fitted().update(later[:60]), fitted("z").update(later[:60])
    y = fitted("y").update(later[:60].assign(y=later["y"].mask(later["t"] == 340)))
    answer = both.forget(later.loc[[340], ["t", "y"]]).predict(later[60:])
    assert_same(answer["y"], y.predict(later[60:]))
    assert_same(answer["z"], z.predict(later[60:]))
    with pytest.raises(ValueError, match="no lab value"):
        both.forget(later.loc[[341], ["t"]])


def test_a_refusal_for_one_target_changes_none():
    both, later = fitted(), table()[300:]
    before = both.predict(later)
    with pytest.raises(ValueError, match="'z' must hold numbers"):
        both.update(later.assign(z="high"))
    assert_same(both.predict(later), before, 0)


def test_one_unwell_target_makes_the_sensor_unwell():
    later = table()[300:]
    health = fitted().update(later.assign(z=later["z"] + 100 * np.cos(later["t"]))).health()
    assert (health.ok, health["y"].ok) == (False, True)
    assert health.reasons
    assert all(reason.startswith("z: ") for reason in health.reasons)


def test_a_refit_with_one_target_leaves_nothing_of_the_others():
    both = clone(fitted()).fit(table()[:300]).set_params(target="y", lab_delay=6)
    assert list(both.fit(table()[:300]).predict(table()[300:]))[:3] == NUMBERS


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lab_delay": {"y": 1}}, "how long after its sample"),
        ({"lab_delay": {"y": 1, "z": 1, "w": 1}}, "no target"),
        ({"target": ["y", "Y"]}, "each column once"),
        ({"target": []}, "each column once"),
        ({"inputs": ["feed", "z"]}, "cannot also be an input"),
        ({"limit": {"y": "high"}}, "limit='high'"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        fitted().set_params(**settings).fit(table())


@cache
def jars():
    """More dose lowers `toc` all the way. `haze` is least at a dose that depends on the water."""
    rng = np.random.default_rng(0)
    raw, dose = rng.uniform(4, 8, 300), rng.uniform(0, 40, 300)
    rows = pd.DataFrame({"raw": raw, "dose": dose, "toc": raw - 0.12 * dose + 1})
    rows["haze"] = 1 + ((dose - 3 * raw) / 10) ** 2
    rows[["toc", "haze"]] += 0.01 * rng.normal(size=(300, 2))
    return pbo.SoftSensor(["toc", "haze"], ["raw", "dose"], verbose=False).fit(rows)


def test_one_setting_meets_the_limits_of_all_the_targets():
    water = pd.DataFrame({"raw": [4.2, 6.0, 7.8]})
    advice = jars().recommend(water, "dose", (0, 40), at_most={"toc": 4.7, "haze": 1.25})
    # The haze sets the first and the TOC the second. For the third, their ranges do not meet.
    assert advice["dose"][:2].tolist() == pytest.approx([7.6, 19.2], abs=0.8)
    assert advice["status"].tolist() == ["ok", "ok", "unreachable"]
    assert (advice["toc"]["upper"][:2] <= 4.7).all()
    assert (advice["haze"]["upper"][:2] <= 1.25).all()
    alone = jars().recommend(water, "dose", (0, 40), at_most={"haze": 1.25})
    assert_same(alone["haze"], jars().sensors_["haze"].recommend(water, "dose", (0, 40), 1.25))


def test_an_optimum_is_for_one_target():
    with pytest.raises(ValueError, match=r"sensors_\['toc'\]"):
        pbo.find_optimum(jars())
