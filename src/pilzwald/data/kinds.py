"""Deciding a column's kind. This happens once, at training, from the whole column."""

import re
import warnings
from collections.abc import Collection, Iterable

import pyarrow as pa
import pyarrow.compute as pc

from pilzwald.data.amounts import LEADING_ZERO, MONEY_OR_RATE, parse_numbers, plain_numbers, units
from pilzwald.data.dates import ZONE_AT_END, date_like
from pilzwald.data.gaps import MISSING_WORDS, RARE_GAPS, USUAL_GAPS, may_be_gap, na_is_a_name, tidy
from pilzwald.data.lookalikes import warn_of_lookalikes
from pilzwald.data.parsing import AmbiguousError
from pilzwald.data.table import Column, Table, plain
from pilzwald.data.values import is_number, is_text, read_ordered, value_type
from pilzwald.errors import PilzwaldError, PilzwaldWarning
from pilzwald.model.features import GAP_WORDS, Kind, Spelling

FEW = 64  # So many values are looked at faster in Python than Arrow can compile one pattern.
FLAG_SPELLING = Spelling(trim=True, gaps=GAP_WORDS)
_FLAG_PAIRS = ({"false", "true"}, {"no", "yes"}, {"f", "t"}, {"n", "y"})
_FRACTION = r"\d\.\d"
_NO_WORDS = frozenset((*MISSING_WORDS, "inf", "-inf", "infinity", "-infinity")).union(*_FLAG_PAIRS)
_MOST_COMPARED = 5000
_STRAY_SHARE = 0.05
_MANY = 20  # Different numbers. So many are hardly the names of categories.
_SERIAL_DAYS = 36_526, 51_136  # The years 2000 to 2039, as a spreadsheet counts them.
_HEAD_CELLS = 2_000_000


def infer_kind(column: Column) -> Kind | None:
    """None for a type that no kind fits, such as a list."""
    type_ = value_type(column.values)
    if type_ == pa.uuid() or (is_number(type_) and _long_codes(column)):
        return Kind.TEXT
    if is_number(type_) or pa.types.is_null(type_) or pa.types.is_time(type_):
        return Kind.NUMBER
    if pa.types.is_boolean(type_):
        return Kind.FLAG
    if pa.types.is_date(type_):
        return Kind.DATE
    if pa.types.is_timestamp(type_):
        return Kind.ZONED if type_.tz else Kind.TIMESTAMP
    return _kind_of_text(column) if is_text(type_) else None


def asked_kind(column: Column, kind: Kind) -> Kind:
    """Engines spell a float or a boolean in their own ways, so as categories these are never compared as text."""
    type_ = value_type(column.values)
    if kind in (Kind.TEXT, Kind.CODE) and _long_codes(column, ids_too=True):
        return Kind.TEXT
    if kind is Kind.TEXT and (pa.types.is_floating(type_) or pa.types.is_decimal(type_)):
        return Kind.CODE
    return Kind.FLAG if kind is Kind.TEXT and pa.types.is_boolean(type_) else kind


def is_flag(words: Iterable[str]) -> bool:
    found = {word.strip(" ").lower() for word in words}
    return found in _FLAG_PAIRS or {"false", "true"} < found <= {"false", "true", "0", "1"}


def category_spelling(column: Column, listed: Collection[str | None]) -> Spelling:
    """Which words mean a missing value in a column of text that holds the `listed` values."""
    words = {word.strip(" ") for word in listed if word is not None}
    shown = words.intersection(RARE_GAPS)
    if not column.typed:
        shown |= gaps_among_numbers(column.table, filter(may_be_gap, words))
    if not na_is_a_name(words | {""} if column.values.null_count else words):
        shown.add("NA")
    return Spelling(trim=True, gaps=(*USUAL_GAPS, *sorted(shown.difference(USUAL_GAPS))))


def gaps_among_numbers(table: Table, words: Iterable[str] = ("NA", "Na", "nA", "na")) -> set[str]:
    """Those of the words for a gap that the first rows have in a column of numbers or dates."""
    known, asked = table.source.gap_words, set(words)
    for word in asked.difference(known):
        head = next(table.source.batches())
        stop = head.first_row + min(head.n_rows, max(100, _HEAD_CELLS // len(head.names)))
        known[word] = any(_has_gap(head.fetch(place, head.first_row, stop), word) for place in range(len(head.names)))
    return set(filter(known.get, asked))


def _has_gap(values: pa.Array, word: str) -> bool:
    if not is_text(values.type) or not pc.match_substring(values, word).true_count:
        return False
    spelt = pc.utf8_trim_whitespace(values.unique())
    others = tidy(spelt).drop_null()[:FEW]
    if not len(others) or any(other.isalpha() and _is_word(other) for other in others.to_pylist()):
        return False
    return pc.equal(spelt, word).true_count and not (_as_numbers(others).false_count and date_like(others).false_count)


def holds(words: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(words, pattern)).as_py())


def _as_numbers(words: pa.Array) -> pa.Array:
    """For each word, whether it is a number with the decimal mark that fits most."""
    fits = parse_numbers(words, ".").is_valid()
    if not fits.false_count or not holds(words, "[.,]"):
        return fits
    return max(fits, parse_numbers(words, ",").is_valid(), key=lambda own: own.true_count)


def _kind_of_text(column: Column) -> Kind:
    typed = column.typed
    if typed and any(map(_is_word, plain(column.values.slice(0, 4)).to_pylist())):
        return Kind.TEXT  # In a frame one word settles it, without a pass over the rows.
    if cast_if_numbers(column) is not column:
        return Kind.NUMBER
    distinct = plain(column.values.unique())
    if len(distinct) <= FEW:
        spelt = [word.strip(" ") for word in distinct.drop_null().to_pylist()]
        # A typed source can say NULL, so there "NA" or "-" is a third value.
        if is_flag(word for word in spelt if not (word in USUAL_GAPS if typed else word.lower() in GAP_WORDS)):
            return Kind.FLAG
    words = tidy(distinct).drop_null()
    # Nearly every number or date has a digit, and most columns of words are told by their first few.
    if 2 * pc.match_substring_regex(words[:FEW], r"\d").true_count >= min(FEW, len(words)) > 0:
        if _holds_dates(words):
            return _time_kind(column, words)
        if _holds_numbers(column, words, gaps=len(words) + distinct.null_count < len(distinct)):
            return Kind.TEXT if _long_codes(column) else Kind.NUMBER
        if not typed:
            _warn_of_strays(column, words)
    if not typed and len(distinct) <= min(_MOST_COMPARED, max(FEW, len(column.values) // 2)):
        warn_of_lookalikes(column, pc.utf8_trim(distinct, " ").filter(tidy(distinct).is_valid()).to_pylist())
    return Kind.TEXT


def cast_if_numbers(column: Column) -> Column:
    """Most columns of most files are plain numbers, and this spares them the patterns."""
    if column.typed or not is_text(column.values.type):
        return column
    text = column.values
    if (numbers := plain_numbers(text, column.table.spelling.decimal or ".")) is None:
        return column
    low, high = (own.as_py() for own in pc.min_max(numbers).values())
    if low is None or not max(-low, high) < 2**53:
        return column
    trimmed = pc.ascii_trim_whitespace(text)
    zeros = trimmed.filter(pc.and_not(pc.starts_with(trimmed, "0"), pc.less(numbers, 1)))
    if len(zeros) or (low == 0 and pc.any(pc.starts_with(trimmed, "00")).as_py()):
        return column
    if _SERIAL_DAYS[0] <= low <= high < _SERIAL_DAYS[1] and len(numbers.unique()) >= _MANY:
        column.warn(
            "is read as numbers. If they are a spreadsheet's serial "
            "numbers for dates, save them as dates, so that the model can score dates."
        )
    # Without a known mark, 1.234 is not settled yet.
    is_settled = column.table.spelling.decimal or not pc.any(pc.match_substring(text, ".")).as_py()
    return column._replace(values=numbers if is_settled else text)


def _long_codes(column: Column, ids_too: bool = False) -> bool:
    """Whole numbers that a double cannot hold. If nearly all differ even as doubles, they may be nanoseconds."""
    type_ = value_type(column.values)
    if type_ in (pa.int64(), pa.uint64()):
        low, high = (own.as_py() or 0 for own in pc.min_max(plain(column.values)).values())
        if max(-low, high) <= 2**53:
            return False
    elif not (is_text(type_) or (pa.types.is_decimal(type_) and type_.scale == 0 and type_.precision > 15)):
        return False
    words = tidy(plain(column.values.unique()).cast(pa.string())).drop_null()
    if not holds(words, r"\d{16}") or not pc.all(pc.match_substring_regex(words, r"^-?\d{1,300}$")).as_py():
        return False
    numbers = list(map(int, words.to_pylist()))
    differ = len(set(map(float, numbers))) >= max(50, 0.9 * (len(column.values) - column.values.null_count))
    return (ids_too or not differ) and any(float(number) != number for number in numbers)


def _is_word(text: str | None) -> bool:
    """Whether this is surely no number, date, flag or missing value."""
    text = (text or "").strip().lower()
    return not (text in _NO_WORDS or re.search(r"\d|-$", text))


def _holds_dates(words: pa.Array) -> bool:
    """20260131 stays a number, as it is in a database, and so does 10.2021 unless a month has a leading zero."""
    if date_like(words[:4]).false_count or date_like(words).false_count:
        return False
    if not holds(words, r"\d.*\d.*\d") and len(pc.utf8_slice_codeunits(words, 0, 3).unique()) == 1:
        return False  # SET01 and SET02 are codes, not the Septembers of two years.
    return holds(words, r"^0|[^\d.]|\..*\.")


def _time_kind(column: Column, words: pa.Array) -> Kind:
    try:
        read_ordered(column, Kind.TIMESTAMP)
    except AmbiguousError:
        raise
    except PilzwaldError as error:
        if holds(words, r"^\d{4}-\d\d-\d\d") and not column.typed:
            raise PilzwaldError(f"{error} {_as_text(column)}") from None
        if not column.typed and holds(words, r"\d{4}|[a-zA-Z]{3}"):  # Not for version numbers and the like.
            _warn_as_text(error, column)
        return Kind.TEXT
    if not holds(words, r":|\d[ -]\d\d?\.\d\d\.\d\d"):
        return Kind.DATE
    return Kind.ZONED if holds(words, ZONE_AT_END) else Kind.TIMESTAMP


def _holds_numbers(column: Column, words: pa.Array, gaps: bool) -> bool:
    if (len(words) > FEW and _as_numbers(words[:FEW]).false_count > 3) or holds(words, LEADING_ZERO):
        return False
    fits = _as_numbers(words)
    if not fits.true_count:
        return False
    found = units(words.filter(fits)).unique()
    found = found.filter(pc.not_equal(found, ""))
    amounts = holds(found, MONEY_OR_RATE) or holds(words, r"\d.?[CD]R$")
    if len(found) and not amounts and (len(found) > 1 or len(words) < _MANY):
        return False  # Such as "36 months" and "60 months", or the names of streets.
    if column.typed:
        # Whoever made the column text may have meant it, so whole numbers alone do not overrule them.
        meant = amounts or holds(words, _FRACTION + "|:") or (len(words) >= _MANY and (gaps or holds(words, r"[^-\d]")))
        return meant and not fits.false_count and len(found) < 2
    if fits.false_count > 3 or (fits.false_count and fits.true_count < _MANY):
        return False
    if fits.false_count or len(found):
        try:
            read_ordered(column, Kind.NUMBER)
        except PilzwaldError as error:  # A stray word or unit must not silently turn the numbers into categories.
            if len(words) < _MANY and len(found) > 1:
                return False
            raise type(error)(f"{error} {_as_text(column)}") from None
    return not fits.false_count


def _warn_of_strays(column: Column, words: pa.Array) -> None:
    """Nearly all rows hold numbers, or dates. The rest may be meant, as "5+" is, or a second header or a note."""
    filled = column.values.drop_null()
    sample = tidy(plain(filled.take(pa.array(range(0, len(filled), len(filled) // FEW + 1))))).drop_null()
    for fitting, expected in ((date_like, "a date"), (_as_numbers, "a number")):
        if 2 * fitting(sample).true_count > len(sample) and not holds(words, LEADING_ZERO):
            text = tidy(plain(column.values))
            strays = pc.is_in(text, words.filter(pc.invert(fitting(words))))
            if 0 < strays.true_count <= _STRAY_SHARE * (len(text) - text.null_count):
                _warn_as_text(column.fault(pc.index(strays, True).as_py(), expected), column)
                return


def _warn_as_text(fault: PilzwaldError, column: Column) -> None:
    warnings.warn(
        f"{str(fault).removesuffix('.')}. So the column is read as categories. "
        f'Mend such fields, or confirm that with --kind "{column.name}=text".',
        PilzwaldWarning,
        stacklevel=2,
    )


def _as_text(column: Column) -> str:
    return f'Mend or empty that field, or read the column as categories with --kind "{column.name}=text".'
