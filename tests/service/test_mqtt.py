"""The manual's MQTT recipe against a real Mosquitto."""

import gc
import json
import shutil
import signal
import subprocess
import warnings

import pandas as pd
import pytest

import pybiooptim as pbo
from tests.service import plant
from tests.service.plant import PASSWORD, edit_config, record, serving, until
from tests.service.servers import Server, program, spoil

paho = pytest.importorskip("paho.mqtt.client")

SETTINGS = """
listener {port} 127.0.0.1
certfile server.pem
keyfile server.key
password_file passwords
acl_file rights
persistence true
persistence_location {folder}/
max_queued_messages 100000
log_dest stderr
log_type all
"""
RIGHTS = """
user plant
topic readwrite #
user sensor
topic read plant/#
topic write plant/soft/cod
"""


class Mosquitto(Server):
    def set_up(self):
        self.command = [program("mosquitto", "mosquitto", "/usr/sbin"), "-c", "settings"]
        self.certify()
        (self.folder / "settings").write_text(SETTINGS.format(**vars(self)))
        (self.folder / "rights").write_text(RIGHTS)
        (self.folder / "passwords").touch(0o600)
        adding = [program("mosquitto_passwd", "mosquitto"), "-b", self.folder / "passwords"]
        for account in (["plant", "plant"], ["sensor", PASSWORD]):
            subprocess.run([*adding, *account], check=True, capture_output=True)
        self.hand_over()
        self.start()
        self.heard, subscribed = [], []
        self.client = paho.Client(paho.CallbackAPIVersion.VERSION2, "plant", clean_session=False)
        self.client.on_message = lambda _, __, message: self.heard.append(message.payload)
        self.client.on_subscribe = lambda *_: subscribed.append(True)
        self.client.username_pw_set("plant", "plant")
        self.client.tls_set(str(self.folder / "ca.pem"))
        self.client.reconnect_delay_set(1, 1)
        self.client.connect("127.0.0.1", self.port)
        self.client.subscribe("plant/soft/#", qos=1)
        self.client.loop_start()
        until(lambda: subscribed)

    def publish(self, messages, retain=False):
        until(self.client.is_connected)
        texts = [
            (t, m if isinstance(m, bytes) else json.dumps(m, default=str)) for t, m in messages
        ]
        for sent in [self.client.publish(*each, qos=1, retain=retain) for each in texts]:
            sent.wait_for_publish(plant.PATIENCE)

    def save_and_kill(self):
        """What a broker had not written to its disk, no client can get back."""
        store = self.folder / "mosquitto.db"
        store.unlink(missing_ok=True)
        self.process.send_signal(signal.SIGUSR1)
        until(store.exists)
        self.kill()
        until(lambda: not self.client.is_connected())

    def results(self):
        """An answer may come twice, but never differently."""
        return [json.loads(text) for text in dict.fromkeys(list(self.heard))]


@pytest.fixture
def broker():
    with Mosquitto("nobody") as server:
        server.set_up()
        shutil.copy(server.folder / "ca.pem", "plant-ca.pem")
        plant.recipe("mqtts", server.port)
        yield server
        server.client.disconnect()
        server.client.loop_stop()


def messages(values, labs):
    yield from (("plant/lab", row) for row in labs.to_dict("records"))
    for time, tag, value in values.itertuples(index=False):
        yield f"plant/online/{tag}", {"time": time, "value": value}


def test_a_month_gives_replays_answers_although_broker_and_service_are_killed(
    broker, sensor, start
):
    first, second, third = plant.thirds()
    service = start("cod.pbo", "--config", "plant.toml")
    service.until_logged("Connected", 2)
    broker.publish(messages(*first[:2]))
    service.until(lambda: len(broker.results()) == first[2])
    broker.save_and_kill()
    service.until_logged("will be tried again")
    broker.start()
    broker.publish(messages(*second[:2]))
    service.until(lambda: len(broker.results()) == second[2])
    rest = list(messages(*third[:2]))
    broker.publish(rest[:200])
    service.kill()
    broker.publish(rest[200:])
    broker.save_and_kill()
    failures = service.log.count("will be tried again")
    service.start().until_logged("will be tried again", failures + 1)
    broker.start()
    service.until(lambda: len(broker.results()) >= third[2])

    month, answers = record()[1][: third[2]], broker.results()
    plant.assert_same(answers, sensor.replay(month))
    assert [pd.Timestamp(answer["time"]) for answer in answers] == month["date"].tolist()
    plant.assert_has_learned(month)
    plant.assert_no_password()
    published = {
        line.split("'")[1] for line in broker.log.splitlines() if "PUBLISH from pbo" in line
    }
    assert published == {"plant/soft/cod"}


def test_bad_messages_are_logged_and_skipped(broker, sensor, logged):
    values, labs, count = next(plant.thirds())
    stamp = str(values["time"].iloc[40])
    bad = [
        b"",
        b"\xff\xfe",
        b"{",
        b"[" * 100_000,
        b" " * 2**21,
        {"value": 1},
        {"time": "soon", "value": 1},
    ]
    bad += [{"time": stamp, "value": own} for own in ("Bad", [1], {}, 10**400, PASSWORD)]
    bad += [{"time": own, "value": 1} for own in ("2035-01-01", "0001-01-01", [], 1e300, True)]
    bad += [{"time": "2025-02-10 00:00:01", "value": 0, "quality": "Bad"}]
    good = list(messages(values, labs))
    with serving() as service:
        service.until(lambda: logged().count("Connected") == 2)
        junk = [(topic, own) for topic in ("plant/online/flow", "plant/lab") for own in bad]
        broker.publish([*good[:200], *junk, *good[200:]])
        service.until(lambda: len(broker.results()) >= count)
    plant.assert_same(broker.results(), sensor.replay(record()[1][:count]))
    assert "not a number: 'Bad'" in logged()
    assert "dated 'soon'" in logged()
    plant.assert_no_password(logged())


def test_a_bare_number_is_dated_by_its_arrival_unless_it_was_retained(broker, logged):
    past = record()[0]
    past = past.assign(date=past["date"] - past["date"].max() + pd.Timestamp.now().floor("s"))
    pbo.SoftSensor("out_cod", ["flow"], "date", lab_delay="8h", verbose=False).fit(past).save(
        "cod.pbo"
    )
    edit_config('wait = "100D"', 'wait = "0s"\nstep = "1s"')
    broker.publish([("plant/online/flow", 1.0)], retain=True)
    with serving() as service:
        service.until(lambda: "It has no 'time'" in logged())
        broker.publish([("plant/online/flow", 3100.5)])
        (answer,) = service.until(broker.results)
    assert abs(pd.Timestamp(answer["time"]) - pd.Timestamp.now()).total_seconds() < plant.PATIENCE
    assert pbo.load("cod.pbo").memory_.rows.x[-1, 0] == 3100.5


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("another authority", "certificate verify failed"),
        ("no authority", "certificate verify failed"),
        ("another host", "Hostname mismatch"),
        ("password", "refused the connection"),
    ],
)
def test_a_broker_or_a_password_that_is_wrong_gets_nothing(
    broker, fault, words, logged, monkeypatch
):
    spoil(fault, monkeypatch)
    # paho leaves the socket of a failed handshake to the garbage collector.
    with warnings.catch_warnings(action="ignore", category=ResourceWarning):
        with serving() as service:
            service.until(lambda: words in logged())
        gc.collect()
    assert "u'sensor'" not in broker.log
    plant.assert_no_password(logged())


def test_answers_that_the_broker_refuses_are_kept(broker, logged):
    values, labs, count = next(plant.thirds())
    edit_config("plant/soft/cod", "plant/soft/forbidden")
    with serving() as service:
        service.until(lambda: logged().count("Connected") == 2)
        broker.publish(messages(values, labs))
        service.until(lambda: "Not authorized" in logged())
    edit_config("plant/soft/forbidden", "plant/soft/cod")
    with serving() as service:
        service.until(lambda: len(broker.results()) == count)


def test_no_password_is_sent_unencrypted_unless_asked(broker):
    edit_config("mqtts:", "mqtt:")
    with serving() as service, pytest.raises(ValueError, match="not encrypted"):
        service.turn()
