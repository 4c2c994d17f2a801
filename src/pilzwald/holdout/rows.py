"""Training rows with their original values, and ways to group them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pilzwald.arrays import Array
from pilzwald.compiling import kernel
from pilzwald.data.table import Column, Table, plain
from pilzwald.data.training_set import TrainingSet
from pilzwald.model.features import Feature

ALONE = 0  # The key of a row that belongs with no other.
MIX = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Rows:
    data: TrainingSet
    table: Table
    numbers: Array | None  # Of the rows of `data` in `table`. None for all, in order.

    @cached_property
    def features(self) -> dict[str, Feature]:
        return {feature.name: feature for feature in self.data.features}

    @cached_property
    def codes(self) -> dict[str, Array]:
        return dict(zip(self.features, self.data.codes, strict=True))

    @property
    def n_table_rows(self) -> int:
        """Also if these rows are only a sample."""
        return self.data.population.n_rows if self.data.population else self.data.n_rows

    def column(self, name: str, picked: Array | None = None) -> Column:
        column = self.table.column(name)
        if self.numbers is not None:
            picked = self.numbers if picked is None else self.numbers[picked]
        return column if picked is None else column._replace(values=column.values.take(picked))

    def take(self, picked: Array) -> "Rows":
        return Rows(self.data.take(picked), self.table, picked if self.numbers is None else self.numbers[picked])

    def without(self, names: Iterable[str]) -> "Rows":
        """The codes are moved in place, so the earlier `Rows` must not be used again."""
        gone, data = set(names), self.data
        kept = [place for place, feature in enumerate(data.features) if feature.name not in gone]
        for new, old in enumerate(kept):
            if new != old:
                data.codes[new] = data.codes[old]
        features = tuple(data.features[place] for place in kept)
        return replace(self, data=replace(data, features=features, codes=data.codes[: len(kept)]))


class Grouping(NamedTuple):
    """Rows of one key are held back together. A key follows from the row's values, so it holds in every sample."""

    by: str  # For people, as is the next.
    why: str
    columns: tuple[str, ...]
    keys: Callable[[Rows], Array]  # uint64 [row]
    is_exact: bool = False  # A key is one entity, not a set of them.


def entity_numbers(keys: Array) -> Array:
    """In the order of the keys, so that the order of the rows does not decide which entities are held back."""
    alone = np.flatnonzero(keys == ALONE)
    keys[alone] = (alone.astype(np.uint64) + np.uint64(1)) * MIX
    return np.unique(keys, return_inverse=True)[1].astype(np.int32)


def code_keys(columns: Iterable[Array], n_rows: int) -> Array:
    """A hash of each row's codes."""
    keys = np.ones(n_rows, np.uint64)
    for codes in columns:
        mix_in(codes, keys)
    return keys


def value_keys(column: Column) -> Array:
    """A hash of each value's text, since sources differ in the types of ids. A missing or empty one is `ALONE`."""
    values = plain(column.values)
    if isinstance(values, pa.ExtensionArray):
        values = values.storage
    if pa.types.is_nested(values.type):
        raise column.fault(0, "an id of text or a number")
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
    encoded = values.dictionary_encode(null_encoding="encode")
    distinct = encoded.dictionary
    if not (pa.types.is_binary(distinct.type) or pa.types.is_fixed_size_binary(distinct.type)):
        distinct = pc.utf8_trim_whitespace(distinct.cast(pa.string()))
    text = distinct.cast(pa.large_binary()).fill_null(b"")
    _, ends, letters = text.buffers()
    ends = np.frombuffer(ends, np.int64)[text.offset : text.offset + len(text) + 1]
    return text_keys(ends.copy(), np.frombuffer(letters or b"", np.uint8).copy())[encoded.indices.to_numpy()]


@kernel
def mix_in(codes: Array, keys: Array) -> None:
    for row in range(len(keys)):
        key = (keys[row] + np.uint64(codes[row])) * MIX
        keys[row] = key ^ (key >> np.uint64(29))


@kernel
def text_keys(ends: Array, letters: Array) -> Array:
    keys = np.zeros(len(ends) - 1, np.uint64)
    for row in range(len(keys)):
        for place in range(ends[row], ends[row + 1]):
            key = (keys[row] + np.uint64(letters[place]) + np.uint64(1)) * MIX
            keys[row] = key ^ (key >> np.uint64(29))
    return keys
