"""Composites, several targets, labels, limits and forecasts, through the commands."""

import numpy as np
import pandas as pd
import pytest

import pybiooptim as pbo
from tests.cli.commands import run

FIT = (
    "fit readings.csv --lab days.csv --time date --target out_cod,ss --inputs flow,in_cod,line "
    "--lab-delay out_cod=8h,ss=1D --model ls-svm --coverage 0.8 --out two.pbo"
)


@pytest.fixture
def days():
    for prefix in ("", "new-"):
        readings = pd.read_csv(f"{prefix}readings.csv", parse_dates=["date"])
        readings["line"] = np.where(readings["date"].dt.day % 3, "east", "west")
        readings.to_csv(f"{prefix}readings.csv", index=False)
        means = readings.groupby(readings["date"].dt.date)["in_cod"].mean()
        ss = (means / 30).round(1).astype(object).mask(means < means.quantile(0.2), "<9")
        pd.DataFrame({"out_cod": means / 10, "ss": ss}).to_csv(f"{prefix}days.csv")


def test_a_sheet_of_daily_composites_goes_from_the_fit_to_the_daily_job(days):
    assert "--lab-covers 24h" in run(FIT, status=1).err
    scores = run(f"{FIT} --lab-covers 24h --limit ss=12 --json").json
    assert scores["out_cod"]["normalized_rmse"]["sensor"] < 0.2
    assert (scores["out_cod"]["lab_delay"], scores["ss"]["lab_delay"]) == ("8 h", "1 d")
    expected = pbo.load("two.pbo").predict(pbo.read_table("new-readings.csv"))
    rows = run("predict two.pbo new-readings.csv").table
    np.testing.assert_allclose(rows["ss_p_above"], expected["ss"]["p_above"])
    assert "out_cod_p_above" not in rows
    said = run("update two.pbo new-readings.csv --lab new-days.csv --limit out_cod=40 --json").json
    assert said["update"]["ss"]["labs_new"] == 3
    assert set(said["health"]["targets"]) == {"out_cod", "ss"}
    assert len(said["rows"]) == len(rows)
    assert 0 <= said["rows"][0]["out_cod_p_above"] <= 1
    assert run("info two.pbo --json").json["lab_covers"] == "24h"
    assert list(run("forecast two.pbo 2").table)[:2] == ["date", "out_cod_prediction"]


def test_forecast_and_explain_give_what_python_gives():
    sensor, readings = pbo.load("cod.pbo"), pbo.read_table("new-readings.csv")
    readings[["date", "flow"]].to_csv("plan.csv", index=False)
    expected = sensor.forecast("1D", readings[["date", "flow"]], limit=40)
    rows = run("forecast cod.pbo 1D --plan plan.csv --limit 40").table
    assert pd.to_datetime(rows["date"]).tolist() == expected.index.tolist()
    np.testing.assert_allclose(rows[["upper", "p_above"]], expected[["upper", "p_above"]])
    parts = run("explain cod.pbo new-readings.csv").table.drop(columns="date")
    np.testing.assert_allclose(parts, sensor.explain(readings))
    assert "cod=125" in run("forecast cod.pbo 1 --limit high", status=1).err


def test_two_targets_are_recommended_and_exported():
    jars = pd.read_csv("jars.csv")
    sludge = (jars["dose"] / 10).astype(object).mask(jars["dose"] < 10, "<1")
    jars = jars.assign(sludge=sludge, salt=np.where(jars.index % 2, "alum", "ferric"))
    jars.to_csv("jars.csv", index=False)
    run("fit jars.csv --target left,sludge --inputs in_cod,dose,salt --model ls-svm --out two.pbo")
    sensor, limits = pbo.load("two.pbo"), {"left": 8, "sludge": 4}
    expected = sensor.recommend(jars, "dose", (0, 80), limits, follows=[])
    line = 'recommend two.pbo jars.csv --adjust dose --within 0,80 --follows ""'
    rows = run(f"{line} --at-most left=8,sludge=4").table
    assert [*rows][:2] + [*rows][-3:] == [
        "dose",
        "left_prediction",
        "sludge_upper",
        "status",
        "reason",
    ]
    assert rows["dose"].notna().any()
    np.testing.assert_allclose(rows["dose"], expected["dose"])
    assert run("export two.pbo --json").json["inputs"][2:] == ["salt=alum", "salt=ferric"]
    x = pd.get_dummies(jars[["in_cod", "dose", "salt"]]).to_numpy(float)
    onnxruntime = pytest.importorskip("onnxruntime")
    (upper,) = onnxruntime.InferenceSession("two.onnx").run(["sludge_upper"], {"inputs": x})
    np.testing.assert_allclose(upper, sensor.predict(jars)["sludge"]["upper"], 1e-6)
