"""A mistake gets one line and a failing status, and harms no file."""

import os

import pytest

import pybiooptim as pbo
from tests.cli.commands import FIT_JAR, FIT_PLANT, run

RECOMMEND = "recommend jar.pbo jars.csv --adjust dose"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*") if path.is_file()}


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("fitt", 2, "No such command"),
        ("fit jars.csv --target left --out a.pbo", 2, "--inputs"),
        (f"{FIT_JAR} --out a.pbo --coverage most", 2, "--coverage"),
        (f"{FIT_JAR} --out a.pbo --coverage 90", 1, "--coverage 90.0 is not allowed"),
        (f"{FIT_JAR} --out a.pbo --target lefd", 1, "Did you mean 'left'?"),
        (f"{FIT_JAR} --out a.pbo --batch dosse", 1, "Did you mean 'dose'?"),
        (f"{FIT_JAR} --out a.pbo --model svm", 1, "--model svm is not allowed"),
        (f"{FIT_JAR} --out a.pbo --lab lab.csv", 1, "needs --time"),
        (f"{FIT_JAR} --out a.pbo --lab-time sampled", 1, "--lab-time needs --lab"),
        (f"{FIT_PLANT} --out a.pbo --lab-delay 8", 1, "--lab-delay 8 is not allowed"),
        (f"{FIT_PLANT} --out lab.csv", 1, "would replace the input lab.csv"),
        (f"{FIT_JAR} --out a.pbo --report ./a.pbo", 1, "would replace the other output"),
        ("predict cod.pbo nowhere.csv", 1, "nowhere.csv"),
        ("predict nowhere.pbo jars.csv", 1, "nowhere.pbo: No such file"),
        ("predict jars.csv jar.pbo", 1, "jars.csv is not a pybiooptim model file"),
        ("predict cod.pbo jars.csv", 1, "There is no column"),
        ("predict jar.pbo jars.csv --out jar.pbo", 1, "would replace the input"),
        ("predict jar.pbo 'jar*.csv' --out jars.csv", 1, "would replace the input"),
        ("update cod.pbo", 1, "Give a file"),
        ("update cod.pbo jars.csv", 1, "There is no column"),
        ("update cod.pbo --lab new-readings.csv", 1, "no column 'out_cod'"),
        ("update cod.pbo new-readings.csv --out no/a.csv", 1, "a.csv: No such file"),
        (f"{RECOMMEND} --within 80 --at-most 2", 1, "two numbers"),
        (f"{RECOMMEND} --within 0,80", 1, "--at-most, --at-least or both"),
        ("export cod.pbo", 1, "time column cannot be exported"),
        ("export jar.pbo --out jar.pbo", 1, "would replace the input"),
        ("compare jars.csv --target left --inputs dose --models svm", 1, "svm is not allowed"),
        ("inspect readings.csv --target date", 1, "must hold numbers"),
        ("demo --figure a.doc", 1, "must end in"),
    ],
)
def test_a_mistake_gets_one_line(folder, line, status, words):
    before = contents(folder)
    outcome = run(line, status=status)
    assert (outcome.out, outcome.err.count("\n")) == ("", 1)
    assert outcome.err.startswith("Error: ")
    assert words in outcome.err
    assert contents(folder) == before


@pytest.mark.skipif(os.name != "posix", reason="needs links")
@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_known_under_another_name(link):
    link("jars.csv", "other.csv")
    assert "would replace" in run("predict jar.pbo jars.csv --out other.csv", status=1).err


@pytest.mark.parametrize("outputs", ["--out no/a.pbo", "--out .", "--out a.pbo --report no/a.html"])
def test_an_output_that_cannot_be_written_is_found_before_the_fit(monkeypatch, outputs):
    monkeypatch.setattr(pbo.SoftSensor, "fit", lambda *_: pytest.fail("The fit began."))
    assert run(f"{FIT_JAR} {outputs}", status=1).err.startswith("Error: ")


def test_an_interrupted_fit_leaves_the_old_model(folder, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = contents(folder)
    monkeypatch.setattr(pbo.SoftSensor, "fit", interrupt)
    run(f"{FIT_JAR} --out jar.pbo", status=130)
    assert contents(folder) == before


@pytest.mark.filterwarnings("default")
def test_a_warning_is_one_line_and_an_unbounded_interval_is_null():
    said = run(f"{FIT_JAR} --out a.pbo --coverage 0.999").err
    assert said.startswith("Warning: 82 held-out lab values are too few")
    assert run("predict a.pbo jars.csv --json").json["rows"][0]["upper"] is None
