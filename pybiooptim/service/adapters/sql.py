"""SQL databases, through SQLAlchemy. Names come from the database's own catalogue."""

import re
from datetime import datetime, timedelta
from numbers import Number
from typing import Any

import sqlalchemy as sa

from pybiooptim._columns import find_column
from pybiooptim.service.adapters import ROWS_AT_ONCE, TIMEOUT, Misconfigured, Receipt, Setup
from pybiooptim.service.answers import NUMBERS, TEXTS, FlatAnswer
from pybiooptim.service.clock import unix_scale
from pybiooptim.service.config import Section, Server
from pybiooptim.service.source import LONGEST_LABEL, PlantSource, RawRow

_KEY = ("time", "batch", "target")


class Database:
    pushes = False

    def __init__(self, setup: Setup) -> None:
        self._clock, self._engine = setup.clock, _engine(setup.server)
        self._after: Any = None  # where the last page of readings ended
        try:
            with self._engine.begin() as connection:
                self._queries = {source: _Selection(connection, source) for source in setup.sources}
                if setup.answers:
                    self._answers = _answers_table(connection, setup.answers, self._clock.is_utc)
        except Exception:
            self.close()
            raise

    def receive(self, since: dict[bool, datetime]) -> Receipt:
        found = {}
        with self._engine.connect() as connection:
            for source, query in self._queries.items():
                start = query.bound(connection, self._clock.local(since[source.is_lab]))
                if source.is_lab:
                    found[source] = query.rows(connection, query.time > start)
                    continue
                start = start if self._after is None else self._after
                rows, self._after = query.rows(connection, query.time > start, ROWS_AT_ONCE), None
                if len(rows) == ROWS_AT_ONCE:
                    self._after = rows[-1][source.time]
                    rows += query.rows(connection, query.time == self._after)
                found[source] = rows
        return Receipt(found, self._after is not None)

    def confirm(self) -> None:
        pass

    def send(self, answers: list[FlatAnswer]) -> None:
        """Rows are only ever added, so the account needs no right to update or delete."""
        table = self._answers
        rows = [{own.name: answer.get(own.name) for own in table.c} for answer in answers]
        times = [answer["time"] for answer in answers]
        query = sa.select(*table.c[_KEY]).where(table.c["time"].between(min(times), max(times)))
        with self._engine.begin() as connection:
            there = {self._key(row) for row in connection.execute(query).mappings()}
            if new := [row for row in rows if self._key(row) not in there]:
                connection.execute(table.insert(), new)

    def close(self) -> None:
        self._engine.dispose()

    def _key(self, row: Any) -> tuple[Any, ...]:
        return self._clock.stamp(row["time"]), row["batch"], row["target"]


connect = Database


class _Selection:
    def __init__(self, connection: sa.Connection, source: PlantSource) -> None:
        section = source.section
        try:
            table = sa.Table(
                section.table, sa.MetaData(), schema=section.schema, autoload_with=connection
            )
        except sa.exc.NoSuchTableError:
            raise Misconfigured(f"There is no table {section.table!r}.") from None
        self._columns = _columns(table, source)
        self._type = self._columns[source.time].type
        # Cells come as they are stored, so that a bad one cannot fail the whole query.
        raw = [sa.type_coerce(own, sa.types.NullType()) for own in self._columns.values()]
        self.time = raw[0]
        self._select = sa.select(*(own.label(f"c{k}") for k, own in enumerate(raw)))
        self._select = self._select.order_by(self._columns[source.time], *table.primary_key)
        if source.long:
            tags = self._columns[source.long[0]]
            text = tags if isinstance(tags.type, sa.String) else sa.cast(tags, sa.String(255))
            self._select = self._select.where(text.in_(list(source.names)))
        elif source.is_lab:
            results = (self._columns[name].is_not(None) for name in source.names)
            self._select = self._select.where(sa.or_(*results))

    def bound(self, connection: sa.Connection, moment: datetime) -> Any:
        """A value of the time column's own type that is no later than `moment`."""
        if isinstance(self._type, sa.DateTime | sa.Date) and connection.dialect.name != "sqlite":
            return moment if getattr(self._type, "timezone", False) else moment.replace(tzinfo=None)
        newest = connection.scalar(sa.select(sa.func.max(self.time)))
        if isinstance(newest, Number) or isinstance(self._type, sa.Integer | sa.Numeric | sa.Float):
            return int(moment.timestamp()) * int(unix_scale(newest or 0))
        # Text with a zone sorts only roughly in order of time. A "T" sorts after the space.
        is_clock_time = re.fullmatch(r"[\d-]{10}[ T][\d:.]+", str(newest))
        return f"{moment if is_clock_time else moment - timedelta(days=1):%Y-%m-%d %H:%M}"

    def rows(self, connection: sa.Connection, where: Any, most: int | None = None) -> list[RawRow]:
        found = connection.execute(self._select.where(where).limit(most))
        return [dict(zip(self._columns, row, strict=True)) for row in found]


def _columns(table: sa.Table, source: PlantSource) -> dict[str, Any]:
    """The columns to read, the time's first, by the names that the source knows them by."""
    needed = [source.time, *(source.long or source.names), *map(str, source.section.quality[:1])]
    if source.batch and not source.is_lab:
        needed.append(source.batch)
    names = [own.name for own in table.c]
    try:
        found = {name: table.c[find_column(names, name)] for name in needed}
    except ValueError as error:
        raise Misconfigured(f"In the table {table.name!r}: {error}") from None
    optional = {source.find(own.name): own for own in table.c}
    return found | {n: optional[n] for n in (source.batch, source.quality) if n and n in optional}


def _answers_table(connection: sa.Connection, section: Section, zoned: bool) -> sa.Table:
    table = sa.Table(
        section.table,
        sa.MetaData(),
        sa.Column("time", sa.DateTime(timezone=zoned), primary_key=True),
        *(sa.Column(name, sa.Unicode(LONGEST_LABEL), primary_key=True) for name in _KEY[1:]),
        *(sa.Column(name, sa.Double) for name in NUMBERS),
        *(sa.Column(name, sa.UnicodeText) for name in TEXTS),
        schema=section.schema,
    )
    table.create(connection, checkfirst=True)
    there = {own["name"] for own in sa.inspect(connection).get_columns(table.name, table.schema)}
    if absent := [own.name for own in table.c if own.name not in there]:
        raise Misconfigured(f"The table {table.name!r} is not one for answers: it lacks {absent}.")
    return table


def _engine(server: Server) -> sa.Engine:
    try:
        url = sa.make_url(server.url)
        url = url.set(username=server.user, password=server.password)
        arguments: dict[str, Any] = {}
        if url.get_backend_name() == "sqlite":
            url = url.set(database=str(server.folder / (url.database or "")))
        elif url.drivername in ("postgresql", "postgresql+psycopg", "postgresql+psycopg2"):
            url = url.set(
                drivername=url.drivername if "+" in url.drivername else "postgresql+psycopg"
            )
            arguments = _libpq(server, url)
        elif server.verify:
            raise Misconfigured(
                "Only PostgreSQL's certificates are checked here. Ask this driver for that in the "
                "url, and set verify = false."
            )
        return sa.create_engine(url, connect_args=arguments, hide_parameters=True)
    except (sa.exc.ArgumentError, ImportError, ValueError) as error:
        raise Misconfigured(f"The url or its driver cannot be used: {error}.") from None


def _libpq(server: Server, url: sa.URL) -> dict[str, Any]:
    # Without these, a cable that is cut would leave a query waiting for hours.
    limits = {"connect_timeout": TIMEOUT, "keepalives_idle": TIMEOUT, "keepalives_interval": 5}
    limits["tcp_user_timeout"] = 3000 * TIMEOUT
    arguments: dict[str, Any] = {k: v for k, v in limits.items() if k not in url.query}
    if server.verify:
        trust = server.trust or url.query.get("sslrootcert", "system")
        arguments |= {"sslmode": "verify-full", "sslrootcert": trust}
    if server.certificate:
        arguments |= {"sslcert": server.certificate, "sslkey": server.key}
    return arguments
