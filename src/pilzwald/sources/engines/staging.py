"""Files and frames as a relation of DuckDB's."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from pilzwald.data.encoding import Encoder
from pilzwald.data.table import Column
from pilzwald.data.values import read_categories, read_ordered
from pilzwald.model.features import Feature, Kind
from pilzwald.sources.engines.database import Database, connected
from pilzwald.sources.engines.fetching import Field
from pilzwald.sources.engines.relation import Relation
from pilzwald.sources.spool import spilling

LEAST_MEMORY = 200_000_000
THREAD_MEMORY = 100_000_000


@contextmanager
def limited(database: Database, memory: int, threads: int) -> Iterator[None]:
    """An engine that works in this process would take most of the machine's memory."""
    dialect, memory = database.dialect, max(memory, LEAST_MEMORY)
    if not (dialect.resource_limits and database.own):
        yield
        return
    with tempfile.TemporaryDirectory(prefix="pilzwald-") as folder:
        limits = {"memory": memory, "threads": min(threads, memory // THREAD_MEMORY), "folder": dialect.string(folder)}
        database.execute(*(statement.format_map(limits) for statement in dialect.resource_limits))
        yield


@contextmanager
def parquet_rows(paths: Sequence[Path], origin: str) -> Iterator[Relation]:
    with connected("duckdb://") as database:
        listed = ",".join(database.dialect.string(str(path.absolute())) for path in paths)
        database.execute("SET disable_parquet_prefetching = true")  # In little memory, it halves the speed of a scan.
        yield Relation(database, f"read_parquet([{listed}])", origin)


@contextmanager
def staged_rows(batches: Iterator[pa.RecordBatch], origin: str) -> Iterator[Relation]:
    """Text is parsed once, into a temporary Parquet file, and not in every pass."""
    with tempfile.TemporaryDirectory(prefix="pilzwald-") as folder:
        path, first = Path(folder, "rows.parquet"), next(batches)
        with spilling(origin), pyarrow.parquet.ParquetWriter(path, first.schema, use_dictionary=False) as writer:
            for batch in chain([first], batches):
                writer.write_batch(batch)
        with parquet_rows([path], origin) as relation:
            yield relation


def typed_values(column: Column, like: Feature | Kind) -> pa.Array:
    """As Python reads them, in a type from which DuckDB's SQL reads the same."""
    encoder, kind = (None, like) if isinstance(like, Kind) else (Encoder(like), like.kind)
    if kind in (Kind.TEXT, Kind.FLAG):
        places, listed = encoder.categories(column) if encoder else read_categories(column, kind)
        return pa.array(listed, pa.string()).take(places)
    values = pa.array(encoder.ordered(column) if encoder else read_ordered(column, kind), from_pandas=True)
    return Field(column.name, values.type, kind).restored(values) if kind.temporal else values
