"""A column's values, read as a given kind, whatever type the source gave them."""

import uuid
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pilzwald.arrays import Array
from pilzwald.data.dates import SECONDS_A_DAY
from pilzwald.data.gaps import tidy
from pilzwald.data.parsing import AmbiguousError, text_to_numbers, text_to_seconds
from pilzwald.data.table import Column, plain
from pilzwald.model.features import FLAG_SPELLINGS, GAP_WORDS, Kind, Spelling

__all__ = [
    "SECONDS_A_DAY", "AmbiguousError", "is_number", "is_text", "is_time", "plain", "read_categories", "read_numbers",
    "read_ordered", "value_type",
]  # fmt: skip

_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_NATIVE_NUMBERS = frozenset(pa.from_numpy_dtype(code).id for code in "bhiqBHIQfd")
_EXACT = Spelling()
_FEW_ROWS = 8  # Up to here, plain Python is faster than any call of an Arrow function.
_FLAGS = {spelling: flag for flag, spellings in FLAG_SPELLINGS.items() for spelling in spellings} | {"nan": None}


def is_text(type_: pa.DataType) -> bool:
    return bool(pa.types.is_string(type_) or pa.types.is_large_string(type_))


def is_number(type_: pa.DataType) -> bool:
    return bool(pa.types.is_floating(type_) or pa.types.is_integer(type_) or pa.types.is_decimal(type_))


def is_time(type_: pa.DataType) -> bool:
    return bool(pa.types.is_date(type_) or pa.types.is_timestamp(type_))


def value_type(values: pa.Array) -> pa.DataType:
    type_ = values.type
    return type_.value_type if isinstance(type_, pa.DictionaryType) else type_


def read_ordered(column: Column, kind: Kind) -> Array:
    """Doubles, with NaN for a missing value."""
    if not kind.temporal:
        return read_numbers(column)
    seconds = _read_seconds(column)
    return np.floor(seconds / SECONDS_A_DAY) * SECONDS_A_DAY if kind is Kind.DATE else seconds


def read_numbers(column: Column) -> Array:
    if column.values.type.id in _NATIVE_NUMBERS:
        return np.asarray(column.values.to_numpy(False), np.float64)
    values = plain(column.values)
    if pa.types.is_decimal(values.type):
        values = values.cast(pa.string()).cast(pa.float64())  # Arrow's direct cast is not correctly rounded.
    elif is_text(values.type):
        values = text_to_numbers(column)
    elif pa.types.is_time(values.type):
        seconds = pc.divide(values.cast(pa.time64("ns")).cast(pa.int64()), 10**9)
        values = pc.divide(seconds.cast(pa.float64()), 3600.0)
    elif pa.types.is_boolean(values.type) or values.null_count == len(values):
        values = values.cast(pa.float64()) if values.null_count < len(values) else pa.nulls(len(values), pa.float64())
    elif not is_number(values.type):
        raise column.fault(pc.index(values.is_valid(), True).as_py(), "a number")
    return np.asarray(values.to_numpy(zero_copy_only=False), np.float64)


def read_categories(column: Column, kind: Kind) -> tuple[Array, list[Any]]:
    """Each row's place in a list of values, and that list, whose last entry is None for missing.

    Several spellings may stand for one value, so the list may hold it more than once.
    """
    values = column.values
    if kind is not Kind.CODE and column.typed and len(values) <= _FEW_ROWS and (few := _few_texts(values)):
        places, listed = np.arange(len(few)), few
    else:
        places, listed = _encode(column, kind)
    spelling = column.learnt or _EXACT
    if kind is Kind.FLAG:
        flags = _FLAGS | dict.fromkeys(spelling.gaps)
        listed = [name if name is None else flags.get(name.strip(" ").lower(), name) for name in listed]
    elif kind is Kind.TEXT and spelling.trim:
        listed = list(map(spelling.category, listed))
    return places, [*listed, None]


def _few_texts(values: pa.Array) -> list[str | None] | None:
    """Each row's text, or None if the column holds something else."""
    if isinstance(values, pa.BooleanArray):
        return [None if flag is None else str(flag).lower() for flag in values.to_pylist()]
    if not isinstance(values, pa.DictionaryArray):
        return values.to_pylist() if is_text(values.type) else None
    names = values.dictionary
    if not is_text(names.type):
        return None
    return [None if place is None else names[place].as_py() for place in values.indices.to_pylist()]


def _encode(column: Column, kind: Kind) -> tuple[Array, list[Any]]:
    """Places in a list of the distinct values. A missing value's place is just past its end."""
    values = column.values
    if kind is Kind.CODE:
        values = pa.array(read_numbers(column) + 0.0, from_pandas=True)  # The sum turns -0.0 into 0.0.
    elif pa.types.is_nested(values.type):
        raise column.fault(0, "text")
    elif pa.types.is_null(values.type):
        values = values.cast(pa.string())
    elif values.type == pa.uuid():
        values = pa.array([own and str(uuid.UUID(bytes=own)) for own in values.storage.to_pylist()], pa.string())
    if not pa.types.is_dictionary(values.type):
        values = values.dictionary_encode()
    names = values.dictionary
    if kind is not Kind.CODE and not is_text(names.type):
        names = pc.if_else(pc.is_nan(names), None, names) if pa.types.is_floating(names.type) else names
        names = names.cast(pa.string())
    if kind is Kind.FLAG and not column.typed:
        names = tidy(names, GAP_WORDS)
    places = values.indices
    if places.null_count:
        places = places.cast(pa.int32()).fill_null(len(names))
    return places.to_numpy(), names.to_pylist()


def _read_seconds(column: Column) -> Array:
    values = plain(column.values)
    if values.null_count == len(values):
        return np.full(len(values), np.nan)
    if is_text(values.type):
        return np.asarray(text_to_seconds(column).to_numpy(zero_copy_only=False), np.float64)
    if not is_time(values.type):
        raise column.fault(pc.index(values.is_valid(), True).as_py(), "a date")
    if pa.types.is_date(values.type):
        values = values.cast(pa.timestamp("ms"))
    whole = values.cast(pa.int64()).fill_null(0).to_numpy() // _TICKS[values.type.unit]
    return np.where(values.is_null().to_numpy(zero_copy_only=False), np.nan, whole)
