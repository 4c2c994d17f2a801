"""The rows to verify on. A frame or files become a table of DuckDB, so that no database is needed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa

from pilzwald.data.encoding import with_names
from pilzwald.data.table import plain
from pilzwald.errors import PilzwaldError
from pilzwald.execution.in_engine import EngineRows
from pilzwald.execution.local import LocalRows
from pilzwald.sources.engines.staging import staged_rows, typed_values


@contextmanager
def rows_to_verify(
    rows: LocalRows | EngineRows, most: int | None, keys: Sequence[str], deployed: str | None
) -> Iterator[tuple[EngineRows, int]]:
    """The rows, and how many there are. Of a frame or files, `most` rows at random stand for all."""
    if most is not None and most < 1:
        raise PilzwaldError(f"rows is {most}, but should be at least 1.")
    if deployed is not None and not (keys and isinstance(rows, EngineRows)):
        raise PilzwaldError(
            "To verify deployed scores, give their database, and name the key that they share with the table."
        )
    if isinstance(rows, EngineRows):
        yield rows, rows.relation.count()
        return
    sample, total = _sample(rows, most, keys)
    batches = sample.combine_chunks().to_batches() or [pa.RecordBatch.from_pylist([], sample.schema)]
    with staged_rows(iter(batches), rows.source.origin) as relation:
        yield EngineRows(relation, rows.scorer.forest, rows.progress), total


def _sample(rows: LocalRows, most: int | None, keys: Sequence[str]) -> tuple[pa.Table, int]:
    """The model's columns, with the values that Python reads in them. Each row draws a number, and the lowest stay."""
    forest, rng = rows.scorer.forest, np.random.default_rng(0)
    parts, draws, total = [], np.empty(0), 0
    for table in (with_names(own, forest.columns) for own in rows.tables("Loading", keys)):
        columns = {name: plain(table.column(name).values) for name in keys}
        columns |= {feature.name: typed_values(table.column(feature.name), feature) for feature in forest.inputs}
        parts.append(pa.table(columns or {"row": pa.nulls(table.n_rows)}))
        draws, total = np.append(draws, rng.random(table.n_rows)), total + table.n_rows
        if most is not None and len(draws) > most:
            stay = np.sort(np.argpartition(draws, most)[:most])
            parts, draws = [pa.concat_tables(parts, promote_options="permissive").take(stay)], draws[stay]
    return pa.concat_tables(parts, promote_options="permissive"), total
