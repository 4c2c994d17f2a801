"""Rows from any source, as Arrow columns that are fetched when they are needed."""

import json
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import pyarrow as pa

from pilzwald.errors import PilzwaldError, PilzwaldWarning, closest
from pilzwald.limits import MAX_COLUMNS
from pilzwald.model.features import Spelling
from pilzwald.threads import spans

PART_ROWS = 500_000  # So many values of one column are read at a time, where all need not be in memory.


def plain(values: pa.Array) -> pa.Array:
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


class Column(NamedTuple):
    name: str
    values: pa.Array
    table: "Table"
    learnt: Spelling | None = None  # How the model's training rows wrote it. None during training.

    @property
    def typed(self) -> bool:
        return self.table.typed and self.name not in self.table.mixed

    def __str__(self) -> str:
        return f'Column "{self.name}" of {self.table.origin}'

    def warn(self, finding: str) -> None:
        warnings.warn(f"{self} {finding}", PilzwaldWarning, stacklevel=3)

    def fault(self, row: int, expected: str) -> PilzwaldError:
        value = self.values[row].as_py()
        found = "nothing" if value is None else json.dumps(str(value)[:60], ensure_ascii=False)
        origin, row = self.table.locate(row)
        return PilzwaldError(
            f'Column "{self.name}" of {origin} holds {found} in row {row + 1:,}, where {expected} is expected.'
        )


class Source:
    """Named columns, in a table or in files. A part of the rows looks here for how 03/04/2026 is meant."""

    origin: str  # What messages call it.
    names: list[str]

    def batches(self, names: Iterable[str] | None = None) -> Iterator["Table"]:
        raise NotImplementedError

    def position(self, name: str) -> int:
        """Another letter case matches where only one column can be meant."""
        if not isinstance(name, str):
            raise PilzwaldError(f"Columns go by name, not by {name!r}. {closest(f'x{name}', self.names)}")
        found = self._positions.get(name) or [
            position for position, own in enumerate(self.names) if own.casefold() == name.casefold()
        ]
        if not found:
            raise PilzwaldError(f'Column "{name}" is missing from {self.origin}. {closest(name, self.names)}')
        if len(found) > 1:
            raise PilzwaldError(f'{len(found)} columns of {self.origin} are named "{name}". Rename all but one.')
        return found[0]

    def own_name(self, name: str) -> str:
        return self.names[self.position(name)]

    @cached_property
    def settled(self) -> dict[str, Spelling]:
        """For each column of text, the way of writing that some of its rows have shown."""
        return {}

    @cached_property
    def gap_words(self) -> dict[str, bool]:
        """For each word that has been looked for, whether it stands for a gap among the numbers."""
        return {}

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            positions.setdefault(name, []).append(position)
        return positions


@dataclass(frozen=True)
class Table(Source):
    origin: str
    names: list[str]
    n_rows: int
    fetch: Callable[[int, int, int], pa.Array]  # A column's position, a first row and a stop.
    typed: bool = True  # False if text is all that the source can hold, as in a CSV file.
    named: bool = True  # False if the names are made up, as for a NumPy array.
    spelling: Spelling = field(default_factory=Spelling)
    first_row: int = 0
    parent: Source | None = None  # What these rows are a part of.
    files: tuple[tuple[str, int], ...] = ()  # The origin and the length of each, if the rows come from several.
    points: bool = False  # True if decimal points are the format's rule, so that the rows have settled nothing.
    mixed: frozenset[str] = frozenset()  # Columns that are text because the files give them several types.

    def __post_init__(self) -> None:
        check_width(len(self.names), self.origin)

    @property
    def source(self) -> Source:
        return self.parent or self

    def batches(self, names: Iterable[str] | None = None) -> Iterator["Table"]:
        yield self

    def rows(self, start: int, stop: int) -> "Table":
        return replace(self, n_rows=stop - start, first_row=self.first_row + start, parent=self.source)

    def parts(self) -> Iterator["Table"]:
        return (self.rows(*part) for part in spans(self.n_rows, PART_ROWS))

    def column(self, name: str, learnt: Spelling | None = None) -> Column:
        values = self.fetch(self.position(name), self.first_row, self.first_row + self.n_rows)
        return Column(name, values, self, learnt)

    def locate(self, row: int) -> tuple[str, int]:
        """Where the user finds a row: its origin, and its number there."""
        row += self.first_row
        for origin, n_rows in self.files:
            if row < n_rows:
                return origin, row
            row -= n_rows
        return self.origin, row


def check_width(n_columns: int, origin: str) -> None:
    if n_columns > MAX_COLUMNS:
        raise PilzwaldError(f"There are {n_columns:,} columns in {origin}, and the limit is {MAX_COLUMNS:,}.")


class Labelled(NamedTuple):
    """Rows with their classes and weights, which may be columns of the table or stand beside it."""

    table: Table
    target: Column
    weight: Column | None
