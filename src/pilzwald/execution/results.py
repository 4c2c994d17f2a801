"""The table of results, a batch at a time. Python scores frames and files, and an engine its own rows."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from pilzwald.data.table import Table
from pilzwald.errors import PilzwaldError
from pilzwald.explain.explainer import Explainer
from pilzwald.model.features import Spelling
from pilzwald.model.forest import Forest
from pilzwald.scoring.scorer import BATCH_ROWS, Batch, Scorer
from pilzwald.sql.outputs import output_names
from pilzwald.threads import spans

Batches = Generator[pa.Table, None, None]


@dataclass(frozen=True)
class Wanted:
    """The columns of the result."""

    forest: Forest
    keep: Sequence[str]
    reasons: int = 0
    points: bool = False

    @property
    def point_names(self) -> list[str]:
        if not self.points:
            return []
        names = [
            "points",
            "base_points",
            *(f"points_{self.forest.features[f].name}" for f in self.forest.used_features),
        ]
        if twice := set(self.keep).intersection(names):
            raise PilzwaldError(f'Cannot keep "{min(twice)}": the result has a column of that name already.')
        return names

    @property
    def names(self) -> list[str]:
        return output_names(self.forest, self.keep, reasons=self.reasons) + self.point_names


def results_here(scorer: Scorer, tables: Iterable[Table], wanted: Wanted, n_jobs: int | None) -> Batches:
    forest = scorer.forest
    explainer = Explainer(forest, wanted.reasons) if wanted.reasons != 0 or wanted.points else None
    names = wanted.names

    def score(batch: Batch) -> pa.Table:
        points = scorer.points(batch.codes)
        columns = [
            *(batch.table.column(name).values for name in wanted.keep),
            *forest.objective.results(points, forest.scale),
        ]
        columns += [forest.flags(points).view("i1")] if forest.cutoff else []
        columns += explainer.columns(batch.codes, points) if explainer else []
        return pa.table(columns[: len(names)], names=names)

    return scorer.stream(score, tables, n_jobs)


def one_table(batches: Iterable[pa.Table]) -> pa.Table:
    """A kept column's type may have been guessed from each batch's values."""
    first, *others = parts = list(batches)
    if all(part.schema == first.schema for part in others):
        return pa.concat_tables(parts) if others else first
    return pa.concat_tables(with_steady_types(parts))


def with_steady_types(batches: Iterable[pa.Table]) -> Batches:
    """The types are known only after the last batch, so all rows wait in a temporary file."""
    from pilzwald.sources.spool import spooled

    table = spooled(batches, "the scores", typed=True, spelling=Spelling())
    for start, stop in spans(table.n_rows, BATCH_ROWS) or [(0, 0)]:
        yield pa.table([table.fetch(place, start, stop) for place in range(len(table.names))], names=table.names)
