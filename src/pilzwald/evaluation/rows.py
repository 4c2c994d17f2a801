"""What `evaluate`, `cutoff` and the report ask of labelled rows. Python answers, or the engine that holds them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.labels import NO_LABEL, read_labels, renumber
from pilzwald.data.table import Column
from pilzwald.errors import PilzwaldError
from pilzwald.evaluation.totals import Totals
from pilzwald.model.features import FLAG_SPELLINGS
from pilzwald.model.forest import Forest
from pilzwald.model.terms import Bins

GOOD_WEIGHT = "a weight of 0 or more, up to 1e100,"


class Grid(NamedTuple):
    """The cells of some bins, and the class whose rows are the hits."""

    axes: tuple[Bins, ...]
    target: int

    def zeros(self) -> Array:
        """[3, cell] for the labelled rows, their weight, and that of the hits."""
        return np.zeros((3, int(np.prod([bins.size for bins in self.axes]))))


class Example(NamedTuple):
    kept: list[Any]
    number: int | None  # Counted from 0. Rows in a database have none.
    label: int
    codes: Array  # [used feature]


class Judged(Protocol):
    """Each call is one pass over the rows."""

    forest: Forest

    def totals(self, targets: Sequence[int]) -> Totals:
        """For one class, or for all."""

    def cells(self, grids: Sequence[Grid]) -> list[Array]:
        """As `Grid.zeros` has them."""

    def examples(self, target: int, wanted: Sequence[tuple[bool, int]], keep: Sequence[str]) -> list[Example]:
        """A labelled row for each of `wanted`, which says whether it has the class, and its lead."""


def check_rows(origin: str, rows: int, rows_with_weight: int) -> None:
    if not rows:
        raise PilzwaldError(f"There are no rows in {origin}.")
    if not rows_with_weight:
        raise PilzwaldError("All weights are zero, so there is no row to judge by.")


def class_numbers(forest: Forest, distinct: Column) -> list[int]:
    """Each label is read alone, so that it makes no difference which others are in its batch."""
    exact = {str(label): number for number, label in enumerate(forest.classes)}
    flags = _flag_classes(forest)

    def number(place: int, value: Any) -> int:
        if isinstance(value, str) and value in exact:
            return exact[value]
        if (spelling := str(value).strip().lower()) in flags:
            return flags[spelling]
        labels, own = read_labels(distinct._replace(values=distinct.values.slice(place, 1)))
        return int(renumber(labels, own, list(forest.classes))[0]) if own else NO_LABEL

    return [number(place, value) for place, value in enumerate(distinct.values.to_pylist())]


def _flag_classes(forest: Forest) -> dict[str, int]:
    """If the classes are a no and a yes, every spelling of them: a database may hold the Yes of a CSV as a boolean."""
    found = {
        spelling: number
        for number, label in enumerate(forest.classes)
        for spellings in FLAG_SPELLINGS.values()
        if str(label).lower() in spellings
        for spelling in spellings
    }
    return found if len(set(found.values())) == len(forest.classes) == 2 else {}
