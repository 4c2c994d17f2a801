"""Rows that stay in an engine: a table, a query or a Spark frame."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from pilzwald.data.table import Table
from pilzwald.errors import PilzwaldError
from pilzwald.model.features import Spelling
from pilzwald.sources.engines.database import Database, connected
from pilzwald.sources.engines.drivers import Answer
from pilzwald.sources.frames import arrow_table
from pilzwald.sql.builder import column_sql, select_sql
from pilzwald.sql.forms import source_sql

HEAD_ROWS = 200


@dataclass(frozen=True)
class Relation:
    database: Database
    sql: str  # What can stand after FROM.
    origin: str  # What messages call it.
    unfiltered: str | None = None  # Like `sql`, but without the user's condition.

    @cached_property
    def head(self) -> Answer:
        """The first rows, as the driver gives them."""
        try:
            return self.database.ask(self.database.dialect.first_rows.format(f"{self.sql} t", HEAD_ROWS))
        except PilzwaldError as error:
            raise PilzwaldError(f"Cannot read {self.origin}. {error}") from None

    @property
    def names(self) -> list[str]:
        return self.head.names

    def count(self) -> int:
        return int(self.database.ask(f"SELECT count(*) FROM {self.sql} t").columns[0][0])

    def some_rows(self, most: int, at_random: bool = True) -> str:
        """What can stand after FROM. Each query draws other rows."""
        dialect = self.database.dialect
        order = f" ORDER BY {dialect.random}" if at_random else ""
        return f"({dialect.first_rows.format(f'{self.sql} t{order}', int(most))})"

    def own_name(self, name: str) -> str:
        """The column that `name` means, by the rules of a `Table`."""
        return self._no_rows.own_name(name)

    def starts_empty(self, name: str) -> bool:
        """Whether the column has no value in the first rows, and there may be more rows."""
        return self._head_of[name].count(None) == HEAD_ROWS

    def sample_values(self, name: str) -> list[Any]:
        """Some values that show a column's type as the driver gives it. SQLite's declared types promise nothing."""
        if not self.starts_empty(name):
            return self._head_of[name]
        column = column_sql(name, self.database.dialect)
        return self.first_where([column], f"{column} IS NOT NULL")[0]

    def first_where(self, columns: Sequence[str], condition: str) -> list[list[Any]]:
        """The values of some expressions, in the first rows that meet a condition."""
        rows = f"({select_sql(columns, self.sql, f'WHERE {condition}')}) s"
        return self.database.ask(self.database.dialect.first_rows.format(rows, HEAD_ROWS)).columns

    @cached_property
    def _head_of(self) -> dict[str, list[Any]]:
        return dict(zip(self.head.names, self.head.columns, strict=True))

    @cached_property
    def _no_rows(self) -> Table:
        return arrow_table(pa.table([pa.nulls(0) for _ in self.names], self.names), self.origin, Spelling())


@contextmanager
def database_rows(
    database: Any, table: str | None, query: str | None, where: str | None, dialect: str | None, write: bool
) -> Iterator[Relation]:
    if (table is None) == (query is None):
        raise PilzwaldError("Name the rows of the database with either --table or --query (table= or query=).")
    with connected(database, dialect, write) as open_:
        filtered, unfiltered = (source_sql(table, query, own, open_.dialect) for own in (where, None))
        yield Relation(open_, filtered, f"table {table}" if table else "the query", unfiltered)


@contextmanager
def spark_rows(frame: Any, where: str | None) -> Iterator[Relation]:
    """SQL can name a frame only as a view, which lasts as long as the `with` block."""
    view = f"pilzwald_{uuid.uuid4().hex}"
    frame.createTempView(view)
    try:
        with connected(frame.sparkSession) as spark:
            yield Relation(spark, source_sql(view, None, where, spark.dialect), "the Spark frame", view)
    finally:
        # The catalog's own call would also drop the user's cache of this frame.
        frame.sparkSession.sql(f"DROP VIEW IF EXISTS {view}")
