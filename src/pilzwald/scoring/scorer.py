"""Scoring a table, a batch of rows at a time."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.encoding import Encoder, encode_table, with_names
from pilzwald.data.table import Table
from pilzwald.model.forest import Forest
from pilzwald.model.tree import Tree
from pilzwald.scoring.routing import add_points, lay_out
from pilzwald.scoring.unseen import LEAST_ROWS, Lookout
from pilzwald.threads import Result, Threads, spans

BATCH_ROWS = 65_536
BATCH_BYTES = 32 << 20


class Batch(NamedTuple):
    table: Table
    start: int  # Its first row among all rows, of whichever file.
    codes: Array


class Adder:
    """Adds up the points of some trees for encoded rows."""

    def __init__(self, trees: Sequence[Tree], scored: range, row_of_feature: Sequence[int] | dict[int, int]) -> None:
        self.routes = lay_out(trees, row_of_feature)
        self.points = np.concatenate([np.empty(0, np.int32), *(tree.points for tree in trees)], dtype=np.int32)
        self.scores = np.array([scored.index(tree.target) for tree in trees], np.int32)
        self._n_scores = len(scored)

    def only(self, trees: Array) -> "Adder":
        """For some of the trees, by their numbers, without laying them out again."""
        part = copy(self)
        part.routes, part.scores = self.routes._replace(roots=self.routes.roots[trees]), self.scores[trees]
        return part

    def totals(self, codes: Array) -> Array:
        """int32 [score, row]"""
        totals = np.zeros((self._n_scores, codes.shape[1]), np.int32)
        add_points(self.routes, self.points, self.scores, codes, totals)
        return totals


class Scorer:
    def __init__(self, forest: Forest) -> None:
        self.forest = forest
        self._encoders = [Encoder(forest.features[feature]) for feature in forest.used_features]
        rows = {feature: row for row, feature in enumerate(forest.used_features)}
        self.adder = Adder(forest.trees, forest.scored_classes, rows)
        self._intercepts = np.array(forest.intercepts, np.int32)[:, None]

    def encode(self, table: Table) -> Array:
        """uint16 [used feature, row]"""
        return encode_table(self._encoders, table)

    def points(self, codes: Array) -> Array:
        """int32 [score, row], with the intercepts."""
        return self.adder.totals(codes) + self._intercepts

    def fill(self, out: Array, table: Table, finish: Callable[[Array], Array], n_jobs: int | None) -> Array:
        """Set the rows of `out` to `finish(points)`. Nothing else grows with the table."""
        if table.n_rows < LEAST_ROWS:  # Too few for threads or for a warning.
            out[:] = finish(self.points(self.encode(with_names(table, self.forest.columns))))
            return out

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
            return work(Batch(rows, start, codes)), self._lookout.count(rows, codes) if watched else 0

        for table in tables:
            for result, counts in self._in_batches(run, with_names(table, self.forest.columns), done, n_jobs):
                unseen = unseen + counts
                yield result
            done += table.n_rows
        if warn and done >= LEAST_ROWS:
            self._lookout.warn(unseen, done)

    def _in_batches(
        self, run: Callable[[Table, int], Result], table: Table, start: int, n_jobs: int | None
    ) -> Iterator[Result]:
        row_bytes = 2 * len(self._encoders) + 32 * len(self.forest.classes)
        batches = spans(table.n_rows, min(BATCH_ROWS, BATCH_BYTES // row_bytes, max(4096, table.n_rows // 4)))
        if len(batches) < 2:
            yield run(table, start)
            return
        with Threads(n_jobs) as threads:
            for first, stop in spans(len(batches), 4 * threads.count):
                yield from threads.map(lambda batch: run(table.rows(*batch), start + batch[0]), batches[first:stop])

    @cached_property
    def _lookout(self) -> Lookout:
        return Lookout([encoder.feature for encoder in self._encoders])


def probabilities(scores: Array) -> Array:
    """[score, row] to [row, class]; a single score is the second class's. SQL engines need this clamp."""
    if len(scores) == 1:
        odds = np.exp(np.minimum(np.maximum(scores[0], -700), 700))
        both = np.empty((len(odds), 2))
        both[:, 0] = 1 / (1 + odds)
        both[:, 1] = odds / (1 + odds)
        return both
    shares = np.exp(np.maximum(scores - scores.max(axis=0), -700))
    return np.asarray((shares / shares.sum(axis=0)).T)


def class_probabilities(forest: Forest, points: Array) -> Array:
    """[score, row] to [row, class]."""
    return probabilities(points * (forest.scale * forest.sign))


def best_classes(forest: Forest, points: Array) -> Array:
    """[score, row] to class numbers. A tie goes to the first class."""
    return (points[0] * forest.sign > 0).astype(np.intp) if len(points) == 1 else np.asarray(points.argmax(axis=0))
