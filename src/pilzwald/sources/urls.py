"""Database URLs. SQLAlchemy reads them and finds the driver; files are opened read-only."""

import re
import sqlite3
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pilzwald.errors import PilzwaldError
from pilzwald.passwords import SECRET_NAME

if TYPE_CHECKING:
    from sqlalchemy import URL

# For a URL that names no driver: the one to use, and the package that brings it.
_DRIVERS = {
    "postgres": ("postgresql+psycopg", '"psycopg[binary]"'),
    "postgresql": ("postgresql+psycopg", '"psycopg[binary]"'),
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


def open_url(url: "URL") -> Any:
    """A DB-API connection, or a Spark session."""
    from sqlalchemy import NullPool, create_engine
    from sqlalchemy.exc import NoSuchModuleError

    backend = url.get_backend_name()
    if backend in _FILES:
        return _open_file(backend, url)
    if backend == "spark":
        raise PilzwaldError("Spark has no URL here. In Python, pass the SparkSession in its place.")
    driver, package = _DRIVERS.get(url.drivername, (url.drivername, None))
    try:
        engine = create_engine(url.set(drivername=driver), poolclass=NullPool)
    except (ImportError, NoSuchModuleError) as error:
        package = package or getattr(error, "name", None)
        if package is None:
            known = ", ".join([*_FILES, *_DRIVERS])
            raise PilzwaldError(f"No driver is installed for {url.drivername}://. Known here: {known}.") from None
        raise PilzwaldError(f"The driver for {backend} is not installed. Run: pip install {package}") from None
    return engine.raw_connection()


def _open_file(backend: str, url: "URL") -> Any:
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
        return duckdb.connect(path, read_only=True)
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
