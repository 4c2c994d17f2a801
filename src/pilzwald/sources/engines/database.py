"""A database that answers queries, whether given as a URL or as an open connection."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from pilzwald.errors import PilzwaldError, PilzwaldWarning
from pilzwald.passwords import without_passwords
from pilzwald.sources.engines.drivers import PACKAGES, Answer, Driver, driver_for, package_of
from pilzwald.sources.engines.urls import open_url, parse_url, postgres_uri, secrets_of
from pilzwald.sql.dialect import Dialect
from pilzwald.sql.dialects import get_dialect
from pilzwald.sql.limits import size_remedy

_DIALECT_OF_BACKEND = {"chdb": "clickhouse", "clickhousedb": "clickhouse", "databricks": "spark", "sc": "spark"}


@dataclass(frozen=True)
class Database:
    dialect: Dialect
    driver: Driver
    _secrets: tuple[str, ...] = ()
    own: bool = False  # The connection was opened here, so its settings may be changed.

    def ask(self, sql: str) -> Answer:
        with self._explained():
            return self.driver.ask(sql)

    def stream(self, sql: str, plain: bool = False, in_order: bool = False) -> Iterator[pa.RecordBatch]:
        """No batch if there is no row. A type may be guessed from a batch's values, and so differ between batches.

        `plain` promises that all columns are doubles, integers or text, which some drivers read far faster.
        With it, `in_order` keeps PostgreSQL from mixing the rows of parallel workers.
        """
        with self._explained():
            yield from self.driver.stream_plain(sql, in_order) if plain else self.driver.stream(sql)

    def execute(self, *statements: str) -> None:
        """All or none, where the engine can undo them. Any open transaction is committed first."""
        with self._explained():
            self.driver.execute(statements)

    def is_view(self, table: str) -> bool:
        with self._explained():
            return self.driver.is_view(self.dialect.table(table))

    def allow(self, sql: str) -> None:
        """Raise the session's limits if `sql` needs that and the session is ours. Else warn, with the setting."""
        if self.own and self.dialect.session_limits:
            with warnings.catch_warnings(action="ignore", category=PilzwaldWarning):
                remedy = size_remedy(sql, self.dialect).partition(": ")[2]
            if remedy:
                self.execute(remedy)
        else:
            size_remedy(sql, self.dialect)

    def _explained(self) -> AbstractContextManager[None]:
        return _explained(f"{self.dialect.title} did not finish a query", self._secrets)

    def __repr__(self) -> str:
        return f"<Database {self.dialect.title}>"


def is_database(data: Any) -> bool:
    if isinstance(data, str):
        # A mistyped URL counts too: as the name of a missing file, it would be repeated with its password.
        return "://" in data or (bool(re.match(r"[\w+]{2,}:.*@", data)) and not os.path.exists(data))
    package = package_of(data)
    return (package == "sqlalchemy" or package in PACKAGES) and not hasattr(data, "columns")


@contextmanager
def connected(database: Any, dialect: str | None = None, write: bool = False) -> Iterator[Database]:
    """From a URL, a SQLAlchemy engine or connection, a DB-API connection, or a chdb or Spark session.

    What is opened here is closed without a commit. What was open stays open.
    """
    is_url, package = isinstance(database, str), package_of(database)
    if is_url or (package == "sqlalchemy" and hasattr(database, "raw_connection")):
        url = parse_url(database) if is_url else database.url
        with _explained("Cannot connect to the database", secrets_of(url)):
            connection = open_url(url, write) if is_url else database.raw_connection()
        try:
            driver = driver_for(
                getattr(connection, "dbapi_connection", connection), postgres_uri(url) if is_url else None
            )
            yield Database(_dialect(dialect or url.get_backend_name()), driver, secrets_of(url), own=is_url)
        finally:
            if hasattr(connection, "close"):  # A Spark session may be shared, and stays.
                with suppress(Exception):  # A lost connection has been reported already.
                    connection.close()
    elif package == "sqlalchemy" and hasattr(database, "connection"):
        driver = driver_for(database.connection.dbapi_connection)
        yield Database(_dialect(dialect or database.dialect.name), driver, secrets_of(database.engine.url))
    elif dialect or package in PACKAGES:
        yield Database(_dialect(dialect or PACKAGES[package][0]), driver_for(database))
    else:
        raise PilzwaldError(
            f"Cannot tell which database a {type(database).__name__} belongs to. Pass a URL, or name the dialect."
        )


def _dialect(backend: str) -> Dialect:
    return get_dialect(_DIALECT_OF_BACKEND.get(backend, backend))


@contextmanager
def _explained(what: str, secrets: tuple[str, ...]) -> Iterator[None]:
    """Drivers share no class of error, and theirs may quote the password or the whole query."""
    try:
        yield
        return
    except PilzwaldError:
        raise
    except Exception as error:
        message = str(getattr(error, "orig", None) or error)
    for secret in secrets:
        message = message.replace(secret, "***")
    first_line = without_passwords(message).strip().partition("\n")[0]
    raise PilzwaldError(f"{what}: {first_line[:400]}")  # Outside `except`, so that it carries no cause.
