"""Connecting to the database in use, and turning psycopg's failures into messages."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from provcollector.errors import OutageError, ProvCollectorError
from provcollector.postgres import embedded
from provcollector.postgres.queries import load_queries
from provcollector.settings import PostgresSettings, Settings, data_folder

type Connection = psycopg.Connection[tuple[Any, ...]]

_SQL = load_queries(__file__)
_CASE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,39}")
_LONGEST_DATABASE_NAME = 63
# libpq gives a failure to connect no SQLSTATE, so only its words tell a refusal from an outage.
_REFUSAL = re.compile(
    r"authentication failed|no password supplied|does not exist|pg_hba\.conf|permission denied"
    r"|not permitted to log in|certificate|invalid \w+ value|does not support SSL"
    r"|authentication method requirement|channel binding|private key"
)
# Refuses a server that asks for the password itself, as against a proof of it.
NO_CLEAR_PASSWORD = "!password"
# A lost connection, a shutdown, a deadlock or other rollback, a full disk, too many clients, a lock
# timeout, and a standby that has not been promoted yet.
_PASSING_STATES = ("08", "57P", "40", "53100", "53300", "55P03", "25006")
_DEFAULTS = {
    "connect_timeout": 10,
    "fallback_application_name": "provcollector",
    "keepalives_idle": 30,
    "keepalives_interval": 10,
}


class DatabaseUnavailableError(OutageError):
    """The server is away or cannot serve just now, so trying again may help."""


@contextmanager
def explained(doing: str) -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        # The full text goes on to quote rows and statements.
        why = error.diag.message_primary or " ".join(str(error).split())
        hint = f" ({error.diag.message_hint})" if error.diag.message_hint else ""
        if f'requirement "{NO_CLEAR_PASSWORD}"' in why:
            hint = " (add sslmode=verify-full to the URL, or another sslmode to accept the risk)"
        state = error.sqlstate or "08"
        known = error.sqlstate or isinstance(error, psycopg.OperationalError)
        cut = known and state.startswith(_PASSING_STATES)
        refused = error.sqlstate is None and _REFUSAL.search(why)
        kind = DatabaseUnavailableError if cut and not refused else ProvCollectorError
        raise kind(f"PostgreSQL: cannot {doing}: {why}{hint}") from None


def connect(settings: Settings, case: str | None = None, *, create: bool = True) -> Connection:
    """An autocommit connection. The embedded server and a case's database are made on demand.

    A command that only reads passes `create=False`, and an unknown case is then refused.
    """
    if case is not None and not _CASE_NAME.fullmatch(case):
        raise ProvCollectorError(
            f"bad case name {case!r}: use up to 40 letters, digits, '_', '.' and '-', "
            "starting with a letter or digit"
        )
    url = settings.postgres.url
    conninfo = _conninfo(settings.postgres)
    with explained("connect (Postgres.Url)" if url else "connect to the embedded server"):
        conn = _open(conninfo)
    if url and case is None:
        return conn
    with conn:
        name = conn.info.dbname if url else embedded.NAME
        if case is not None:
            prefix = f"{name}_case_"
            name = prefix + case.lower()
            if not create:
                _require_case(conn, prefix, case)
        if create or case is None:
            _create_if_missing(conn, name)
    with explained(f"connect to database {name}"):
        return _open(make_conninfo(conninfo, dbname=name))


def describe(conn: Connection) -> str:
    """Names the database for a user, with no secret."""
    info = conn.info
    if info.host == embedded.EmbeddedServer().host():
        return f"embedded database {info.dbname} in {data_folder()}"
    return f"database {info.dbname} on {info.host}:{info.port}"


def _conninfo(settings: PostgresSettings) -> str:
    password_setting = "bad setting Postgres.Password" + ("File" if settings.password_file else "")
    if not settings.url:
        if settings.password:
            raise ProvCollectorError(f"{password_setting}: it needs Postgres.Url")
        return embedded.EmbeddedServer().start()
    given = _parsed(settings.url.get_secret_value())
    if settings.password:
        if given.get("password"):
            raise ProvCollectorError(f"{password_setting}: Postgres.Url has a password too")
        given["password"] = settings.password.get_secret_value()
    return make_conninfo("", **given | _safeguards(given))


def _safeguards(given: dict[str, Any]) -> dict[str, Any]:
    """Left alone, libpq checks no host name, and gives up TLS if the certificate is wrong."""

    def chosen(option: str) -> object:
        return given.get(option) or os.environ.get(f"PG{option.replace('_', '').upper()}")

    if chosen("sslrootcert") and chosen("sslmode") in (None, "allow", "prefer", "require"):
        return {"sslmode": "verify-full"}
    if chosen("sslmode") or chosen("require_auth") or chosen("service"):
        return {}
    return {"require_auth": NO_CLEAR_PASSWORD}


def _parsed(url: str) -> dict[str, Any]:
    """libpq quotes the parts that it cannot read, and those may be pieces of the password."""
    refusal = ProvCollectorError(
        "bad setting Postgres.Url: expected postgresql://user:password@host:port/database, with "
        "any of @ / ? # % and space in the password percent-encoded"
    )
    # An @ past the first one, or past a slash, means that libpq would cut the password short.
    if re.match(r"\w+://(?:[^?]*[@/][^?]*@|[^@/]*:[^@/]*/[^@]*@)", url.strip()):
        raise refusal
    try:
        given = conninfo_to_dict(url.strip())
    except (psycopg.Error, UnicodeError):
        raise refusal from None
    if "@" in str(given.get("host", ""))[1:] or not re.fullmatch(
        r"[\d,]*", str(given.get("port", ""))
    ):
        raise refusal
    return given


def _open(conninfo: str) -> Connection:
    options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(conninfo) | {"client_encoding": "UTF8"}
    # A prepared statement's generic plan locks every partition, and there can be thousands.
    conn = psycopg.connect(autocommit=True, prepare_threshold=None, **options)
    # Having waited for a lock, a transaction must see what the lock's last holder wrote.
    conn.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
    return conn


def _require_case(conn: Connection, prefix: str, case: str) -> None:
    with explained("list the cases"):
        names = conn.execute(_SQL["databases_named"], [prefix])
        cases = [name.removeprefix(prefix) for (name,) in names]
    if case.lower() not in cases:
        known = f"the cases are {', '.join(cases)}" if cases else "`ingest --case` makes one"
        raise ProvCollectorError(f"case {case} does not exist; {known}")


def _create_if_missing(conn: Connection, name: str) -> None:
    if len(name.encode()) > _LONGEST_DATABASE_NAME:
        raise ProvCollectorError(
            f"database name {name} is over {_LONGEST_DATABASE_NAME} bytes; use a shorter case name"
        )
    with explained(f"create database {name}"):
        conn.execute(_SQL["lock_databases"])
        if not conn.execute(_SQL["database_exists"], [name]).rowcount:
            conn.execute(sql.SQL(_SQL["create_database"]).format(sql.Identifier(name)))
