import pandas as pd
import pytest

import pybiooptim as pbo
from tests.cli.commands import run

FACTORS = "--factor heat=26:38 --factor feeds=1:5:2 --factor sugar=glucose,starch --factor ph=7"
BOUNDS = {"heat": (26, 38), "feeds": [1, 3, 5], "sugar": ["glucose", "starch"], "ph": 7}
SUGGEST = f"suggest --target titre {FACTORS}"


def test_a_sheet_is_planned_filled_in_and_continued():
    run(f"{SUGGEST} -n 8 --out first.csv")
    runs = pd.read_csv("first.csv")
    assert list(runs) == [*BOUNDS, "titre"]
    waiting = run(f"{SUGGEST} first.csv").table
    pd.testing.assert_frame_equal(waiting[list(BOUNDS)], pbo.suggest(runs, "titre", BOUNDS, rng=0))

    runs["titre"] = (runs["heat"] - 30).abs().round(2)
    runs.to_csv("first.csv", index=False, sep=";", decimal=",")
    run(f"{SUGGEST} first.csv --minimize --seed 3 --out second.csv")
    second = pd.read_csv("second.csv")
    expected = pbo.suggest(runs, "titre", BOUNDS, maximize=False, rng=3)
    pd.testing.assert_frame_equal(second[list(BOUNDS)], expected)

    rows = run(f"{SUGGEST} first.csv second.csv -n 2 --json").json["rows"]
    expected = pbo.suggest(pd.concat([runs, second]), "titre", BOUNDS, 2, rng=0)
    assert rows == expected.assign(titre=None).to_dict("records")


@pytest.mark.parametrize(
    ("given", "levels"),
    [
        ("x=0:0.3:0.1", {0, 0.1, 0.2, 0.3}),
        ("x=1e-13:3e-13:1e-13", {1e-13, 2e-13, 3e-13}),
        ("x=50,100", {50, 100}),
        ("x=-2:-1:1", {-2, -1}),
        ('x="1:2","1:3"', {"1:2", "1:3"}),
        ("x=+salt,none", {"'+salt", "none"}),
    ],
)
def test_levels(given, levels):
    assert set(run("suggest --target y -n 12 --factor", given).table["x"]) == levels


def test_levels_that_a_spreadsheet_would_run_are_read_back():
    line = "suggest --target y --factor x=+salt,-salt,=1,none"
    run(f"{line} -n 3 --out first.csv")
    assert len({*pd.read_csv("first.csv")["x"], *run(f"{line} -n 1 first.csv").table["x"]}) == 4


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("--factor heat", "must look like"),
        ("--factor heat=", "must look like"),
        ("--factor heat=26-38", "must look like"),
        ("--factor heat=26..38", "must look like"),
        ("--factor heat=5,5:7,5", "must look like"),
        ("--factor heat=38:26", "reversed"),
        ("--factor heat=1:5:0", "steps"),
        ("--factor heat=0:inf:1", "steps"),
        ("--factor heat=1:5 --factor heat=2:3", "twice"),
        ("--factor heat=1:5 -n 0", "--n 0"),
        ("--factor dose=1:5 jars.csv --out jars.csv", "would replace"),
        ("--factor heat=1:5 jars.csv", "no column 'heat'"),
    ],
)
def test_mistakes(more, message):
    assert message in run(f"suggest --target left {more}", status=1).err
