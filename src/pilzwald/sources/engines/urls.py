"""Database URLs. SQLAlchemy reads them and finds the driver; files are opened read-only unless asked."""

import re
import sqlite3
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from pilzwald.errors import PilzwaldError
from pilzwald.passwords import SECRET_NAME

if TYPE_CHECKING:
    from sqlalchemy import URL

# For a URL that names no driver: the one to use, and the package that brings it.
_DRIVERS = {
    "postgres": ("postgresql+psycopg", '"psycopg[binary]" adbc-driver-postgresql'),
    "postgresql": ("postgresql+psycopg", '"psycopg[binary]" adbc-driver-postgresql'),
    "mysql": ("mysql+pymysql", "pymysql"),
    "mariadb": ("mariadb+pymysql", "pymysql"),
    "clickhouse": ("clickhousedb", "clickhouse-connect"),
    "chdb": ("chdb", "chdb-sqlalchemy"),
    "bigquery": ("bigquery", "sqlalchemy-bigquery"),
    "snowflake": ("snowflake", "snowflake-sqlalchemy"),
    "mssql": ("mssql+pyodbc", "pyodbc"),
}
_FILES = ("duckdb", "sqlite")


def parse_url(text: str) -> "URL":
    """No message repeats the text, which may hold a password in any place."""
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise PilzwaldError(
            "The database should be a URL, such as postgresql://user@host/db, duckdb:///file or sqlite:///file."
        ) from None
    if url.password is not None and "@" in f"{url.host}{url.database}":
        raise PilzwaldError("The URL holds @ twice. In a password, write it as %40.")
    return url


def secrets_of(url: "URL") -> tuple[str, ...]:
    named = [value for name, values in url.normalized_query.items() if _is_secret(name) for value in values]
    return tuple(secret for secret in (url.password, *named) if secret)


def _is_secret(name: str) -> bool:
    return bool(re.fullmatch(f"(?i){SECRET_NAME}|odbc_connect", name))


def postgres_uri(url: "URL") -> str | None:
    """The URL as PostgreSQL's own library reads it, if the driver that reads rows into Arrow is installed."""
    if url.get_backend_name() not in ("postgres", "postgresql") or not find_spec("adbc_driver_postgresql"):
        return None
    parts = {**url.translate_connect_args(username="user", database="dbname"), **url.query}
    return f"postgresql://?{urlencode(parts, doseq=True, quote_via=quote)}"


def open_url(url: "URL", write: bool) -> Any:
    """A DB-API connection, or a Spark session."""
    from sqlalchemy import NullPool, create_engine
    from sqlalchemy.exc import NoSuchModuleError

    backend = url.get_backend_name()
    if backend in _FILES:
        return _open_file(backend, url, write)
    if backend in ("spark", "sc"):
        return _open_spark(url)
    driver, package = _DRIVERS.get(url.drivername, (url.drivername, None))
    try:
        engine = create_engine(url.set(drivername=driver), poolclass=NullPool, pool_reset_on_return=None)
    except (ImportError, NoSuchModuleError) as error:
        package = package or getattr(error, "name", None)
        if package is None:
            known = ", ".join([*_FILES, *_DRIVERS, "spark", "sc"])
            raise PilzwaldError(f"No driver is installed for {url.drivername}://. Known here: {known}.") from None
        raise PilzwaldError(f"The driver for {backend} is not installed. Run: pip install {package}") from None
    return engine.raw_connection()


def _open_file(backend: str, url: "URL", write: bool) -> Any:
    # DuckDB's adapters for SQLAlchemy lag behind its releases, and no adapter is needed to open a file.
    import duckdb

    if url.host:
        raise PilzwaldError(f"Write {backend}:///file for a relative path, and {backend}:////file for a full one.")
    if url.database in (None, "", ":memory:"):  # Its queries can still read other files.
        return duckdb.connect() if backend == "duckdb" else sqlite3.connect(":memory:")
    path = Path(url.database)
    if not path.is_file():
        raise PilzwaldError(f"There is no database file {path}.")
    if backend == "duckdb":
        return duckdb.connect(path, read_only=not write)
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode={'rw' if write else 'ro'}", uri=True)


def _open_spark(url: "URL") -> Any:
    """`sc://host` is Spark Connect, `spark://host:port` a master, and `spark://` whatever Spark is set up to use."""
    if not find_spec("pyspark"):
        raise PilzwaldError("The driver for spark is not installed. Run: pip install pyspark")
    from pyspark.sql import SparkSession

    builder, text = SparkSession.builder, url.render_as_string(hide_password=False)
    if url.drivername == "sc":
        return builder.remote(text).getOrCreate()
    return (builder.master(text) if url.host else builder).getOrCreate()
