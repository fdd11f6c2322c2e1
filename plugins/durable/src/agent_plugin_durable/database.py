"""The tables that sit beside those of DBOS, on SQLite or PostgreSQL."""

from __future__ import annotations

import contextlib
import json
import logging
import os
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from agent_core import ConfigError, StoreError, check_version, data_dir
from agent_core.kit.sqlite import open_database
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer
from sqlalchemy.dialects import postgresql, sqlite

APPLICATION = "agent"
FORMAT = 1
_SET_UP_LOCK = 0x6167656E74

_tables = sa.MetaData()
formats = sa.Table("agent_format", _tables, sa.Column("version", sa.Integer, primary_key=True, autoincrement=False))
jobs = sa.Table(
    "agent_jobs",
    _tables,
    sa.Column("owner", sa.Text, primary_key=True),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("queue", sa.Text, nullable=False),
    sa.Column("request", sa.JSON, nullable=False),
    sa.Column("created", sa.Double, nullable=False),
    sa.Column("status", sa.Text, nullable=False, index=True),
    sa.Column("leg", sa.Integer, nullable=False, default=0),  # how often it has been queued again
    sa.Column("attempts", sa.Integer, nullable=False, default=0),  # at this leg
    sa.Column("token", sa.Text),  # whoever holds it may write
    sa.Column("worker", sa.Text),
    sa.Column("answers", sa.JSON),  # by the id of the log entry that asked
    sa.Column("outcome", sa.JSON),
    sa.Index("agent_jobs_newest", "owner", "created"),
)
entries = sa.Table(
    "agent_entries",
    _tables,
    sa.Column("position", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("session", sa.Text, nullable=False),
    sa.Column("id", sa.Text, nullable=False),
    sa.Column("entry", sa.Text, nullable=False),
    sa.UniqueConstraint("owner", "session", "id"),
)
checkpoints = sa.Table(
    "agent_checkpoints",
    _tables,
    sa.Column("owner", sa.Text, primary_key=True),
    sa.Column("thread", sa.Text, primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("record", sa.Text, nullable=False),
)
workers = sa.Table(
    "agent_workers",
    _tables,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("queue", sa.Text, nullable=False),
    sa.Column("expires", sa.Double, nullable=False),
)


class Unreachable(StoreError):
    """The database did not answer; it may later."""


def _url_of(given: str) -> sa.URL:
    if "://" not in given:
        given = f"sqlite:///{given or data_dir() / 'jobs.db'}"
    try:
        url = sa.make_url(given)
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("")
    if url.get_backend_name() in ("postgres", "postgresql") and url.database:
        return url.set(drivername="postgresql+psycopg")
    if url.drivername == "sqlite" and url.database:
        return url.set(database=os.path.abspath(os.path.expanduser(url.database)))
    raise ConfigError("jobs_url must be postgresql://USER:PASSWORD@HOST/DATABASE, or the path of a SQLite file.")


def _strict_json(value: Any) -> str:
    """PostgreSQL refuses NaN and Infinity, which would leave a finished job running for ever. They become null."""
    return json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None))


def _quieten_dbos() -> None:
    """Left alone, it reports each migration, and holds on to whichever stream was stderr at first."""
    logger = logging.getLogger("dbos")
    if not logger.handlers and logging.lastResort:
        logger.addHandler(logging.lastResort)
        logger.propagate = False


class Database:
    """Opens or creates the database. Its methods block, and any thread may call them."""

    def __init__(self, url: str) -> None:
        _quieten_dbos()
        parsed = _url_of(url)
        self.url, self._shown = parsed.render_as_string(hide_password=False), parsed.set(query={}).render_as_string()
        self._is_sqlite = parsed.drivername == "sqlite"
        if self._is_sqlite:
            open_database(str(parsed.database), ["SELECT 1"]).close()  # makes it private, and in WAL mode
        patience = {"timeout": 30} if self._is_sqlite else {"connect_timeout": 10}
        self._engine = sa.create_engine(
            parsed, connect_args=patience, pool_size=6, hide_parameters=True, json_serializer=_strict_json
        )
        # One statement at a time, so that a worker which freezes holds no lock.
        self._statements = self._engine.execution_options(isolation_level="AUTOCOMMIT")
        self.insert: Any = sqlite.insert if self._is_sqlite else postgresql.insert
        # The database's clock, because those of the workers may differ.
        clock = "(julianday('now') - 2440587.5) * 86400" if self._is_sqlite else "extract(epoch from clock_timestamp())"
        self.now = sa.literal_column(f"({clock})", sa.Double)
        with self.explained():
            self._set_up()
            self.dbos = DBOSClient(
                system_database_engine=self._engine,
                serializer=DBOSPortableJSONSerializer(),
                application_name=APPLICATION,
                retry_connection_errors=False,
            )

    def _set_up(self) -> None:
        version = 0
        with contextlib.suppress(StoreError):  # no table yet, or no database
            version = self.rows(sa.select(sa.func.max(formats.c.version)))[0][0] or 0
        if version:
            check_version(self._shown, version, FORMAT)
        if version:
            return
        DBOS.migrate(self.url)
        with self.transaction() as connection:
            lock = "BEGIN IMMEDIATE" if self._is_sqlite else f"SELECT pg_advisory_xact_lock({_SET_UP_LOCK})"
            connection.exec_driver_sql(lock)
            _tables.create_all(connection)
            connection.execute(self.insert(formats).values(version=FORMAT).on_conflict_do_nothing())

    def rows(self, statement: Any, parameters: Any = None) -> list[Any]:
        with self.explained(), self._statements.connect() as connection:
            result = connection.execute(statement, parameters)
            return list(result) if result.returns_rows else []

    @contextlib.contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        with self.explained(), self._engine.begin() as connection:
            yield connection

    @contextlib.contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.ProgrammingError) as error:
            cause = str(error.orig).partition("\n")[0]
            kind = StoreError if isinstance(error, sa.exc.ProgrammingError) else Unreachable
            raise kind(f"The job database {self._shown} cannot be used: {cause}") from error

    def close(self) -> None:
        self.dbos.destroy()
        self._engine.dispose()
