"""A database that answers queries, whether given as a URL or as an open connection."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from pilzwald.errors import PilzwaldError
from pilzwald.passwords import without_passwords
from pilzwald.sources.urls import open_url, parse_url, secrets_of
from pilzwald.sql.dialect import Dialect
from pilzwald.sql.dialects import get_dialect

# By the package that a connection's class comes from.
_DIALECT_OF_PACKAGE = {
    "duckdb": "duckdb",
    "_duckdb": "duckdb",
    "sqlite3": "sqlite",
    "psycopg": "postgres",
    "psycopg2": "postgres",
    "pymysql": "mysql",
    "MySQLdb": "mysql",
    "chdb": "clickhouse",
    "clickhouse_connect": "clickhouse",
    "pyspark": "spark",
    "snowflake": "snowflake",
}
_DIALECT_OF_BACKEND = {"chdb": "clickhouse", "clickhousedb": "clickhouse", "databricks": "spark"}
_MYSQL_TIMESTAMP = 7  # The protocol's number for the type. Drivers give its values no zone.


class Answer(NamedTuple):
    names: list[str]
    columns: list[list[Any]]
    zoned: set[str]  # Columns of instants, where the engine tells them from times without a zone.


@dataclass(frozen=True)
class Database:
    dialect: Dialect
    _run: Callable[[str], Answer]
    _secrets: tuple[str, ...] = ()

    def ask(self, sql: str) -> Answer:
        with _explained(f"{self.dialect.title} refused a query", self._secrets):
            return self._run(sql)

    def __repr__(self) -> str:
        return f"<Database {self.dialect.title}>"


@contextmanager
def connected(database: Any, dialect: str | None = None) -> Iterator[Database]:
    """From a URL, a SQLAlchemy engine or connection, a DB-API connection, or a chdb or Spark session.

    What is opened here is closed without a commit. What was open stays open.
    """
    package = type(database).__module__.partition(".")[0]
    if isinstance(database, str):
        url = parse_url(database)
        backend, secrets = url.get_backend_name(), secrets_of(url)
        with _explained("Cannot connect to the database", secrets):
            connection = open_url(url)
        with closing(connection):
            yield _database(connection, dialect or backend, secrets)
    elif package == "sqlalchemy" and hasattr(database, "raw_connection"):
        with _explained("Cannot connect to the database", secrets_of(database.url)):
            connection = database.raw_connection()
        with closing(connection):
            yield _database(connection, dialect or database.dialect.name, secrets_of(database.url))
    elif package == "sqlalchemy" and hasattr(database, "connection"):
        yield _database(database.connection, dialect or database.dialect.name, secrets_of(database.engine.url))
    elif known := dialect or _DIALECT_OF_PACKAGE.get(package):
        yield _database(database, known, ())
    else:
        raise PilzwaldError(
            f"Cannot tell which database a {type(database).__name__} belongs to. Pass a URL, or name the dialect."
        )


def _database(connection: Any, backend: str, secrets: tuple[str, ...]) -> Database:
    dialect = get_dialect(_DIALECT_OF_BACKEND.get(backend, backend))
    package = type(connection).__module__.partition(".")[0]

    def run(sql: str) -> Answer:
        if package == "pyspark":
            return _arrow_answer(connection.sql(sql).toArrow())
        if package in ("duckdb", "_duckdb"):  # A cursor would not see the connection's temporary tables.
            return _arrow_answer(connection.sql(sql).to_arrow_table())
        if package == "chdb" and hasattr(connection, "query"):
            import pyarrow.parquet  # Its Arrow output turns times into plain integers.

            return _arrow_answer(pyarrow.parquet.read_table(pa.BufferReader(connection.query(sql, "Parquet").bytes())))
        return _cursor_answer(connection, sql, dialect)

    return Database(dialect, run, secrets)


def _arrow_answer(table: pa.Table) -> Answer:
    zoned = {field.name for field in table.schema if getattr(field.type, "tz", None)}
    return Answer(table.column_names, [column.to_pylist() for column in table.columns], zoned)


def _cursor_answer(connection: Any, sql: str, dialect: Dialect) -> Answer:
    with closing(connection.cursor()) as cursor:
        cursor.execute(sql)
        rows = [tuple(row.values()) if isinstance(row, dict) else row for row in cursor.fetchall()]
        names = [column[0] for column in cursor.description]
        zoned = {c[0] for c in cursor.description if dialect.title == "MySQL" and c[1] == _MYSQL_TIMESTAMP}
    return Answer(names, [[row[place] for row in rows] for place in range(len(names))], zoned)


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
