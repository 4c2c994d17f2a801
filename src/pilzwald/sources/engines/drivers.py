"""How each kind of connection answers a query, streams rows in bounded memory, and runs statements."""

import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from importlib import import_module
from typing import Any, NamedTuple

import pyarrow as pa

from pilzwald.errors import PilzwaldError
from pilzwald.sources.frames import to_arrow

BATCH_ROWS = 65_536
BATCH_OBJECTS = 500_000  # Where a driver gives each value as a Python object.
_MYSQL_TIMESTAMP = 7  # The protocol's number for the type. Drivers give its values no zone.
_MYSQL_BIT = 16
_POSTGRES_JSON = {114: "json", 3802: "jsonb"}  # By the number of the type.
_MYSQL_TIMES = (_MYSQL_TIMESTAMP, 10, 12)  # With DATE and DATETIME.


class Answer(NamedTuple):
    names: list[str]
    columns: list[list[Any]]
    zoned: set[str]  # Columns of instants, where the engine tells them from times without a zone.
    unfit: dict[str, str]  # The types of columns whose values look like text or numbers, and are neither to the engine.


class Driver:
    """Any DB-API connection."""

    has_frames = False  # The connection gives a query's result as a frame that is not yet computed.

    def __init__(self, connection: Any, uri: str | None = None) -> None:
        self.connection, self._uri = connection, uri

    def ask(self, sql: str) -> Answer:
        with closing(self._cursor()) as cursor:
            cursor.execute(sql)
            rows = _tuples(cursor.fetchall())
            names = [column[0] for column in cursor.description]
            zoned = {column[0] for column in cursor.description if self._is_zoned(column[1])}
            columns = [self._values([row[at] for row in rows], own[1]) for at, own in enumerate(cursor.description)]
            unfit = {column[0]: type_ for column in cursor.description if (type_ := self._unfit_type(column[1]))}
        return Answer(names, columns, zoned, unfit)

    def stream(self, sql: str) -> Iterator[pa.RecordBatch]:
        with closing(self._streaming_cursor()) as cursor:
            cursor.execute(sql)
            size = 100  # Some cursors know their columns only after a fetch.
            while rows := _tuples(cursor.fetchmany(size)):
                names = [column[0] for column in cursor.description]
                yield pa.record_batch([to_arrow(values) for values in zip(*rows, strict=True)], names)
                size = min(BATCH_ROWS, BATCH_OBJECTS // len(names))

    def stream_plain(self, sql: str, in_order: bool) -> Iterator[pa.RecordBatch]:
        """Likewise, where all columns are doubles, integers or text. For those, some engines have a faster way."""
        return self.stream(sql)

    def execute(self, statements: Sequence[str]) -> None:
        self.connection.commit()  # The user's open work must not be lost if a statement fails.
        try:
            with closing(self.connection.cursor()) as cursor:
                for statement in (*self._opening(), *statements):
                    cursor.execute(statement)
            self.connection.commit()
        except BaseException:
            with suppress(Exception):  # If the connection is lost, the server has rolled back already.
                self.connection.rollback()
            raise

    def is_view(self, table: str) -> bool:
        """Only where the statements that replace a table would not stop at a view."""
        return False

    def _opening(self) -> list[str]:
        return []

    def _unfit_type(self, type_code: Any) -> str | None:
        return None

    def _values(self, values: list[Any], type_code: Any) -> list[Any]:
        return values

    def _cursor(self) -> Any:
        return self.connection.cursor()

    def _streaming_cursor(self) -> Any:
        return self._cursor()

    def _is_zoned(self, type_code: Any) -> bool:
        return False


class Sqlite(Driver):
    def _opening(self) -> list[str]:
        return [] if self.connection.in_transaction else ["BEGIN"]  # The module opens none for CREATE or DROP.


class Postgres(Driver):
    def stream_plain(self, sql: str, in_order: bool) -> Iterator[pa.RecordBatch]:
        if self._uri is None:
            yield from self.stream(sql)
            return
        from adbc_driver_postgresql import dbapi  # It fills Arrow arrays with no Python object for a value.

        with dbapi.connect(self._uri) as connection, connection.cursor() as cursor:
            cursor.execute("SET synchronize_seqscans = off")  # Else a scan starts wherever another one is.
            cursor.execute("SET jit = off")
            if in_order:
                cursor.execute("SET max_parallel_workers_per_gather = 0")
            yield from _read_ahead(cursor, sql)

    def _opening(self) -> list[str]:
        return ["BEGIN"] if self.connection.autocommit else []

    def _unfit_type(self, type_code: Any) -> str | None:
        return _POSTGRES_JSON.get(type_code)

    def _cursor(self) -> Any:
        cursor = self.connection.cursor()
        if package_of(cursor) == "psycopg":
            _take_infinite_times(cursor)
        return cursor

    def _streaming_cursor(self) -> Any:
        # A cursor with a name keeps its rows on the server.
        return self.connection.cursor(f"pilzwald_{uuid.uuid4().hex}", withhold=self.connection.autocommit)


class MySql(Driver):
    def _values(self, values: list[Any], type_code: Any) -> list[Any]:
        """Drivers give bits as bytes, and the date 0000-00-00 as text. The SQL reads a number, and a missing date."""
        if type_code == _MYSQL_BIT:
            return [int.from_bytes(own) if isinstance(own, bytes) else own for own in values]
        return [None if isinstance(own, str) else own for own in values] if type_code in _MYSQL_TIMES else values

    def stream(self, sql: str) -> Iterator[pa.RecordBatch]:
        """If another query comes between two batches, PyMySQL drops the other rows. Only its inner state tells."""
        with closing(super().stream(sql)) as batches:  # type: ignore[type-var]
            for batch in batches:
                result = getattr(self.connection, "_result", None)
                has_more = getattr(result, "unbuffered_active", False)
                yield batch
                if has_more and not getattr(result, "unbuffered_active", False):
                    raise PilzwaldError("Another query cut the stream of rows short. Give it a connection of its own.")

    def _streaming_cursor(self) -> Any:
        with closing(self.connection.cursor()) as cursor:
            # While a client works on one batch, the server would give up on it after a minute.
            cursor.execute("SET SESSION net_write_timeout = 3600")
        return self.connection.cursor(import_module(f"{package_of(self.connection)}.cursors").SSCursor)

    def _is_zoned(self, type_code: Any) -> bool:
        return bool(type_code == _MYSQL_TIMESTAMP)


class DuckDb(Driver):
    """Without cursors, which would not see the connection's temporary tables."""

    def ask(self, sql: str) -> Answer:
        return _arrow_answer(self.connection.sql(sql).to_arrow_table())

    def stream(self, sql: str) -> Iterator[pa.RecordBatch]:
        with self.connection.sql(sql).to_arrow_reader(BATCH_ROWS) as reader:
            yield from reader

    def execute(self, statements: Sequence[str]) -> None:
        self.connection.commit()
        self.connection.begin()
        try:
            for statement in statements:
                self.connection.execute(statement)
        except BaseException:
            self.connection.rollback()
            raise
        self.connection.commit()


class Chdb(Driver):
    """ClickHouse in this process. Its Arrow output turns times into plain integers, and its Parquet does not."""

    def ask(self, sql: str) -> Answer:
        return _arrow_answer(_from_parquet(self.connection.query(sql, "Parquet")))

    def stream(self, sql: str) -> Iterator[pa.RecordBatch]:
        with self.connection.send_query(sql, "Parquet") as parts:
            for part in parts:
                yield from _from_parquet(part).to_batches()

    def execute(self, statements: Sequence[str]) -> None:
        for statement in statements:
            self.connection.query(statement)


class ClickHouse(Driver):
    """A client of clickhouse-connect. Its cursors would hold the whole result."""

    def ask(self, sql: str) -> Answer:
        result = self.connection.query(sql)
        names = list(result.column_names)
        return Answer(names, list(map(list, result.result_columns)) or [[] for _ in names], set(), {})

    def stream(self, sql: str) -> Iterator[pa.RecordBatch]:
        with self.connection.query_column_block_stream(sql) as blocks:
            for block in blocks:
                yield pa.record_batch(list(map(to_arrow, map(list, block))), list(blocks.source.column_names))

    def stream_plain(self, sql: str, in_order: bool) -> Iterator[pa.RecordBatch]:
        with self.connection.query_arrow_stream(sql) as batches:
            yield from batches

    def execute(self, statements: Sequence[str]) -> None:
        for statement in statements:
            self.connection.command(statement)


class Spark(Driver):
    has_frames = True

    def ask(self, sql: str) -> Answer:
        return _arrow_answer(self.connection.sql(sql).toArrow())

    def stream(self, sql: str) -> Iterator[pa.RecordBatch]:
        """The executors pack their rows, all at the same time, and the driver takes one partition after another."""

        def packed(batches: Any) -> Any:  # Defined here, so that it travels whole: executors need no pilzwald.
            for batch in batches:
                sink = pa.BufferOutputStream()
                with pa.ipc.new_stream(sink, batch.schema) as writer:
                    writer.write_batch(batch)
                yield pa.record_batch({"rows": [sink.getvalue().to_pybytes()]})

        # Without this setting, a query that sorts or groups would keep 200 partitions, however few rows it gives.
        settings, merging = self.connection.conf, "spark.sql.optimizer.canChangeCachedPlanOutputPartitioning"
        frame, before = self.connection.sql(sql), settings.get(merging)
        # By their own names, columns with a dot would not be found.
        parts = frame.toDF(*(f"c{place}" for place in range(len(frame.columns)))).mapInArrow(packed, "rows binary")
        settings.set(merging, "true")
        parts.persist()
        settings.set(merging, before)
        try:
            parts.count()  # The iterator alone would compute one partition at a time.
            for part in parts.toLocalIterator():
                yield from (batch.rename_columns(frame.columns) for batch in pa.ipc.open_stream(part.rows))
        finally:
            parts.unpersist()

    def execute(self, statements: Sequence[str]) -> None:
        for statement in statements:
            self.connection.sql(statement).collect()

    def is_view(self, table: str) -> bool:
        found = self.connection.catalog.getTable(table)
        return bool(found.isTemporary or found.tableType == "VIEW")


def package_of(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


# By the package that a connection's class comes from, its dialect and its driver.
PACKAGES: dict[str, tuple[str, type[Driver]]] = {
    **dict.fromkeys(["duckdb", "_duckdb"], ("duckdb", DuckDb)),
    **dict.fromkeys(["psycopg", "psycopg2"], ("postgres", Postgres)),
    **dict.fromkeys(["pymysql", "MySQLdb"], ("mysql", MySql)),
    "sqlite3": ("sqlite", Sqlite),
    "chdb": ("clickhouse", Chdb),
    "clickhouse_connect": ("clickhouse", ClickHouse),
    "pyspark": ("spark", Spark),
    "snowflake": ("snowflake", Driver),
}


def driver_for(connection: Any, postgres_uri: str | None = None) -> Driver:
    _, driver = PACKAGES.get(package_of(connection), ("", Driver))
    if driver is Chdb and not hasattr(connection, "send_query"):
        return Driver(connection)
    return driver(getattr(connection, "client", connection) if driver is ClickHouse else connection, postgres_uri)


def _take_infinite_times(cursor: Any) -> None:
    """psycopg would refuse the whole answer. An infinite time becomes a missing one, which shows no wrong type."""
    from psycopg.types.datetime import DateLoader, TimestampLoader, TimestamptzLoader

    for name, loader in (("date", DateLoader), ("timestamp", TimestampLoader), ("timestamptz", TimestamptzLoader)):

        class Lenient(loader):  # type: ignore[misc,valid-type]
            def load(self, data: bytes) -> Any:
                return None if bytes(data).endswith(b"infinity") else super().load(data)

        cursor.adapters.register_loader(name, Lenient)


def _read_ahead(cursor: Any, sql: str) -> Iterator[pa.RecordBatch]:
    """ADBC waits for the server where Ctrl-C cannot reach it, so another thread does the waiting."""
    with ThreadPoolExecutor(1) as reader:
        try:
            batches = reader.submit(lambda: iter(cursor.execute(sql).fetch_record_batch())).result()
            coming = reader.submit(next, batches, None)
            while (batch := coming.result()) is not None:
                coming = reader.submit(next, batches, None)
                yield batch
        except (KeyboardInterrupt, SystemExit, GeneratorExit):
            cursor.adbc_cancel()
            raise


def _tuples(rows: Sequence[Any]) -> list[Any]:
    return [tuple(row.values()) if isinstance(row, dict) else row for row in rows]


def _from_parquet(result: Any) -> pa.Table:
    import pyarrow.parquet

    return pyarrow.parquet.read_table(pa.BufferReader(result.bytes()))


def _arrow_answer(table: pa.Table) -> Answer:
    zoned = {field.name for field in table.schema if getattr(field.type, "tz", None)}
    return Answer(table.column_names, [column.to_pylist() for column in table.columns], zoned, {})
