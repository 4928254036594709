"""OPC UA, through asyncua. Nodes are read from the server's history, or else sampled."""

import logging
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from asyncua import sync, ua
from asyncua.crypto import security_policies
from cryptography import x509

from pybiooptim.service.adapters import TIMEOUT, Misconfigured, Receipt, Setup
from pybiooptim.service.answers import NUMBERS, TEXTS, FlatAnswer
from pybiooptim.service.config import Server
from pybiooptim.service.log import log, log_once
from pybiooptim.service.source import PlantSource, RawRow

# The service logs each failure itself, in one line and without secrets.
logging.getLogger("asyncua").addHandler(logging.NullHandler())

VALUES_AT_ONCE = 1000  # of a node; servers commonly allow no more
_EVER = timedelta(days=36_500)
_REALS = (ua.VariantType.Double, ua.VariantType.Float)


class Session:
    pushes = False

    def __init__(self, setup: Setup) -> None:
        self._clock = setup.clock
        self._after: datetime | None = None  # where the last page of readings ended
        self._written: dict[str, datetime] = {}
        self._loop = sync.ThreadLoop(timeout=3 * TIMEOUT)
        self._loop.daemon = True
        self._loop.start()
        self._client = sync.Client(
            setup.server.url, TIMEOUT, self._loop, watchdog_intervall=TIMEOUT
        )
        try:
            _secure(self._client, setup.server)
            self._client.connect()
            self._nodes = {source: self._sources(source) for source in setup.sources}
            self._sampled = [source for source in setup.sources if not self._has_history(source)]
            self._answers = self._answer_nodes(setup)
        except Exception:
            self.close()
            raise

    def receive(self, since: dict[bool, datetime]) -> Receipt:
        found = {}
        for source in self._nodes:
            start = self._clock.local(since[source.is_lab]).astimezone(UTC)
            is_sampled = source in self._sampled
            found[source] = self._sample(source) if is_sampled else self._history(source, start)
        return Receipt(found, self._after is not None)

    def confirm(self) -> None:
        pass

    def send(self, answers: list[FlatAnswer]) -> None:
        for answer in answers:
            time, target = self._clock.local(answer["time"]).astimezone(UTC), answer["target"]
            # A node shows one value, which a late step must not take back in time.
            if target in self._answers and time >= self._written.get(target, time):
                self._write(self._answers[target], answer, time)
                self._written[target] = time

    def close(self) -> None:
        try:
            self._client.disconnect()
        finally:
            self._loop.stop()

    def _node(self, name: Any) -> Any:
        try:
            node = self._client.get_node(ua.NodeId.from_string(str(name)))
            node.read_data_type()
        except (
            ua.UaStringParsingError,
            ua.uaerrors.BadNodeIdUnknown,
            ua.uaerrors.BadAttributeIdInvalid,
        ):
            raise Misconfigured(f"There is no variable with the node id {name!r}.") from None
        return node

    def _sources(self, source: PlantSource) -> dict[str, Any]:
        named = set(map(str, source.section.tags.values()))
        if absent := [own for name, own in source.names.items() if name not in named]:
            raise Misconfigured(f"`tags` gives no node for {absent}.")
        names = list(source.names)
        if source.batch and (source.batch in named or not source.is_lab):
            names.append(source.batch)
        return {name: self._node(name) for name in names}

    def _has_history(self, source: PlantSource) -> bool:
        """A batch's label is logged only when it changes, so it has to be sampled with the rest."""
        nodes = self._nodes[source]
        if not source.section.history or source.batch in nodes:
            return False
        lacking = [
            n
            for n, node in nodes.items()
            if ua.AccessLevel.HistoryRead not in node.get_access_level()
        ]
        if lacking:
            log(f"{lacking[0]} has no history, so values are sampled, and gaps stay gaps.")
        return not lacking

    def _history(self, source: PlantSource, start: datetime) -> list[RawRow]:
        """Readings come in pages, each up to the time that every node's history has reached."""
        start = start if source.is_lab else self._after or start
        rows, cuts = [], []
        for name, node in self._nodes[source].items():
            if source.is_lab:
                values = node.read_raw_history(start, start + _EVER, return_bounds=False)
            else:
                page = ua.ReadRawModifiedDetails(False, start, start + _EVER, VALUES_AT_ONCE, False)
                result = node.history_read(page)
                result.StatusCode.check()
                values = result.HistoryData.DataValues or [] if result.HistoryData else []
                is_cut = result.ContinuationPoint or len(values) == VALUES_AT_ONCE
                cuts += [_time(own) for own in values[-1:] if is_cut and _time(own) > start]
            rows += [{source.time: _time(own), name: _value(own)} for own in values]
        if source.is_lab:
            return rows
        self._after = min(cuts, default=None)
        return [row for row in rows if not self._after or row[source.time] <= self._after]

    def _sample(self, source: PlantSource) -> list[RawRow]:
        """A value that has not changed still holds when the newest of the others is taken."""
        nodes = self._nodes[source]
        values = dict(zip(nodes, self._client.read_attributes(list(nodes.values())), strict=True))
        row = {name: _value(own) for name, own in values.items()}
        if not source.is_lab:
            return [row | {source.time: max(map(_time, values.values()))}]
        shared = {
            name: value
            for name, value in row.items()
            if source.names.get(name) not in source.targets
        }
        return [
            shared | {source.time: _time(own), name: row[name]}
            for name, own in values.items()
            if name not in shared
        ]

    def _answer_nodes(self, setup: Setup) -> dict[str, dict[str, tuple[Any, ua.VariantType]]]:
        given = setup.answers.nodes if setup.answers else {}
        if given and not all(isinstance(own, dict) for own in given.values()):
            if len(setup.targets) > 1:
                raise Misconfigured("Give each target its nodes, as in [answers.nodes.cod].")
            given = {setup.targets[0]: given}
        if unknown := [name for name in given if name not in setup.targets]:
            raise Misconfigured(f"{unknown[0]!r} is none of the targets, {setup.targets}.")
        return {
            target: {part: self._answer_node(part, name) for part, name in own.items()}
            for target, own in given.items()
        }

    def _answer_node(self, part: str, name: Any) -> tuple[Any, ua.VariantType]:
        if part not in (*NUMBERS, *TEXTS):
            raise Misconfigured(f"An answer has no {part!r}. It has: {', '.join(NUMBERS + TEXTS)}.")
        node = self._node(name)
        kind = node.read_data_type_as_variant_type()
        allowed = _REALS if part in NUMBERS else (ua.VariantType.String,)
        if kind not in allowed and (part, kind) != ("quality", ua.VariantType.Boolean):
            raise Misconfigured(
                f"The node for {part} must be a {allowed[0].name}, not {kind.name}."
            )
        return node, kind

    def _write(self, nodes: dict[str, Any], answer: FlatAnswer, time: Any) -> None:
        is_good, values = answer["quality"] == "good", []
        for part, (_, kind) in nodes.items():
            value = is_good if kind == ua.VariantType.Boolean else answer.get(part)
            is_bad = part in NUMBERS and (value is None or not is_good)
            status = ua.StatusCode(ua.UInt32(ua.StatusCodes.Bad if is_bad else ua.StatusCodes.Good))
            variant = ua.Variant(float("nan") if value is None else value, kind)
            values.append(ua.DataValue(variant, status, SourceTimestamp=time))
        targets = [node for node, _ in nodes.values()]
        try:
            self._client.write_data_values(targets, values)
        except ua.uaerrors.BadWriteNotSupported:
            # Many controllers take a bare value only.
            if "quality" not in nodes:
                raise ConnectionError(
                    "It takes no status with a value, so `nodes` must name one for `quality`."
                ) from None
            log_once("The server takes no status or time, so only the quality's node tells.")
            self._client.write_data_values(
                targets, [ua.DataValue(own.Value, None) for own in values]
            )


connect = Session


def _secure(client: sync.Client, server: Server) -> None:
    client.aio_obj.session_timeout = 15_000 * TIMEOUT  # a killed process frees its place soon
    if server.user:
        client.set_user(server.user)
    if server.password:
        client.set_password(server.password)
    if server.verify and not (server.trust and server.certificate and server.key):
        raise Misconfigured(
            "Give the server's certificate as `trust`, and your own `certificate` and `key`. "
            "Or set verify = false."
        )
    if not (server.certificate and server.key):
        return
    client.application_uri = _application_uri(server.certificate)
    policy = security_policies.SecurityPolicyBasic256Sha256
    client.set_security(policy, server.certificate, server.key)
    if server.verify and server.trust:
        # The channel is encrypted for the certificate shown, so only its key's owner can answer.
        shown = x509.load_der_x509_certificate(
            client.aio_obj.security_policy.peer_certificate or b""
        )
        if shown != _certificate(server.trust):
            raise ConnectionError(f"Its certificate is not the one in {server.trust}.")
        if not shown.not_valid_before_utc <= datetime.now(UTC) <= shown.not_valid_after_utc:
            raise ConnectionError("Its certificate has expired, or is not yet valid.")


def _certificate(path: str) -> x509.Certificate:
    content = Path(path).read_bytes()
    read = x509.load_pem_x509_certificate if b"-----" in content else x509.load_der_x509_certificate
    try:
        return read(content)
    except ValueError:
        raise Misconfigured(f"{path} is not a certificate.") from None


def _application_uri(path: str) -> str:
    """A server accepts a client only under the name that its certificate gives."""
    try:
        names = _certificate(path).extensions.get_extension_for_class(x509.SubjectAlternativeName)
        return names.value.get_values_for_type(x509.UniformResourceIdentifier)[0]
    except IndexError, x509.ExtensionNotFound:
        raise Misconfigured(f"The certificate {path} has no URI among its names.") from None


def _time(value: ua.DataValue) -> datetime:
    return value.SourceTimestamp or value.ServerTimestamp or datetime.now(UTC)


def _value(value: ua.DataValue) -> Any:
    is_good = value.StatusCode is None or value.StatusCode.is_good()
    return value.Value.Value if is_good and value.Value else None
