"""A column of text as numbers or dates. Where a value has two readings, this settles which is meant."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pilzwald.data.amounts import parse_numbers, plain_numbers, units
from pilzwald.data.dates import POSIX_CENTURY, century_around, likely_years, may_be_year_first, parse_times, short_years
from pilzwald.data.gaps import tidy
from pilzwald.data.table import Column, plain
from pilzwald.errors import PilzwaldError
from pilzwald.model.features import Spelling


class AmbiguousError(PilzwaldError):
    """Text that is a number or a date, but could be either of two."""


class _Reading(NamedTuple):
    field: str  # Of `Spelling`.
    parser: Callable[[pa.Array, Any], pa.Array]
    ways: Callable[[pa.Array], tuple[str, ...]]
    expected: str
    flags: str


def settled(column: Column) -> Spelling:
    """What the rows read so far have shown."""
    return column.table.source.settled.get(column.name, Spelling())


def text_to_numbers(column: Column) -> pa.Array:
    text, mark = plain(column.values), column.table.spelling.decimal
    if not mark and column.typed and "," not in (settled(column).decimal, (column.learnt or Spelling()).decimal):
        mark = "."
    if mark and (numbers := plain_numbers(text, mark)) is not None:
        return numbers
    if not mark and not pc.any(pc.match_substring(text, ",")).as_py() and (whole := plain_numbers(text, ",")):
        return whole
    numbers = _parse(column, _NUMBERS)
    _check_units(column, numbers)
    return numbers


def text_to_seconds(column: Column) -> pa.Array:
    def reading(century: int) -> _Reading:
        return _Reading(
            "date_order",
            lambda text, order: parse_times(text, order, century),
            lambda text: ("dmy", "mdy", "ymd") if may_be_year_first(text) else ("dmy", "mdy"),
            "a date",
            "--date-order dmy, mdy or ymd",
        )

    scored = column.learnt and (column.learnt.century or POSIX_CENTURY)
    century = column.table.spelling.century or scored or settled(column).century
    seconds = _parse(column, reading(century or POSIX_CENTURY))
    if not century and (century := _find_century(column)):
        seconds = _parse(column, reading(century))
    _settle(column, century=century)
    return seconds


def _numbers_or_flags(text: pa.Array, decimal: Any) -> pa.Array:
    words = pc.index_in(pc.ascii_lower(text), pa.array(["false", "true"], text.type))
    return pc.coalesce(parse_numbers(text, decimal), words.cast(pa.float64()))


_NUMBERS = _Reading("decimal", _numbers_or_flags, lambda _: (".", ","), "a number", "--decimal . or --decimal ,")


def _settle(column: Column, **found: Any) -> None:
    column.table.source.settled[column.name] = replace(settled(column), **found)


def _all_parts(column: Column) -> Iterator[Column]:
    for batch in column.table.source.batches([column.name]):
        yield from (part.column(column.name) for part in batch.parts())


def _parse(column: Column, reading: _Reading) -> pa.Array:
    """In the one way that fits. If several do and they disagree, other rows settle it, or else the training rows."""
    learnt = getattr(column.learnt, reading.field, None)
    try:
        values = _parse_part(column, reading)
    except AmbiguousError:
        for part in _all_parts(column) if column.table.parent else ():
            with suppress(AmbiguousError):
                _parse_part(part, reading)
            if getattr(settled(column), reading.field):
                break
        commas = pc.any(pc.match_substring(plain(column.values), ",")).as_py()
        usual = "." if reading is _NUMBERS and column.table.points and not commas else None
        if not (way := getattr(settled(column), reading.field) or learnt or usual):
            raise
        _settle(column, **{reading.field: way})
        values = _parse_part(column, reading)
    way = getattr(settled(column), reading.field)
    if learnt and way and way != learnt and not getattr(column.table.spelling, reading.field):
        option = f"--{reading.field.replace('_', '-')} {way}"
        column.warn(f"is read as with {option}, which its values show. The training rows had {learnt}")
    return values


def _parse_part(column: Column, reading: _Reading) -> pa.Array:
    encoded = plain(column.values).dictionary_encode()
    distinct = tidy(encoded.dictionary)
    known = getattr(column.table.spelling, reading.field) or getattr(settled(column), reading.field)
    ways = reading.ways(distinct)
    if getattr(column.learnt, reading.field, None) == "ymd":
        ways = ("dmy", "mdy", "ymd")
    parsed = ((way, reading.parser(distinct, way)) for way in ([known] if known else ways))
    (way, best), *others = sorted(parsed, key=lambda one: one[1].null_count)

    def first_row(marked: pa.Array) -> int:
        return int(pc.index(marked.take(encoded.indices), True).as_py())

    if best.null_count > distinct.null_count:
        row = first_row(pc.and_(best.is_null(), distinct.is_valid()))
        fault, value = column.fault(row, reading.expected), tidy(plain(column.values.slice(row, 1)))
        if any(reading.parser(value, other).null_count == 0 for other in ways):
            raise PilzwaldError(
                f"{fault} Other values are written another way. Write all alike, or use {reading.flags}"
            )
        if reading.field == "date_order" and re.fullmatch(r"\d{5}([.,]\d+)?", value[0].as_py()):
            raise PilzwaldError(f"{fault} If that is a spreadsheet's serial number, format the column as dates.")
        raise fault
    rivals = [other for _, other in others if other.null_count == best.null_count]
    if not rivals:
        _settle(column, **{reading.field: way})
    for rival in (rival for rival in rivals if not rival.equals(best)):
        example = column.values[first_row(pc.not_equal(best, rival))].as_py()
        raise AmbiguousError(
            f'{column} holds "{example}", which can be read in two ways. Say which with {reading.flags}'
        )
    return best.take(encoded.indices)


def _check_units(column: Column, numbers: pa.Array) -> None:
    """5 kg is not 5 g, nor $5 €5."""
    encoded = plain(column.values).dictionary_encode()
    written = units(tidy(encoded.dictionary))
    found = [unit for unit in written.unique().to_pylist() if unit]
    if not found:
        return
    unit = settled(column).unit or (column.learnt or Spelling()).unit or found[0]
    each = written.take(encoded.indices)
    odd = pc.and_(pc.not_equal(each, unit), pc.not_equal(each, ""))
    if unit == "%":  # Beside 13.5%, a bare 12 may be 12% or 1200%.
        odd = pc.or_(odd, pc.and_(pc.equal(each, ""), pc.greater(pc.abs(numbers), 1)))
    if unit.upper().endswith("DR"):  # Where only debits are marked, they are the negative amounts.
        odd = pc.and_(
            pc.invert(pc.match_substring_regex(plain(column.values), r"(?i)[CD]R\s*$")), pc.not_equal(numbers, 0)
        )
    if odd.true_count:
        raise column.fault(pc.index(odd, True).as_py(), f'a number with "{unit}"')
    _settle(column, unit=unit)


def _find_century(column: Column) -> int | None:
    """Training places two-digit years once, by all of its rows."""
    order = settled(column).date_order or "dmy"

    def years_in(part: Column) -> set[int]:
        return short_years(tidy(plain(part.values.unique())), order)

    if not years_in(column):
        return None
    first, last = likely_years(set().union(*map(years_in, _all_parts(column))))
    if first < POSIX_CENTURY or last - first > 40:
        column.warn(
            f"has two-digit years, read as {first} to {last}. "
            "If that is the wrong century, give the earliest year that they can mean, as in --century 1930."
        )
    return century_around(first, last)
