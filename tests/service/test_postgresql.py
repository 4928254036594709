"""The manual's SQL recipe against a real PostgreSQL."""

import shutil
import signal
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest

import pybiooptim as pbo
from tests.service import plant
from tests.service.plant import PASSWORD, edit_config, record, serving
from tests.service.servers import Server, program, spoil

psycopg = pytest.importorskip("psycopg")
sql = pytest.importorskip("psycopg.sql")
pytest.importorskip("sqlalchemy")

TAGS = {"flow": "FT101.PV", "in_cod": "AT102.PV"}


class PostgreSQL(Server):
    def set_up(self, initdb):
        self.certify()
        self.hand_over()
        assert not self.launch(
            initdb, "data", "-U", "admin", "-A", "trust", "-N", "-E", "UTF8"
        ).wait()
        rules = "host all admin 127.0.0.1/32 trust\nhost all sensor 127.0.0.1/32 scram-sha-256\n"
        (self.folder / "data" / "pg_hba.conf").write_text(rules)
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            "fsync": "off",  # a killed process loses nothing that the kernel has
            "dynamic_shared_memory_type": "mmap",
            "ssl": "on",
            "ssl_cert_file": self.folder / "server.pem",
            "ssl_key_file": self.folder / "server.key",
        }
        flags = (f"--{name}={value}" for name, value in settings.items())
        self.command = [Path(initdb).resolve().with_name("postgres"), "-D", "data", *flags]
        self.start()
        self.run(sql.SQL("CREATE USER sensor PASSWORD {}").format(PASSWORD), database="postgres")
        self.run("CREATE DATABASE plant", database="postgres")

    def answers(self):
        with suppress(psycopg.OperationalError):
            return self.run("SELECT 1", database="postgres")
        return False

    def run(self, statement, rows=None, database="plant"):
        where = {"host": "127.0.0.1", "port": self.port, "user": "admin", "dbname": database}
        with psycopg.connect(**where, autocommit=True, sslmode="disable") as connection:
            if rows is None:
                cursor = connection.execute(statement)
                return cursor.description and cursor.fetchall()
            with connection.cursor().copy(statement) as copy:
                for row in rows.itertuples(index=False):
                    copy.write_row([None if pd.isna(cell) else cell for cell in row])

    def results(self):
        names = ["time", "target", *plant.NUMBERS, "lab_age", "status", "quality", "version"]
        with suppress(psycopg.errors.UndefinedTable):
            rows = self.run(f"SELECT {', '.join(names)} FROM soft_sensor ORDER BY time")
            return pd.DataFrame(rows, columns=names)
        return pd.DataFrame()


@pytest.fixture(scope="module")
def running():
    initdb = program("initdb", "postgresql", *sorted(Path("/usr/lib/postgresql").glob("*/bin")))
    with PostgreSQL("nobody") as server:
        server.set_up(initdb)
        yield server
        server.process.send_signal(signal.SIGINT)  # which frees its shared memory
        server.process.wait()


@pytest.fixture
def database(running):
    running.start()
    running.run(
        """DROP SCHEMA public CASCADE; CREATE SCHEMA public; GRANT ALL ON SCHEMA public TO sensor;
        CREATE TABLE history (stamp timestamp, tag text, value float8, quality int DEFAULT 192);
        CREATE TABLE lab (sampled timestamp, out_cod numeric);
        GRANT SELECT ON history, lab TO sensor"""
    )
    shutil.copy(running.folder / "ca.pem", "plant-ca.pem")
    plant.recipe("postgresql", running.port)
    return running


def insert(database, values, labs):
    database.run("COPY lab FROM STDIN", labs)
    database.run("COPY history (stamp, tag, value) FROM STDIN", values.replace({"tag": TAGS}))


def test_a_month_gives_replays_answers_although_server_and_service_are_killed(
    database, sensor, start
):
    first, second, third = plant.thirds()
    service = start("cod.pbo", "--config", "plant.toml", "--report", "cod.html")
    insert(database, *first[:2])
    service.until(lambda: len(database.results()) == first[2])
    database.kill()
    service.until_logged("will be tried again")
    database.start()
    saved = Path("cod.pbo").read_bytes()
    insert(database, *second[:2])
    service.until(lambda: Path("cod.pbo").read_bytes() != saved)
    service.kill()
    insert(database, *third[:2])
    database.kill()
    failures = service.log.count("will be tried again")
    service.start().until_logged("will be tried again", failures + 1)
    database.start()
    service.until(lambda: len(database.results()) == third[2])
    service.process.terminate()
    assert service.process.wait() == 0

    month, answers = record()[1][: third[2]], database.results()
    expected = sensor.replay(month)
    plant.assert_same(answers, expected)
    assert answers["time"].tolist() == month["date"].tolist()
    assert answers["lab_age"].tolist() == expected["lab_age"].dt.total_seconds().tolist()
    assert ((answers["quality"] == "good") == (expected["status"] == "ok")).all()
    plant.assert_has_learned(month)
    assert Path("cod.html").exists()
    plant.assert_no_password()


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("another authority", "certificate verify failed"),
        ("no authority", "certificate"),
        ("another host", "does not match host name"),
        ("a weaker mode in the url", "certificate verify failed"),
        ("password", "password authentication failed"),
    ],
)
def test_a_server_or_a_password_that_is_wrong_gets_nothing(
    database, fault, words, logged, monkeypatch
):
    insert(database, *next(plant.thirds())[:2])
    spoil(fault, monkeypatch)
    if "mode" in fault:
        edit_config('/plant"', '/plant?sslmode=disable"')
    with serving() as service:
        service.until(lambda: words in logged())
    assert database.results().empty
    plant.assert_no_password(logged())


def test_verification_can_be_declined(database):
    edit_config('trust = "plant-ca.pem"', "verify = false")
    insert(database, *next(plant.thirds())[:2])
    with serving() as service:
        service.until(lambda: len(database.results()))


def test_names_are_never_run_as_sql(database):
    odd = {
        "date": 'when"; DROP TABLE lab; --',
        "flow": "flow %(x)s :y ? %s",
        "in_cod": "'); DELETE FROM lab; --",
        "out_cod": '出水 "COD"\'',
    }
    table, answers = 'wide"; DROP TABLE lab; --', 'a%s"; DROP TABLE lab; --'
    past, month = (part.rename(columns=odd) for part in record())
    month, (time, *inputs, target) = month[:30], odd.values()
    sensor = pbo.SoftSensor(target, inputs, time, lab_delay="8h", verbose=False).fit(past)
    sensor.save("cod.pbo")
    names = [sql.Identifier(name) for name in (table, *odd.values())]
    create = "CREATE TABLE {0} ({1} timestamptz, {2} float8, {3} float8, {4} float8); "
    database.run(sql.SQL(create + "GRANT SELECT ON {0} TO sensor").format(*names))
    database.run("ALTER TABLE lab OWNER TO sensor; INSERT INTO lab VALUES (NULL, 1)")
    zoned = month.assign(**{time: month[time].dt.tz_localize("Asia/Shanghai")})
    database.run(sql.SQL("COPY {} FROM STDIN").format(names[0]), zoned)
    top = Path("plant.toml").read_text().partition("[readings]")[0]
    sections = {"readings": table, "lab": table, "answers": answers}
    tables = "".join(f"[{role}]\ntable = '{name}'\n" for role, name in sections.items())
    Path("plant.toml").write_text(f'timezone = "Asia/Shanghai"\n{top}{tables}')
    query = sql.SQL("SELECT prediction, lower, upper, status, target FROM {} ORDER BY time")
    with serving() as service:
        rows = service.until(lambda: database.run(query.format(sql.Identifier(answers))))
    found = pd.DataFrame(rows, columns=[*plant.NUMBERS, "status", "target"])
    plant.assert_same(found, sensor.replay(month))
    assert set(found["target"]) == {target}
    assert database.run("SELECT count(*) FROM lab") == [(1,)]


def test_a_tag_is_a_value_and_no_part_of_the_query(database, logged):
    edit_config('"FT101.PV"', "\"x') OR ('1' = '1\"")
    values, labs, count = next(plant.thirds())
    insert(database, values.replace({"tag": {"flow": "x') OR ('1' = '1"}}), labs)
    with serving() as service:
        service.until(lambda: len(database.results()) == count)
    assert "missing_input" not in set(database.results()["status"])


def test_answers_wait_for_the_right_to_insert_them(database, sensor, logged):
    values, labs, count = next(plant.thirds())
    with serving() as service:
        service.turn()
        database.run(
            "ALTER TABLE soft_sensor OWNER TO admin; GRANT SELECT ON soft_sensor TO sensor"
        )
        database.run("REVOKE CREATE ON SCHEMA public FROM sensor")
        insert(database, values, labs)
        service.until(lambda: "permission denied" in logged())
    database.run("GRANT INSERT ON soft_sensor TO sensor")
    with serving() as service:
        service.until(lambda: len(database.results()) == count)
    plant.assert_same(database.results(), sensor.replay(record()[1][:count]))
