"""The columns of a table of results, and its batches as one table."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from pilzwald.errors import PilzwaldError
from pilzwald.model.features import Spelling
from pilzwald.model.forest import Forest
from pilzwald.objectives import LogLoss
from pilzwald.scoring.scorer import BATCH_ROWS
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

    @property
    def result_types(self) -> list[pa.DataType]:
        """Of the columns after those that are kept."""
        own, flags = self.forest.objective, [pa.int8()] * bool(self.forest.cutoff)
        first = pa.array(own.classes).type if isinstance(own, LogLoss) else pa.float64()
        types = [first, *[pa.float64()] * (len(own.result_names()) - 1), *flags]
        return types + [pa.string(), pa.float64()] * self.reasons + [pa.int32()] * len(self.point_names)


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
