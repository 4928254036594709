"""JSON lines in and out."""

import json
import os
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pybiooptim as pbo
from pybiooptim import report
from pybiooptim.service import model as model_module
from pybiooptim.service import serve
from pybiooptim.service.columns import matcher
from pybiooptim.service.page import Page, _is_ours
from pybiooptim.storage import locked, save_version, version_name
from tests.cli.commands import run
from tests.service import plant
from tests.service.plant import INPUTS, TARGET, assert_same, record


def objects(table):
    return [{k: v for k, v in row.items() if pd.notna(v)} for row in table.to_dict("records")]


def line(given):
    return (given if isinstance(given, bytes) else json.dumps(given, default=str).encode()) + b"\n"


def strict(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


@pytest.fixture
def answer(monkeypatch, capsys):
    """The answers of the service in this process, when all the lines are waiting."""

    def answer(lines, **options):
        Path("lines").write_bytes(b"".join(map(line, lines)).removesuffix(b"\n"))
        with open("lines") as stream:
            monkeypatch.setattr(sys, "stdin", stream)
            serve(Path("cod.pbo"), **options)
        return [strict(text) for text in capsys.readouterr().out.splitlines()]

    return answer


def ask(service, given):
    service.process.stdin.write(line(given))
    service.process.stdin.flush()
    return strict(service.process.stdout.readline())


def test_a_month_gives_replays_answers_although_the_service_is_killed(sensor, start):
    month = record()[1]
    lines, service = objects(month), start("cod.pbo")
    answers = [ask(service, own) for own in lines[:12]]
    service.process.stdin.write(b"".join(map(line, lines[12:200])))
    service.process.stdin.flush()
    answers += [strict(service.process.stdout.readline()) for _ in range(50)]
    service.kill()
    assert pd.Timestamp(pbo.load("cod.pbo").health().as_of) >= month["date"][len(answers) - 1]
    rest, _ = service.start().process.communicate(b"".join(map(line, lines[len(answers) :])))
    assert service.process.returncode == 0
    assert_same([*answers, *map(strict, rest.splitlines())], sensor.replay(month))
    plant.assert_has_learned(month)


def test_other_commands_work_meanwhile_and_nothing_is_lost(sensor, start):
    month = record()[1][:60]
    lines, service = objects(month), start("cod.pbo")
    for own in lines[:20]:
        ask(service, own)
    month[20:40].to_csv("between.csv", index=False)
    run("update cod.pbo between.csv")
    wrong = month[:20].dropna()[-1:]
    wrong.to_csv("wrong.csv", index=False)
    run("forget cod.pbo wrong.csv")
    run("health cod.pbo")
    answers = [ask(service, own) for own in lines[40:]]
    month = month.assign(**{TARGET: month[TARGET].drop(wrong.index)})
    assert_same(answers, sensor.replay(month)[40:])
    plant.assert_has_learned(month)

    other = pbo.SoftSensor(TARGET, ["flow"], "date", lab_delay="8h", verbose=False)
    other.fit(pd.concat([record()[0], month]))
    with locked("cod.pbo"):
        save_version(other, "cod.pbo", "refit")
    later = record()[1][60:61]
    said = ask(service, *objects(later))
    assert_same([said], other.replay(later))
    assert said["version"] == version_name(other) != version_name(sensor)
    run("rollback cod.pbo --to refit")
    expected = pbo.load("cod.pbo").replay(later := record()[1][61:62])
    assert_same([said := ask(service, *objects(later))], expected)
    assert said["version"] == version_name(sensor)


def test_a_refit_is_taken_up_and_the_page_beside_the_model_follows(start):
    """The target has come to follow the flow of six hours before, so the challenger wins."""
    month = record()[1].copy()
    month[TARGET] = (month["flow"].shift(3) / 20).where(month.index % 3 == 0)
    run("report cod.pbo")
    page, service = Path("cod.html").read_bytes(), start("cod.pbo")
    before = [ask(service, own) for own in objects(month[:2])][-1]
    month[:-2].to_csv("month.csv", index=False)
    run("update cod.pbo month.csv")
    refit = run("refit cod.pbo month.csv --json").json
    expected = pbo.load("cod.pbo").replay(month[-2:])
    answers = [ask(service, own) for own in objects(month[-2:])]
    assert_same(answers, expected)
    assert answers[0]["version"] == refit["version"] != before["version"]
    service.process.communicate()
    assert Path("cod.html").read_bytes() != page


def test_an_answer_suits_a_historian(sensor, answer):
    (reading,) = objects(record()[1][:1])
    (said,), stepped = answer([reading]), sensor.step(reading)
    assert said == {
        "date": "2025-02-10 00:00:00",
        "target": TARGET,
        **{name: float(f"{stepped[name]:.6g}") for name in plant.NUMBERS},
        "lab_age": stepped["lab_age"].total_seconds(),
        "status": "ok",
        "reason": "",
        "quality": "good",
        "version": version_name(sensor),
    }
    (said,) = answer([{"Date": "2025-02-10T02:00", "FLOW": "3000"}])
    assert (said["status"], said["quality"]) == ("missing_input", "bad")
    assert said["reason"].startswith("no reading of in_cod")


def assert_as_step(sensor, lines, answers):
    expected = pd.DataFrame([sensor.step(own) for own in lines])
    assert_same(answers, expected)
    np.testing.assert_array_equal(pbo.load("cod.pbo").memory_.labs.y, sensor.memory_.labs.y)


@pytest.mark.parametrize("covers", [None, "12h"])
def test_lines_that_wait_together_are_answered_as_one_by_one(sensor, answer, covers):
    """Results come later than they were due, and a reading and a result are corrected."""
    if covers:
        sensor.set_params(lab_covers=covers).fit(record()[0]).save("cod.pbo")
    month, lines = record()[1][:70], []
    for row, reading in enumerate(objects(month.drop(columns=TARGET))):
        lines += [reading, *objects(month[["date", TARGET]][max(row - 9, 0) : row][:1].dropna())]
    lines[30:30] = [lines[29] | {"flow": 2500.0}, lines[29] | {"flow": 4000.0}]
    lines[60:60] = [{"date": month["date"][40], TARGET: value} for value in (30.0, 45.0)]
    assert_as_step(sensor, lines, answer(lines))


@pytest.mark.parametrize("time", ["hours", "age", None])
def test_batches_and_rows_without_time(time, answer):
    table = pd.concat(record(), ignore_index=True)[:330]
    table = table.assign(run=table.index // 30, hours=table.index % 30 * 2.0)
    table["age"] = pd.to_timedelta(table["hours"], unit="h")
    table[TARGET] = table[TARGET].interpolate().where(table.index % 3 == 0)
    settings = {"batch": "run", "lab_delay": 0, "model": "ls-svm", "verbose": False}
    sensor = pbo.SoftSensor(TARGET, INPUTS, time, **settings).fit(table[:270])
    sensor.save("cod.pbo")
    rows = table[270:][["run", *filter(None, [time]), *INPUTS, TARGET]]
    assert_as_step(sensor, objects(rows), answer(objects(rows)))


def test_several_targets_with_a_text_input_and_a_limit(answer):
    sensor, month = plant.two_targets()
    *answers, refused = answer([*objects(month), b"?"])
    for target in sensor.target:
        own, expected = [each[target] for each in answers], sensor.replay(month)[target]
        assert_same(own, expected)
        np.testing.assert_allclose([a["p_above"] for a in own], expected["p_above"], rtol=1e-5)
        assert refused[target]["status"] == "refused"


def test_each_bad_line_gets_one_answer_and_spoils_no_other(sensor, answer):
    good = objects(record()[1][:40])
    bad = [b"", b"{", b"\xff", b"[" * 100_000, b" " * 3_000_000 + b"{}", [], 7, {}, {"other": 1}]
    bad += [good[20] | {"flow": own} for own in ("Bad", [1], {"a": 1}, 10**400, "\ud800")]
    bad += [good[20] | {"date": own} for own in ("soon", "2035-01-01", 5, "2025-02-12T00:00Z")]
    bad += [b'{"date": ' + b"[" * depth + b"]" * depth + b"}" for depth in (250, 980)]
    answers = answer([b"\xef\xbb\xbf" + line(good[0])[:-1] + b"\r", *good[1:20], *bad, *good[20:]])
    assert len(answers) == len(good) + len(bad)
    for said in answers[20 : 20 + len(bad)]:
        assert (said["status"], said["quality"], said["prediction"]) == ("refused", "bad", None)
        assert said["reason"]
    assert_same(answers[:20] + answers[20 + len(bad) :], sensor.replay(record()[1][:40]))
    plant.assert_has_learned(record()[1][:40])


def test_numbers_that_json_lacks_are_missing(answer):
    (said,) = answer([b'{"date": "2025-02-10", "flow": NaN, "in_cod": 1e999}'])
    assert said["status"] == "missing_input"


def test_what_could_not_be_saved_is_not_answered(answer, monkeypatch):
    def full_disk(*_):
        raise OSError(28, os.strerror(28))

    monkeypatch.setattr(model_module, "save_version", full_disk)
    (said,) = answer(objects(record()[1][:1]))
    assert said["status"] == "refused"
    assert os.strerror(28) in said["reason"]


def test_the_page_shows_the_last_state_and_its_failure_stops_nothing(answer, monkeypatch):
    shown = []

    def write_report(sensor, path):
        shown.append(sensor.health().as_of)
        raise RuntimeError("no fonts")

    monkeypatch.setattr(report, "write_report", write_report)
    assert len(answer(objects(record()[1][:9]), report=Path("page.html"))) == 9
    assert pd.Timestamp(shown[-1]) == record()[1]["date"][8]


def test_a_page_that_was_not_named_is_replaced_only_if_it_is_ours(sensor):
    def refreshed():
        with closing(Page(Path("cod.pbo"), None)) as page:
            page.refresh(sensor)
        return Path("cod.html").exists() and Path("cod.html").read_text(encoding="utf-8")

    assert not refreshed()
    Path("cod.html").write_text("notes on pybiooptim")
    assert refreshed() == "notes on pybiooptim"
    Path("cod.html").write_text("<footer>Made by pybiooptim 0.1")
    assert TARGET in refreshed()
    assert _is_ours(Path("cod.html"))


def test_a_key_that_could_mean_two_columns_is_given_to_neither():
    find = matcher(["Flow", "flow", "in_cod"])
    assert [find(key) for key in ("Flow", "flow", "In COD")] == ["Flow", "flow", "in_cod"]
    assert find("FLOW") is None
