"""An engine's passes over a table that does not fit: its profile, its samples and its counts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from pilzwald.arrays import Array
from pilzwald.data.table import Table
from pilzwald.model.features import Kind, Spelling
from pilzwald.sources.engines.fetching import Field, fetched, restored_batches
from pilzwald.sources.engines.relation import Relation
from pilzwald.sources.frames import arrow_table
from pilzwald.sql.training import BUCKETS, PRIME, Importance, Salt, TrainingRows
from pilzwald.threads import spans
from pilzwald.training.task import Task

MANY_DUPLICATES = 4  # From so many copies of the average row on, a sample of hashes would be too lumpy.
SLACK = 1.1
CLASS, WEIGHT, _HASH, _PROBABILITY = "\1class", "\1weight", "\1hash", "\1probability"  # No column is named so.
VALUE = "\1value"
_GIVEN = [Field(name, pa.int64() if name == CLASS else pa.float64(), Kind.NUMBER) for name in (CLASS, WEIGHT, VALUE)]
_OF_DRAW = [
    Field(_HASH, pa.int64(), Kind.NUMBER, whole=True),
    Field(_PROBABILITY, pa.float64(), Kind.NUMBER),
]


class Profile(NamedTuple):
    filled: int  # Rows with a value.
    varies: bool


class Drawn(NamedTuple):
    """A sample's values, and for its `rows` what they stand for. Their order follows from their values alone."""

    table: Table
    rows: Array
    labels: Array
    weights: Array  # A row's own weight over its probability, so that sums stand for the whole table.
    probabilities: Array
    draws: Array  # From 0 to 1, and the same in every sample.
    values: Array | None  # Of a numeric target.
    exposures: Array | None


class Passes:
    def __init__(self, relation: Relation, rows: TrainingRows, fields: Sequence[Field], task: Task) -> None:
        self.relation, self.rows, self.fields, self.count = relation, rows, fields, 0
        self._rng, self._progress = np.random.default_rng(task.settings.random_state), task.progress
        self._holdout_salt = self._salt()

    def ask(self, what: str, sql: str) -> list[list[Any]]:
        self._start(what, sql)
        return self.relation.database.ask(sql).columns

    def fetch(self, what: str, sql: str, fields: Sequence[Field], in_order: bool = False) -> Table:
        return fetched(self.relation, sql, fields, self._start(what, sql), in_order)

    def profile(self) -> dict[str, Profile]:
        profiles = {}
        for part in spans(len(self.fields), self.rows.dialect.max_columns // 4):
            counts, *figures = self.ask("profiling the columns", self.rows.profile_query(range(*part)))
            for place, field in enumerate(self.fields[slice(*part)]):
                filled, least, greatest = figures[3 * place : 3 * place + 3]
                profiles[field.name] = Profile(int(sum(filled)), len({*least, *greatest} - {None}) > 1)
            # Equal rows share a bucket. So the buckets' variance over their mean is the average row's number of copies.
            buckets = np.append(np.array(counts, float), np.zeros(BUCKETS - len(counts)))
            copies = buckets.var() / buckets.mean() - buckets.sum() / PRIME
            self.rows = replace(self.rows, has_duplicates=self.rows.has_duplicates or bool(copies > MANY_DUPLICATES))
        return profiles

    def draw(
        self, what: str, names: Sequence[str], rates: Array, most: int, importance: Importance | None = None
    ) -> Drawn:
        """About `most` rows. If an estimate was off and more come, classes that are not kept whole are thinned."""
        exposure = self.rows.exposure
        places = self._places([*names, *filter(None, [exposure])])
        sql = self.rows.sample_query(places, rates.tolist(), self._salt(), importance)
        table = self.fetch(what, sql, [*(self.fields[place] for place in places), *self._given(), *_OF_DRAW])
        hashes = table.column(_HASH).values.to_numpy()
        rows = np.argsort(hashes)

        def side(name: str) -> Array:
            return table.column(name).values.to_numpy()[rows]

        labels, probabilities = side(CLASS).astype(np.int16), np.minimum(1, side(_PROBABILITY))
        if len(rows) > SLACK * most:
            whole = is_whole(rates)[labels]
            kept = np.where(whole, 1, max(most - whole.sum(), most / 10) / max(1, len(rows) - whole.sum()))
            stays = self._rng.random(len(rows)) < kept
            rows, labels, probabilities = rows[stays], labels[stays], (probabilities * kept)[stays]
        numbers = None if self.rows.middle is None else side(VALUE), side(exposure) if exposure else None
        draws = (hashes[rows] % PRIME * self._holdout_salt.factor + self._holdout_salt.shift) % PRIME / PRIME
        return Drawn(
            table,
            rows,
            labels,
            side(WEIGHT) / probabilities,
            probabilities.astype(np.float32),
            draws.astype(np.float32),
            *numbers,
        )

    def all_rows(self, what: str, names: Sequence[str]) -> Iterator[Table]:
        """Batches of these columns, with the class, the weight and any numeric target."""
        places = self._places(names)
        sql, fields = self.rows.classed_query(places), [*(self.fields[place] for place in places), *self._given()]
        for batch in restored_batches(self.relation, sql, fields, self._start(what, sql), in_order=False):
            yield arrow_table(pa.table(batch), self.relation.origin, Spelling())

    def _given(self) -> list[Field]:
        return _GIVEN[: 2 if self.rows.middle is None else 3]

    def _places(self, names: Sequence[str]) -> list[int]:
        wanted = set(names)
        return [place for place, field in enumerate(self.fields) if field.name in wanted]

    def _start(self, what: str, sql: str) -> Callable[[int], None]:
        self.count += 1
        tell = partial(self._progress, f"Pass {self.count}, {what}")
        tell(0)
        self.relation.database.allow(sql)
        return tell

    def _salt(self) -> Salt:
        return Salt(*self._rng.integers(PRIME // 8, PRIME, size=2).tolist())


WHOLE = 1e30  # The rate of a class that keeps all its rows, whatever their weights.


def is_whole(rates: Array) -> Array:
    return rates >= WHOLE


def fair_share(sizes: Array, total: float) -> float:
    """The most that each group may get, if the smaller ones get all they have and the sum is `total`."""
    ordered = np.sort(sizes)
    shares = (total - (ordered.cumsum() - ordered)) / np.arange(len(ordered), 0, -1)
    return float(shares[np.argmax(shares < ordered)] if (shares < ordered).any() else max(total, ordered[-1]))
