"""The journal, the steps and the config, with SQLite for a server."""

import re
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pybiooptim as pbo
from pybiooptim.service import journal
from pybiooptim.service import model as model_module
from pybiooptim.service.config import read_config
from pybiooptim.service.plant import Plant
from pybiooptim.storage import locked, rollback, save_version
from tests.cli.commands import run
from tests.service import plant
from tests.service.plant import INPUTS, PASSWORD, TARGET, assert_same, edit_config, record, serving

sql = pytest.importorskip("pybiooptim.service.adapters.sql")

CONFIG = """
url = "sqlite:///plant.db"
poll = "1ms"
wait = "100D"
[readings]
table = "history"
time = "time"
long = ["tag", "value"]
[lab]
table = "lab"
[answers]
table = "answers"
"""


def query(statement):
    with closing(sqlite3.connect("plant.db")) as connection, connection:
        cursor = connection.execute(statement)
        return pd.DataFrame(cursor, columns=[own[0] for own in cursor.description or ()])


def insert(**tables):
    with closing(sqlite3.connect("plant.db")) as connection, connection:
        for name, table in tables.items():
            table.to_sql(name, connection, if_exists="append", index=False)


def results():
    return query("SELECT * FROM answers ORDER BY time, batch")


def serve_all(count=None):
    with serving() as service:
        service.until(lambda: count is None or len(results()) >= count)
    return results()


def use_rows():
    edit_config('table = "history"\ntime = "time"\nlong = ["tag", "value"]', 'table = "rows"')
    edit_config('table = "lab"', 'table = "rows"')


@pytest.fixture(autouse=True)
def database(sensor):
    Path("plant.toml").write_text(CONFIG)
    insert(history=plant.scattered()[:0], lab=record()[1][["date", TARGET]][:0])


def test_tags_are_gathered_as_the_reader_gathers_them(monkeypatch):
    monkeypatch.setattr(sql, "ROWS_AT_ONCE", 97)
    past, month = (
        part.melt("date", INPUTS, "tag").rename(columns={"date": "time"}) for part in record()
    )
    rng = np.random.default_rng(1)
    month = month.sample(1500, replace=True, random_state=0)
    month["time"] -= pd.to_timedelta(rng.integers(4, size=len(month)) * 30, unit="min")
    month["value"] *= rng.uniform(0.9, 1.1, len(month))
    month = month.sort_values("time", kind="stable")
    tables = []
    for part in (past, month):
        part.to_csv("tags.csv", index=False)
        tables.append(pbo.read_table("tags.csv", long=("tag", "value"), step="4h"))
    labs = record()[0].set_index("date")[TARGET]
    sensor = pbo.SoftSensor(TARGET, INPUTS, "time", lab_delay="8h", verbose=False)
    sensor.fit(tables[0].assign(**{TARGET: tables[0]["time"].map(labs)})[:-1]).save("cod.pbo")
    edit_config('table = "lab"', 'table = "lab"\ntime = "date"')
    insert(history=month)
    answers, expected = serve_all(len(tables[1]) - 2), tables[1][:-2]
    assert_same(answers[: len(expected)], sensor.replay(expected))
    assert pd.to_datetime(answers["time"])[: len(expected)].tolist() == expected["time"].tolist()


class Killed(BaseException):
    pass


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (journal.Journal, "hold"),
        (model_module, "save_version"),
        (journal.Journal, "settle"),
        (sql.Database, "send"),
        (journal.Journal, "sent"),
    ],
)
def test_a_kill_between_any_two_writes_loses_and_repeats_nothing(owner, name, sensor, monkeypatch):
    def kill(*_):
        raise Killed

    first, second, _ = plant.thirds()
    insert(history=first[0], lab=first[1])
    with monkeypatch.context() as patch, pytest.raises(Killed):  # noqa: PT012
        patch.setattr(owner, name, kill)
        serve_all()
    insert(history=second[0], lab=second[1])
    month = record()[1][: second[2]]
    assert_same(serve_all(len(month)), sensor.replay(month))
    plant.assert_has_learned(month)


def test_what_came_together_outlives_a_kill_together(sensor, monkeypatch):
    add = journal.Journal.add

    def add_and_kill(*given):
        if add(*given):
            raise Killed

    values, labs, count = next(plant.thirds())
    insert(history=values, lab=labs)
    with monkeypatch.context() as patch, pytest.raises(Killed):  # noqa: PT012
        patch.setattr(journal.Journal, "add", add_and_kill)
        serve_all()
    for table in ("history", "lab"):
        query(f"DELETE FROM {table}")
    assert_same(serve_all(count), sensor.replay(record()[1][:count]))


def test_a_step_waits_for_a_silent_tag_and_learns_it_late_without_a_second_answer():
    edit_config('wait = "100D"', 'wait = "1h"\nlookback = "1D"')

    def add(tag, time, value):
        insert(history=pd.DataFrame({"time": [f"2025-02-10T{time}"], "tag": tag, "value": value}))

    add("flow", "01:00", 3000)
    add("flow", "02:30", 3100)
    assert serve_all().empty
    add("flow", "02:59:59.9", 3200)
    first = serve_all(1)  # the last tenth of a second passes in silence
    assert first["status"].tolist() == ["missing_input"]
    add("in_cod", "01:10", 400)
    add("flow", "01:20", 3400)
    add("flow", "03:30", 3300)
    pd.testing.assert_frame_equal(serve_all(), first)
    assert pbo.load("cod.pbo").memory_.rows.x[-1].tolist() == [3200, 400]


def test_a_lab_value_is_corrected_by_the_table_but_stays_forgotten_if_unchanged():
    values, labs, count = next(plant.thirds())
    insert(history=values, lab=labs)
    serve_all(count)
    labs[-1:].to_csv("wrong.csv", index=False)
    run("forget cod.pbo wrong.csv")
    query(f"UPDATE lab SET out_cod = '<30' WHERE date = '{labs['date'].iloc[0]}'")
    serve_all()
    learned = pbo.load("cod.pbo").memory_.labs.y[1 - len(labs) :]
    assert learned.tolist() == [15, *labs[TARGET][1:-1]]


def test_after_a_rollback_the_model_is_taught_what_it_missed(sensor):
    first, second, third = plant.thirds()
    with serving() as service:
        insert(history=first[0], lab=first[1])
        service.until(lambda: len(results()) == first[2])
        other = pbo.SoftSensor(TARGET, ["flow"], "date", lab_delay="8h", verbose=False)
        other.fit(pd.concat([record()[0], record()[1][: first[2]]]))
        with locked("cod.pbo"):
            save_version(other, "cod.pbo", "refit")
        insert(history=second[0], lab=second[1])
        service.until(lambda: len(results()) == second[2])
        rollback("cod.pbo", to="refit")
        service.until(lambda: service.model.version == results()["version"][0])
        insert(history=third[0], lab=third[1])
        service.until(lambda: len(results()) == third[2])
    month, answers = record()[1][: third[2]], results()
    between, expected = slice(first[2], second[2]), sensor.replay(month)
    assert_same(answers[between], other.replay(month[between]))
    assert_same(answers[between.stop :], expected[between.stop :])
    assert answers["version"].nunique() == 2
    plant.assert_has_learned(month)


def test_bad_cells_and_a_mistyped_year_stop_nothing(sensor, logged):
    use_rows()
    month = record()[1][:60]
    rows = month.astype(object).assign(date=month["date"].astype(str), quality="Good")
    rows.loc[5, "flow"], rows.loc[7, "quality"] = "I/O Timeout", "Bad"
    strays = rows[:3].assign(date=["2052-02-11 00:00:00", "yesterday", None])
    insert(rows=pd.concat([rows[:30], strays]))
    serve_all(30)
    insert(rows=rows[30:])
    month.loc[5, "flow"], month.loc[7, INPUTS] = np.nan, np.nan
    assert_same(serve_all(60), sensor.replay(month))
    assert "I/O Timeout" in logged()
    assert "dated ahead" in logged()


@pytest.mark.parametrize("stamps", ["unix", "text in utc", "clock time"])
def test_a_sensor_with_a_zone_goes_through_the_night_that_the_clocks_change(stamps):
    use_rows()
    past, month = (
        p.assign(date=(p["date"] + pd.Timedelta("46D")).dt.tz_localize("UTC")) for p in record()
    )
    sensor = pbo.SoftSensor(TARGET, INPUTS, "date", lab_delay="8h", verbose=False).fit(past)
    sensor.save("cod.pbo")
    month = month[:50]
    edit_config("poll", 'timezone = "Europe/Berlin"\npoll')
    given = {
        "unix": month["date"].dt.as_unit("ms").astype("int64"),
        "text in utc": month["date"].dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "clock time": month["date"].dt.tz_convert("Europe/Berlin").dt.tz_localize(None),
    }
    insert(rows=month.assign(date=given[stamps]))
    answers = serve_all(50)
    assert_same(answers, sensor.replay(month))
    assert pd.to_datetime(answers["time"], utc=True).tolist() == month["date"].tolist()


def test_several_targets_a_text_input_and_a_limit():
    sensor, month = plant.two_targets()
    edit_config('table = "lab"', 'table = "results"\nlong = ["analyte", "result"]')
    query("DROP TABLE history")
    query("CREATE TABLE history (time, tag, value)")
    values = month.melt("date", ["in_cod", "line"], "tag").rename(columns={"date": "time"})
    earlier = values[values["tag"] == "line"].assign(value="A")
    earlier["time"] -= pd.Timedelta("1h")
    insert(results=month.melt("date", [TARGET, "ss"], "analyte", "result").dropna())
    insert(history=pd.concat([earlier, values]))
    answers = serve_all(80)
    for target in sensor.target:
        own, expected = answers[answers["target"] == target], sensor.replay(month)[target]
        assert_same(own, expected)
        np.testing.assert_allclose(own["p_above"], expected["p_above"], rtol=1e-5)


def test_a_sensor_that_counts_a_batchs_age():
    use_rows()
    table = pd.concat(record(), ignore_index=True)[:300]
    table = table.assign(run=table.index // 30, hours=table.index % 30 * 2.0)
    table[TARGET] = table[TARGET].interpolate().where(table.index % 3 == 0)
    sensor = pbo.SoftSensor(TARGET, INPUTS, "hours", "run", 4, "ls-svm", verbose=False)
    sensor.fit(table[:270]).save("cod.pbo")
    rows = table[270:].assign(time=pd.Timestamp.now().floor("s") + pd.to_timedelta(range(30), "s"))
    insert(rows=rows)
    answers = serve_all(30)
    assert_same(answers, sensor.replay(rows))
    assert set(answers["batch"]) == {"9"}


def test_the_journal_keeps_only_what_is_recent_or_undelivered(monkeypatch, logged):
    monkeypatch.setattr(journal, "MOST_UNSENT", 25)
    edit_config("poll", 'lab_lookback = "2D"\npoll')
    values, labs, count = next(plant.thirds())
    insert(history=values, lab=labs)
    answers = serve_all(25)
    assert (
        pd.to_datetime(answers["time"]).tolist() == record()[1]["date"][count - 25 : count].tolist()
    )
    assert "the oldest are dropped" in logged()
    with closing(sqlite3.connect(".cod.pbo.journal")) as connection:
        assert connection.execute("SELECT count(*) FROM value").fetchone()[0] < 15


def test_a_damaged_model_is_waited_for(sensor, logged):
    values, labs, count = next(plant.thirds())
    with serving() as service:
        Path("cod.pbo").write_bytes(Path("cod.pbo").read_bytes()[:500])
        insert(history=values, lab=labs)
        service.until(lambda: "damaged" in logged())
        sensor.save("cod.pbo")
        service.until(lambda: len(results()) == count)


def test_a_model_is_served_by_one_process_at_a_time():
    with serving() as service, pytest.raises(ValueError, match="another `run`"):
        Plant(read_config(Path("plant.toml")), service.model)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("sqlite:///", f"postgresql://me:{PASSWORD}@127.0.0.1/", "must hold no password"),
        ("plant.db", f"plant.db?password={PASSWORD}", "must hold no password"),
        ("poll", f'password = "{PASSWORD}"\npoll', "Did you mean password_env"),
        ("poll", f'password_env = "{PASSWORD}"\npoll', "is not set"),
        ("poll", f"password = {PASSWORD}\npoll", "line 3"),
        ("poll", 'trust = "nowhere.pem"\npoll', "not a file"),
        ("poll", 'timezone = "Mars"\npoll', "zone's name"),
        ('"1ms"', "10", "poll must be text"),
        ('"1ms"', '"0s"', "above zero"),
        ('"1ms"', '"often"', "a duration"),
        ("sqlite:///", "mysql://127.0.0.1/", "Only PostgreSQL's certificates"),
        ("sqlite:///", "", "url or its driver"),
        ('[answers]\ntable = "answers"', "", r"section \[answers\]"),
        ('table = "answers"', 'table = "History"', "would write to what"),
        ('table = "answers"', 'table = "set_points"', "not one for answers"),
        ('table = "history"', 'table = "histroy"', "no table 'histroy'"),
        ('table = "history"', 'tabel = "history"', "Did you mean table"),
        ('"value"]', '"valu"]', "Did you mean 'value'"),
        ('"value"]', '"value"]\ntags = { flwo = "FT" }', "Did you mean 'flow'"),
    ],
)
def test_a_mistake_in_the_config_is_named_and_no_password_is_shown(old, new, words):
    query("CREATE TABLE set_points (time, value)")
    edit_config(old, new)
    with pytest.raises(ValueError, match=words) as caught:
        serve_all()
    assert PASSWORD not in str(caught.value)


@pytest.mark.parametrize("before", [r"ExecStart=\S*", r"/c \S*"], ids=["systemd", "windows"])
def test_the_start_up_recipes_command_lines(before, start):
    page = (plant.ROOT / "docs" / "service.md").read_text(encoding="utf-8")
    arguments = re.search(rf"{before}pybiooptim run (.*?)( 2>>.*)?\n", page)[1]
    values, labs, count = next(plant.thirds())
    insert(history=values, lab=labs)
    service = start(*shlex.split(arguments))
    service.until(Path("cod.html").exists)
    assert len(results()) == count
