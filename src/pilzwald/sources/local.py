"""Rows of a frame or of files, which Python reads. `matching.Matched` is the same for rows in an engine."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pilzwald.data.table import Table
from pilzwald.model.forest import Forest
from pilzwald.sources import Progress

if TYPE_CHECKING:
    from pilzwald.sources.files.folders import Files


@dataclass(frozen=True)
class LocalRows:
    source: "Table | Files"
    progress: Progress

    @property
    def origin(self) -> str:
        return self.source.origin

    @property
    def names(self) -> list[str]:
        return self.source.names

    def own_name(self, name: str) -> str:
        return Table(self.origin, self.names, 0, lambda *_: None).own_name(name)

    def table(self) -> Table:
        return self.source if isinstance(self.source, Table) else self.source.table()

    def tables(self, doing: str, forest: Forest, more: Sequence[str] = ()) -> Iterator[Table]:
        """All rows, with the columns that the model uses and some `more`."""
        done = 0
        self.progress(doing, done)
        for table in self.source.batches([*(forest.features[number].name for number in forest.used_features), *more]):
            yield table
            done += table.n_rows
            self.progress(doing, done)
