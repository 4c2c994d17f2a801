"""Opening the rows that a `Model` is given, for Python or for the engine that holds them."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from pilzwald.api.arguments import Names, Reading, kept_names
from pilzwald.arrays import Array
from pilzwald.data.table import Table
from pilzwald.errors import PilzwaldWarning
from pilzwald.execution.local import LocalRows
from pilzwald.execution.results import Batches, Wanted, one_table
from pilzwald.model.features import Spelling
from pilzwald.model.forest import Forest
from pilzwald.scoring.scorer import Scorer
from pilzwald.sources import opened
from pilzwald.sources.engines.drivers import package_of
from pilzwald.sources.engines.relation import Relation
from pilzwald.sources.frames import frame_table

if TYPE_CHECKING:
    from pilzwald.execution.in_engine import EngineRows

_IN_MEMORY = frozenset({"pandas", "polars", "pyarrow", "numpy"})
_AS_SHOWN = Spelling()


class Opener:
    def __init__(self, forest: Forest, n_jobs: int | None) -> None:
        self.scorer, self.n_jobs = Scorer(forest), n_jobs

    @contextmanager
    def rows(self, data: Any, reading: Reading, write: bool = False) -> Iterator["LocalRows | EngineRows"]:
        options: dict[str, Any] = dict(reading)
        progress = options.pop("progress", None) or (lambda *_: None)
        with opened(data, write=write, **options) as source:
            if isinstance(source, Relation):
                from pilzwald.execution.in_engine import EngineRows

                yield EngineRows(source, self.scorer.forest, progress)
            else:
                yield LocalRows(source, self.scorer, self.n_jobs, progress)

    def wanted(self, columns: list[str], keep: Names, reasons: int, points: bool) -> Wanted:
        return Wanted(self.scorer.forest, kept_names(keep, columns), reasons, points)

    def batches(self, data: Any, reading: Reading, keep: Names = (), reasons: int = 0, points: bool = False) -> Batches:
        with self.rows(data, reading) as rows:
            yield from rows.results(self.wanted(rows.names, keep, reasons, points))

    def table(self, data: Any, reading: Reading, keep: Names, reasons: int = 0, points: bool = False) -> pa.Table:
        if (table := _usual_frame(data, reading)) is not None:
            rows = LocalRows(table, self.scorer, self.n_jobs)
            return one_table(rows.results(self.wanted(rows.names, keep, reasons, points)))
        return one_table(self.batches(data, reading, keep, reasons, points))

    def for_each_row(
        self,
        data: Any,
        reading: Reading,
        of_points: Callable[[Array], Array] | None,
        of_results: Callable[[pa.Table], Array],
    ) -> Array:
        if of_points and (table := _usual_frame(data, reading)) is not None:
            return self.scorer.finished(table, of_points, self.n_jobs)
        with closing(self.batches(data, reading)) as batches:
            return np.concatenate([of_results(results) for results in batches])


def _usual_frame(data: Any, reading: Reading) -> Table | None:
    """A short way for these: for one row, the long one would be much of the time."""
    usual = isinstance(data, dict) or package_of(data) in _IN_MEMORY
    return frame_table(data, _AS_SHOWN) if usual and not reading else None


@contextmanager
def held_warnings() -> Iterator[list[warnings.WarningMessage]]:
    """Those still in the list at the end are given then: they may say why the work failed."""
    held: list[warnings.WarningMessage] = []
    try:
        with warnings.catch_warnings(record=True, action="always", category=PilzwaldWarning) as caught:
            held = caught if caught is not None else held
            yield held
    finally:
        for warning in held:
            warnings.warn(warning.message, stacklevel=4)
