"""The rows to verify on. A frame or files become a table of DuckDB, so that no database is needed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa

from pilzwald.data.encoding import with_names
from pilzwald.data.table import Table, plain
from pilzwald.errors import PilzwaldError
from pilzwald.model.forest import Forest
from pilzwald.sources import Progress
from pilzwald.sources.engines.database import connected
from pilzwald.sources.engines.matching import Matched, matched
from pilzwald.sources.engines.relation import Relation
from pilzwald.sources.engines.staging import typed_values
from pilzwald.sources.files.folders import Files
from pilzwald.sources.local import LocalRows


@contextmanager
def rows_to_verify(
    source: Table | Files | Relation, forest: Forest, most: int | None, keys: Sequence[str], progress: Progress
) -> Iterator[tuple[Matched, int]]:
    """The rows, and how many there are. Of a frame or files, `most` rows at random stand for all."""
    if most is not None and most < 1:
        raise PilzwaldError(f"rows is {most}, but should be at least 1.")
    if isinstance(source, Relation):
        yield matched(source, forest, progress), source.count()
        return
    import duckdb

    rows = LocalRows(source, progress)
    sample, total = _sample(rows, forest, most, keys)
    with duckdb.connect() as connection, connected(connection) as database:
        connection.from_arrow(sample).create("input_rows")
        yield matched(Relation(database, "input_rows", rows.origin), forest, progress), total


def _sample(rows: LocalRows, forest: Forest, most: int | None, keys: Sequence[str]) -> tuple[pa.Table, int]:
    """The model's columns, with the values that Python reads in them. Each row draws a lot, and the lowest stay."""
    features, rng = [forest.features[number] for number in forest.used_features], np.random.default_rng(0)
    parts, lots, total = [], np.empty(0), 0
    for table in rows.tables("Loading", forest, keys):
        table = with_names(table, forest.columns)
        columns = {name: plain(table.column(name).values) for name in keys}
        columns |= {feature.name: typed_values(table.column(feature.name), feature) for feature in features}
        parts.append(pa.table(columns or {"row": pa.nulls(table.n_rows)}))
        lots, total = np.append(lots, rng.random(table.n_rows)), total + table.n_rows
        if most is not None and len(lots) > most:
            stay = np.sort(np.argpartition(lots, most)[:most])
            parts, lots = [pa.concat_tables(parts, promote_options="permissive").take(stay)], lots[stay]
    return pa.concat_tables(parts, promote_options="permissive"), total
