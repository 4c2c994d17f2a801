"""Values to codes, as `model/features.py` defines them. Training and scoring share this one way."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from pilzwald.arrays import Array
from pilzwald.compiling import kernel
from pilzwald.data.amounts import LEADING_ZERO
from pilzwald.data.dates import AWAY_FROM_UTC, ZONE_AT_END
from pilzwald.data.kinds import holds
from pilzwald.data.lookalikes import warn_of_lookalikes
from pilzwald.data.parsing import settled
from pilzwald.data.table import Column, Table, plain
from pilzwald.data.values import is_number, is_text, read_categories, read_numbers, read_ordered, value_type
from pilzwald.errors import PilzwaldError
from pilzwald.model.features import FIRST_CATEGORY, MISSING, OTHER, Category, Feature, Kind

_UTC = (None, "UTC", "Etc/UTC", "+00:00")


class Encoder:
    """Encodes one feature."""

    def __init__(self, feature: Feature) -> None:
        self.feature = feature
        self._codes: dict[Category | None, int] = {
            category: code for code, category in enumerate(feature.categories, FIRST_CATEGORY)
        }
        self._codes[None] = MISSING
        self._ladder = np.full(1 << len(feature.cuts).bit_length(), np.inf)
        self._ladder[: len(feature.cuts)] = feature.cuts

    def encode(self, column: Column, out: Array) -> None:
        if self.feature.kind.categorical:
            self.encode_categories(*self.categories(column), out)
        else:
            self.encode_ordered(self.ordered(column), out)

    def categories(self, column: Column) -> tuple[Array, list[Any]]:
        """As `read_categories`, by the spelling of the training rows."""
        places, listed = read_categories(column._replace(learnt=self.feature.spelling), self.feature.kind)
        if self.feature.kind is Kind.TEXT:
            if self.feature.spelling.trim and not (column.typed and is_text(value_type(column.values))):
                listed = [name if name in self._codes else self._retyped.get(_untyped(name), name) for name in listed]
            self.check_form(column, listed)
        if not column.typed:
            warn_of_lookalikes(column, listed, self._codes)
        return places, listed

    def ordered(self, column: Column) -> Array:
        """As `read_ordered`, by the spelling of the training rows."""
        feature = self.feature
        values = read_ordered(column._replace(learnt=feature.spelling), feature.kind)
        if feature.kind.temporal and not np.isnan(values).all():
            _check_zone(column, feature)
        if feature.spelling.unit == "%" and not settled(column).unit:
            far = np.abs(values) > max(1, 3 * max(map(abs, feature.cuts), default=0))
            if 2 * np.count_nonzero(far) > np.count_nonzero(~np.isnan(values)):
                raise column.fault(int(far.argmax()), "a rate such as 13.5% or 0.135")
        return values

    def check_form(self, column: Column, listed: list[Any]) -> None:
        """Some forms of table cannot hold every text that training saw."""
        if is_number(value_type(column.values)) and self.padded and not np.isnan(read_numbers(column)).all():
            raise PilzwaldError(
                f"{column} holds numbers, but the model learnt text such as "
                f'"{min(self.padded.values())}", whose zeros a number loses. Read the column as text, or train with '
                f'--kind "{column.name}=code".'
            )
        if self.padded and (bare := [name for name in listed if name in self.padded and name not in self._codes]):
            column.warn(
                f'holds "{bare[0]}", which counts as a new category, '
                f'where the model learnt "{self.padded[bare[0]]}". If zeros were lost, as in a spreadsheet, put them '
                f'back, or train with --kind "{column.name}=code".'
            )
        if "" in self._codes and not column.typed and column.values.null_count:
            column.warn(
                "has empty fields. They count as missing, though the "
                "model also learnt the empty text. Parquet keeps the two apart."
            )

    @cached_property
    def _retyped(self) -> dict[str, Category]:
        """Saving may turn `1` into `1.0`, `04109` into `4109`, or a letter into one with a separate accent."""
        names = list(map(str, self.feature.categories))
        forms = Counter(map(_untyped, names))
        found: dict[str, Category] = {_untyped(name): name for name in names if forms[_untyped(name)] == 1}
        one_length = len({len(name) for name in names if name.isdigit()}) == 1
        return {**(self.padded if one_length else {}), **found}

    @cached_property
    def padded(self) -> dict[str, str]:
        """The categories that have leading zeros, by what is left without them."""
        names = map(str, self.feature.categories)
        return {name.lstrip("0") or "0": name for name in names if re.match(LEADING_ZERO, name)}

    def encode_categories(self, places: Array, listed: list[Category | None], out: Array) -> None:
        codes = np.array([self._codes.get(value, OTHER) for value in listed], np.uint16)
        codes.take(places, out=out, mode="clip")

    def encode_ordered(self, values: Array, out: Array) -> None:
        values = np.ascontiguousarray(values).view()
        values.flags.writeable = False  # Arrow's arrays are read-only; a second sort would compile again.
        find_codes(values, self._ladder, out)


def _untyped(name: str) -> str:
    name = unicodedata.normalize("NFC", name)
    return name.lower() if name.lower() in ("true", "false") else re.sub(r"^(-?\d+)\.0$", r"\1", name)


def _check_zone(column: Column, feature: Feature) -> None:
    """Midnight in Berlin is the day before in UTC, and nothing tells which of the two the model should see."""
    type_ = value_type(column.values)
    zone, spelt = getattr(type_, "tz", None), is_text(type_)
    if feature.kind is Kind.ZONED:
        if zone or (spelt and holds(plain(column.values), ZONE_AT_END)):
            return
        found, remedy = "no time zone, and the model learnt times with one", "Add the zone, such as +01:00"
    else:
        if zone in _UTC and not (spelt and holds(plain(column.values), AWAY_FROM_UTC)):
            return
        found = f"the time zone {zone}" if zone else "time zones"
        found, remedy = f"{found}, and the model has none", "Take the zone off, or convert the times to UTC"
    if feature.spelling.century:
        raise PilzwaldError(f"{column} has {found}. {remedy}.")
    # A model that records no spelling of its times must score as it always did.
    column.warn(f"has {found}, so its times are read in UTC. {remedy}.")


def encode_table(encoders: Sequence[Encoder], table: Table) -> Array:
    """uint16 [feature, row]"""
    codes = np.empty((len(encoders), table.n_rows), np.uint16)
    for encoder, out in zip(encoders, codes, strict=True):
        encoder.encode(table.column(encoder.feature.name), out)
    return codes


def with_names(table: Table, columns: Sequence[str]) -> Table:
    """A bare array takes the names of the training columns."""
    if table.named:
        return table
    if len(table.names) != len(columns):
        raise PilzwaldError(
            f"The array has {len(table.names)} columns, but the model was trained on {len(columns)}. "
            "Pass the same columns in the same order, or a table with names."
        )
    return replace(table, names=list(columns), named=True)


@kernel
def find_codes(values: Array, ladder: Array, out: Array) -> None:
    """Binary search without branches. `ladder` holds the cuts, padded with infinity to a power of two.

    All values of a block take each step together, so that no step waits for the one before.
    """
    below = np.empty(256, np.uint32)
    for start in range(0, len(values), 256):
        block = values[start : start + 256]
        codes = out[start : start + 256]
        below[:] = 0
        step = np.uint32(len(ladder) >> 1)
        while step:
            last = np.uint32(step - 1)
            for i in range(len(block)):
                below[i] += step * np.uint32(ladder[np.uint32(below[i] + last)] < block[i])
            step = np.uint32(step >> 1)
        for i in range(len(block)):
            codes[i] = below[i] + 1 if block[i] == block[i] else MISSING


@kernel
def count_codes(codes: Array, n_codes: int) -> Array:
    counts = np.zeros(n_codes, np.int64)
    for code in codes:
        counts[code] += 1
    return counts
