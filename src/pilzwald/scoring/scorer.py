"""Scoring a table, a batch of rows at a time."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.encoding import Encoder, encode_table, with_names
from pilzwald.data.table import Table
from pilzwald.model.forest import Forest
from pilzwald.scoring.adding import Adder
from pilzwald.scoring.unseen import LEAST_ROWS, UnseenMonitor
from pilzwald.threads import Result, Threads, spans

BATCH_ROWS = 65_536
BATCH_BYTES = 32 << 20
LEAST_WORK = 3_000_000  # Rows times terms. On less, threads lose more to each other than they gain.


class Batch(NamedTuple):
    table: Table
    start: int  # Its first row among all rows, of whichever file.
    codes: Array


class Scorer:
    def __init__(self, forest: Forest) -> None:
        self.forest = forest
        self._encoders = [Encoder(forest.features[feature]) for feature in forest.used_features]
        rows = {feature: row for row, feature in enumerate(forest.used_features)}
        self.adder = Adder.of_points(forest.terms, len(forest.intercepts), rows)
        self._intercepts = np.array(forest.intercepts, np.int32)[:, None]

    def encode(self, table: Table) -> Array:
        """uint16 [used feature, row]"""
        return encode_table(self._encoders, table)

    def points(self, codes: Array) -> Array:
        """int32 [output, row], with the intercepts."""
        return self.adder.totals(codes) + self._intercepts

    def finished(self, table: Table, finish: Callable[[Array], Array], n_jobs: int | None) -> Array:
        """`finish(points)` of all rows. Nothing else grows with the table."""
        if table.n_rows < LEAST_ROWS:  # Too few for threads or for a warning.
            return finish(self.points(self.encode(with_names(table, self.forest.columns))))
        like = finish(self._intercepts)
        out = np.empty((table.n_rows, *like.shape[1:]), like.dtype)

        def score(batch: Batch) -> None:
            out[batch.start : batch.start + batch.table.n_rows] = finish(self.points(batch.codes))

        deque(self.stream(score, [table], n_jobs), maxlen=0)
        return out

    def stream(
        self, work: Callable[[Batch], Result], tables: Iterable[Table], n_jobs: int | None, warn: bool = True
    ) -> Generator[Result, None, None]:
        """`work` on each batch in order, a few at a time. Warns at the end if many values are new to the model."""
        done, unseen = 0, np.zeros(())

        def run(rows: Table, start: int) -> tuple[Result, Array | int]:
            codes = self.encode(rows)
            watched = warn and rows.n_rows and start + rows.n_rows >= LEAST_ROWS
            return work(Batch(rows, start, codes)), self._monitor.count(rows, codes) if watched else 0

        for table in tables:
            for result, counts in self._in_batches(run, with_names(table, self.forest.columns), done, n_jobs):
                unseen = unseen + counts
                yield result
            done += table.n_rows
        if warn and done >= LEAST_ROWS:
            self._monitor.warn(unseen, done)

    def _in_batches(
        self, run: Callable[[Table, int], Result], table: Table, start: int, n_jobs: int | None
    ) -> Iterator[Result]:
        row_bytes = 2 * len(self._encoders) + 32 * (len(self.forest.intercepts) + 1)
        least = max(4096, LEAST_WORK // (len(self.forest.terms) + 4 * len(self._encoders) + 1))
        batches = spans(table.n_rows, min(BATCH_ROWS, BATCH_BYTES // row_bytes, max(least, table.n_rows // 4)))
        if len(batches) < 2:
            yield run(table, start)
            return
        with Threads(n_jobs) as threads:
            for first, stop in spans(len(batches), 4 * threads.count):
                yield from threads.map(lambda batch: run(table.rows(*batch), start + batch[0]), batches[first:stop])

    @cached_property
    def _monitor(self) -> UnseenMonitor:
        return UnseenMonitor([encoder.feature for encoder in self._encoders])
