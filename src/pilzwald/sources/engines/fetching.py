"""A relation's columns as Arrow columns, by way of the expressions that score them."""

import decimal
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pilzwald.data.features import ID_SHARE
from pilzwald.data.kinds import infer_kind
from pilzwald.data.table import Column, Table
from pilzwald.data.values import AmbiguousError, is_number, is_text, plain
from pilzwald.errors import PilzwaldError
from pilzwald.model.features import GAP_WORDS, Feature, Kind, Spelling
from pilzwald.sources.engines.relation import Relation
from pilzwald.sources.frames import to_arrow
from pilzwald.sources.spool import spooled
from pilzwald.sql.builder import column_sql, select_sql
from pilzwald.sql.dialect import Dialect
from pilzwald.sql.values import is_word_sql

ISO_TIME = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)? ?(Z|[+-]\d\d:\d\d)?)?"
PLAIN_NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
_CODE = r"0[0-9]+|[0-9]{16,}"  # As a number it would lose a zero or its last digits.
_YEARS = -62_135_596_800, 253_402_214_400  # From 1 to 9999, in seconds. PostgreSQL has infinite dates.
_TYPES = {
    Kind.NUMBER: pa.float64(),
    Kind.FLAG: pa.bool_(),
    Kind.DATE: pa.date32(),
    Kind.TIMESTAMP: pa.timestamp("s"),
    Kind.ZONED: pa.timestamp("s", "UTC"),
}


class Field(NamedTuple):
    """A column, and how the engine stores it."""

    name: str
    stored: pa.DataType | str
    kind: Kind | None  # What it is fetched as. None if no kind fits.
    whole: bool = False  # Its numbers come back as integers.
    is_code: bool = False  # They are too long for a double, and recur. So they are best read as text.

    @property
    def feature(self) -> Feature:
        return Feature(self.name, self.kind or Kind.TEXT)

    @property
    def is_integer(self) -> bool:
        return self.kind is Kind.NUMBER and bool(pa.types.is_integer(self.stored))

    def restored(self, values: pa.Array) -> pa.Array:
        """What the expression gave, as a column of this kind."""
        kind = self.feature.kind
        if kind is Kind.FLAG:
            return pc.starts_with(values.cast(pa.string()), "yes")
        if kind.temporal:
            values = times_of(values)
        if kind is Kind.TEXT:
            return values.cast(pa.string()).dictionary_encode()  # A whole column of it is to take little room.
        return values.cast(pa.int64() if self.whole else _TYPES[kind])


def times_of(seconds: pa.Array) -> pa.Array:
    known = pc.max_element_wise(seconds.cast(pa.float64()), _YEARS[0], skip_nulls=False)
    return pc.floor(pc.min_element_wise(known, _YEARS[1], skip_nulls=False)).cast(pa.int64()).cast(pa.timestamp("s"))


def can_be_read(stored: Kind, asked: Kind) -> bool:
    """Whether every engine reads a column of one kind as another just as Python does."""
    if stored in (Kind.TEXT, Kind.NUMBER):
        return stored is Kind.TEXT or not asked.temporal
    return asked in (Kind.FLAG, Kind.TEXT) if stored is Kind.FLAG else asked.temporal


def find_fields(relation: Relation, names: Sequence[str]) -> list[Field]:
    empty, head = _empty_columns(relation, names), relation.head
    fields = [
        Field(name, head.unfit[name], None)
        if name in head.unfit
        else _field(name, [] if name in empty else relation.sample_values(name), name in head.zoned)
        for name in names
    ]
    if relation.database.dialect.value_type:
        _check_numbers(relation, [field.name for field in fields if field.kind is Kind.NUMBER])
    return fields


def restored_batches(
    relation: Relation, sql: str, fields: Sequence[Field], progress: Callable[[int], None], in_order: bool
) -> Iterator[pa.RecordBatch]:
    """The first columns of `sql`, one for each field."""
    done = 0
    for batch in relation.database.stream(sql, plain=True, in_order=in_order):
        columns = [field.restored(values) for field, values in zip(fields, batch.columns, strict=False)]
        yield pa.record_batch(columns, [field.name for field in fields])
        progress(done := done + len(batch))


def fetched(
    relation: Relation, sql: str, fields: Sequence[Field], progress: Callable[[int], None], in_order: bool
) -> Table:
    batches = restored_batches(relation, sql, fields, progress, in_order)
    table = spooled(batches, relation.origin, typed=True, spelling=Spelling())
    if not table.n_rows:
        raise PilzwaldError(f"No rows came from {relation.origin}. Did it change while it was read?")
    return table


def spells_numbers(column: Column, dialect: Dialect) -> bool:
    """Whether a column of text holds what would be numbers in a file, in a form that the engine reads exactly."""
    words = _words(column)
    return bool(dialect.is_text and _all(words, PLAIN_NUMBER) and not pc.any(_match(words, _CODE)).as_py())


def unreadable_text(column: Column, asked: Kind | None, dialect: Dialect) -> str | None:
    """If text spells numbers or dates in a way that the model's SQL could not read, what to say of that."""
    try:
        kind = asked or infer_kind(column)
    except AmbiguousError:
        return "numbers or dates as text that can be read in two ways; cast it in a query"
    if kind is None or kind in (Kind.TEXT, Kind.FLAG):
        return None
    if not kind.temporal:
        is_plain = dialect.is_text and _all(_words(column), PLAIN_NUMBER)
        return None if is_plain else "numbers as text, but not as in -1234.5; convert it in a query"
    if not dialect.value_type:
        return "dates as text; cast it in a query"
    return None if _all(_words(column), ISO_TIME) else "dates as text, but not as in 2026-01-31; convert it in a query"


def is_missing_word(value: Any) -> bool:
    """A loader may keep the '' or NA of a file as text among a column's numbers."""
    return isinstance(value, str) and value.strip(" ").lower() in GAP_WORDS


def is_no_number_sql(column: str, dialect: Dialect) -> str:
    """Where each value has a type of its own."""
    is_text_, spells = (str(test).format(column) for test in (dialect.is_text, dialect.spells_number))
    return f"({is_text_} AND NOT {spells} AND {is_word_sql(column, dialect)})"


def _words(column: Column) -> pa.Array:
    """The distinct values but for gaps."""
    words = pc.utf8_trim(plain(column.values.unique()).drop_null().cast(pa.string()), " ")
    return words.filter(pc.invert(pc.is_in(pc.ascii_lower(words), pa.array(GAP_WORDS))))


def _match(words: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(words, f"^({pattern})$")


def _all(words: pa.Array, pattern: str) -> bool:
    return bool(pc.all(_match(words, pattern)).as_py())


def is_whole(value: Any) -> bool:
    """Of a type without fractions, so that every engine spells it in digits alone."""
    return type(value) is int or (isinstance(value, decimal.Decimal) and value.as_tuple().exponent == 0)


def _field(name: str, values: list[Any], zoned: bool) -> Field:
    present = [value for value in values if value is not None]
    if present and all(map(is_whole, present)) and max(map(abs, present)) > 2**53:
        return Field(name, pa.int64(), Kind.NUMBER, is_code=len(set(map(float, present))) < ID_SHARE * len(present))
    if any(isinstance(value, decimal.Decimal) and not math.isfinite(value) for value in present):
        return Field(name, pa.float64(), Kind.NUMBER)  # Arrow's decimals have no infinity.
    words = [value for value in values if isinstance(value, str)]
    if all(map(is_missing_word, words)) and any(isinstance(value, int | float) for value in values):
        values = [value for value in values if not isinstance(value, str)]
    type_ = plain(to_arrow(values)).type
    if is_text(type_) and not words:  # Objects that Arrow does not know, such as network addresses.
        return Field(name, type(next(value for value in values if value is not None)).__name__, None)
    if pa.types.is_timestamp(type_):
        return Field(name, type_, Kind.ZONED if zoned or type_.tz else Kind.TIMESTAMP)
    kinds = (
        (Kind.NUMBER, is_number(type_) or pa.types.is_null(type_)),
        (Kind.TEXT, is_text(type_) or type_ == pa.uuid()),
        (Kind.FLAG, pa.types.is_boolean(type_)),
        (Kind.DATE, pa.types.is_date(type_)),
    )
    return Field(name, type_, next((kind for kind, fits in kinds if fits), None))


def _empty_columns(relation: Relation, names: Sequence[str]) -> set[str]:
    """Found in one pass. To look for a value in each of them would take a pass for each."""
    doubtful = list(filter(relation.starts_empty, names))
    counts = _ask_each(relation, [f"count({column_sql(name, relation.database.dialect)})" for name in doubtful])
    return {name for name, count in zip(doubtful, counts, strict=True) if not count}


def _check_numbers(relation: Relation, names: list[str]) -> None:
    """Where each value has a type of its own, any row may hold a word."""
    dialect = relation.database.dialect
    columns = [column_sql(name, dialect) for name in names]
    words = [f"max(CASE WHEN {is_no_number_sql(own, dialect)} THEN {own} END)" for own in columns]
    for name, word in zip(names, _ask_each(relation, words), strict=True):
        if word is not None:
            raise PilzwaldError(
                f'Column "{name}" of {relation.origin} holds {word!r:.60} among its numbers. Mend that row, or drop it.'
            )


def _ask_each(relation: Relation, aggregates: Sequence[str]) -> list[Any]:
    return [own for (own,) in relation.database.ask(select_sql(aggregates, relation.sql)).columns] if aggregates else []
