"""MQTT 5, through paho. The broker keeps each message until it is in the journal."""

import json
import ssl
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlsplit

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from pybiooptim.service.adapters import ROWS_AT_ONCE, TIMEOUT, Misconfigured, Receipt, Setup
from pybiooptim.service.answers import FlatAnswer
from pybiooptim.service.config import Server, is_under
from pybiooptim.service.lines import LONGEST_LINE, parse_json
from pybiooptim.service.log import log_once
from pybiooptim.service.source import PlantSource, RawRow

_SESSION_KEPT = 30 * 86400  # seconds


class Broker:
    """It runs paho's loop itself, so there is no thread, and no reconnection but the service's."""

    pushes = True

    def __init__(self, setup: Setup) -> None:
        self._setup, self._client = setup, _client(setup)
        self._inbox: list[paho.MQTTMessage] = []
        self._unconfirmed: list[paho.MQTTMessage] = []
        self._replies: list[Any] = []  # reason codes
        client = self._client
        client.on_message = lambda _, __, message: self._inbox.append(message)
        client.on_connect = client.on_publish = lambda *given: self._replies.append(given[3])
        client.on_subscribe = lambda *given: self._replies.extend(given[3])
        session = Properties(PacketTypes.CONNECT)
        session.SessionExpiryInterval, session.ReceiveMaximum = _SESSION_KEPT, ROWS_AT_ONCE
        url = urlsplit(setup.server.url)
        port = url.port or (8883 if url.scheme == "mqtts" else 1883)
        try:
            client.connect(url.hostname or "", port, clean_start=False, properties=session)
            self._await(1, "the connection")
            for topic in dict.fromkeys(source.section.topic for source in setup.sources):
                client.subscribe(topic, qos=1)
                self._await(1, f"a subscription to {topic}")
        except Exception:
            self.close()
            raise

    def receive(self, since: dict[bool, datetime]) -> Receipt:
        count, deadline = -1, time.monotonic() + 1
        while count < len(self._inbox) < ROWS_AT_ONCE and time.monotonic() < deadline:
            count = len(self._inbox)
            self._turn(0.02)
        has_more = count < len(self._inbox)
        self._unconfirmed, self._inbox = self._inbox, []
        rows: dict[PlantSource, list[RawRow]] = {source: [] for source in self._setup.sources}
        for message in self._unconfirmed:
            for source, own in rows.items():
                try:
                    if is_under(source.section.topic, message.topic):
                        own.append(_row(source, message))
                except ValueError as error:
                    log_once(f"Skipped a message for {source.section.topic}: {error}")
        return Receipt(rows, has_more)

    def confirm(self) -> None:
        for message in self._unconfirmed:
            self._client.ack(message.mid, message.qos)
        self._unconfirmed = []

    def send(self, answers: list[FlatAnswer]) -> None:
        topic = self._setup.answers.topic if self._setup.answers else ""
        for answer in answers:
            self._client.publish(topic, json.dumps(answer, default=datetime.isoformat), qos=1)
        self._await(len(answers), f"a message on {topic}")

    def close(self) -> None:
        self._client.disconnect()
        with suppress(OSError):
            if socket := self._client.socket():
                socket.close()

    def _turn(self, seconds: float) -> None:
        if code := self._client.loop(seconds):
            self._check(self._replies, "the connection")
            raise ConnectionError(paho.error_string(code))

    def _await(self, count: int, what: str) -> None:
        while len(self._replies) < count:
            so_far, deadline = len(self._replies), time.monotonic() + TIMEOUT
            while len(self._replies) == so_far:
                if time.monotonic() > deadline:
                    raise TimeoutError(f"The broker did not confirm {what}.")
                self._turn(0.1)
        replies, self._replies = self._replies, []
        self._check(replies, what)

    @staticmethod
    def _check(replies: list[Any], what: str) -> None:
        if refused := [code for code in replies if code.is_failure]:
            raise ConnectionError(f"The broker refused {what}: {refused[0]}.")


connect = Broker


def _client(setup: Setup) -> paho.Client:
    server = setup.server
    # Two accounts on one broker must not take over each other's session.
    roles = "".join("l" if source.is_lab else "r" for source in setup.sources)
    client = paho.Client(
        CallbackAPIVersion.VERSION2,
        f"pbo{setup.name}{roles}",
        protocol=paho.MQTTv5,
        manual_ack=True,
        reconnect_on_failure=False,
    )
    client.connect_timeout = TIMEOUT
    client.max_inflight_messages = 10  # paho does not heed a broker's own limit
    if user := server.user or urlsplit(server.url).username:
        client.username_pw_set(user, server.password)
    if server.url.lower().startswith("mqtts:"):
        client.tls_set_context(_tls(server))
    elif server.verify:
        raise Misconfigured("mqtt:// is not encrypted. Use mqtts://, or set verify = false.")
    return client


def _tls(server: Server) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=server.trust)
        if server.certificate:
            context.load_cert_chain(server.certificate, server.key, password="")
    except ssl.SSLError as error:
        raise Misconfigured(f"A certificate or key cannot be read as PEM: {error}") from None
    if not server.verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def _row(source: PlantSource, message: paho.MQTTMessage) -> RawRow:
    """An object of several columns, or the value of the tag that the topic names."""
    if len(message.payload) > LONGEST_LINE:
        raise ValueError("It is over 1 MiB long.")
    topic = message.topic
    tag = topic if topic in source.names else topic.rpartition("/")[2]
    try:
        given = parse_json(message.payload)
    except ValueError:
        if source.find(tag) is None:
            raise
        given = message.payload.decode()  # a bare label
    row = given if isinstance(given, dict) else {"value": given}
    if "value" in row and not source.long:
        row = row | {tag: row["value"]}
    if not any(source.find(key) == source.time for key in row):
        # Only a reading that was sent just now can be dated by its arrival.
        if message.retain or source.is_lab or isinstance(given, dict):
            raise ValueError(f"It has no {source.time!r}.")
        row = row | {source.time: datetime.now(UTC)}
    return row
