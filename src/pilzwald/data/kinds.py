"""Deciding a column's kind. This happens once, at training, from the whole column."""

import pyarrow as pa
import pyarrow.compute as pc

from pilzwald.data.parsing import ZONE_AT_END, looks_like_dates, parse_numbers, tidy
from pilzwald.data.table import Column
from pilzwald.data.values import AmbiguousError, is_number, is_text, read_ordered
from pilzwald.errors import PilzwaldError
from pilzwald.model.schema import Kind

_FLAG_PAIRS = ({"false", "true"}, {"no", "yes"}, {"f", "t"}, {"n", "y"})
_LEADING_ZERO = r"^0\d+$"


def infer_kind(column: Column) -> Kind | None:
    """None for a type that no kind fits, such as a list."""
    values = column.values
    type_ = values.type.value_type if pa.types.is_dictionary(values.type) else values.type
    if is_number(type_) or pa.types.is_null(type_):
        return Kind.NUMBER
    if pa.types.is_boolean(type_):
        return Kind.FLAG
    if pa.types.is_date(type_):
        return Kind.DATE
    if pa.types.is_timestamp(type_):
        return Kind.ZONED if type_.tz else Kind.TIMESTAMP
    return _kind_of_text(column) if is_text(type_) else None


def _kind_of_text(column: Column) -> Kind:
    distinct = column.values.unique()
    if pa.types.is_dictionary(distinct.type):
        distinct = distinct.dictionary_decode()
    if len(distinct) <= 20:
        # A typed source can say NULL, so there "NA" is a third value, not a missing one.
        spelt = (distinct if column.table.typed else tidy(distinct)).drop_null().to_pylist()
        if any({word.strip(" ").lower() for word in spelt} == pair for pair in _FLAG_PAIRS):
            return Kind.FLAG
    if not pc.any(pc.match_substring_regex(distinct, r"\d")).as_py():
        return Kind.TEXT
    words = tidy(distinct).drop_null()
    if looks_like_dates(words):
        return _time_kind(column, words)
    return Kind.NUMBER if _holds_numbers(column, words) else Kind.TEXT


def _time_kind(column: Column, words: pa.Array) -> Kind:
    try:
        read_ordered(column, Kind.TIMESTAMP)
    except AmbiguousError:
        raise
    except PilzwaldError as error:
        if _any(words, r"^\d{4}-\d\d-\d\d") and not column.table.typed:
            raise PilzwaldError(f"{error} {_as_text(column)}") from None
        return Kind.TEXT  # Version numbers and the like.
    if _any(words, ZONE_AT_END):
        return Kind.ZONED
    return Kind.TIMESTAMP if _any(words, ":") else Kind.DATE


def _holds_numbers(column: Column, words: pa.Array) -> bool:
    if _any(words, _LEADING_ZERO):
        return False
    if column.table.typed:
        # Whoever made the column text may have meant it, so only fractions overrule them.
        return _any(words, r"\d\.\d") and parse_numbers(words, ".").null_count == 0
    misfits = parse_numbers(words, ".").null_count
    if misfits:
        misfits = min(misfits, parse_numbers(words, ",").null_count)
    if 0 < misfits <= 3 and len(words) - misfits >= 20:
        # A stray word must not silently turn a column of numbers into categories.
        try:
            read_ordered(column, Kind.NUMBER)
        except PilzwaldError as error:
            raise PilzwaldError(f"{error} {_as_text(column)}") from None
    return bool(misfits == 0)


def _any(words: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(words, pattern)).as_py())


def _as_text(column: Column) -> str:
    return f'Mend or empty that field, or read the column as categories with --kind "{column.name}=text".'
