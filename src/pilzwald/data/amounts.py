"""Numbers as people, spreadsheets and ledgers write them."""

import re
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from pilzwald.data.gaps import MISSING_WORDS, tidy
from pilzwald.model.features import Decimal

LEADING_ZERO = r"^0\d+$"
LETTER = "[a-zA-Zµ\u00c0-\u052f]"  # Latin, Greek and Cyrillic. The class of all letters is slow to compile.
_SPACES = " \u00a0\u202f\u2009"
_GROUP_MARKS = {".": f"[,'’{_SPACES}]", ",": f"[.'’{_SPACES}]"}
_CURRENCIES = (
    "USD EUR GBP JPY CNY RMB CHF CAD AUD NZD SEK NOK DKK PLN CZK HUF RON RUB TRY INR BRL MXN ZAR SGD HKD KRW AED SAR"
)
_CODE = rf"(?:{_CURRENCIES.replace(' ', '|')}|(?:kr|Kr|Fr|Rs|Rp|руб)\.?|zł|Kč|Ft|lei|元|円)"
_SYMBOL = "(?:[A-Z]{0,3}[$¢£¥฿₠-₿￥])"
MONEY_OR_RATE = rf"^(?:{_SYMBOL}|{_CODE}|%)$"
_MINUS, _SPACE = "[-−–]", f"[{_SPACES}]"
# Without a space, a letter after digits more often belongs to a code, such as the seat 12A.
_UNIT = rf"{_SPACE}*(?:{_SYMBOL}|{_CODE}|%|°[CF]?|[kmc]?m|[km]?g|ml|lbs?|ms|min)|{_SPACE}+{LETTER}(?:{LETTER}|[/²³.])*"
_BEFORE = rf"[-+−–(]?{_SPACE}*(?:(?:{_SYMBOL}|{_CODE}){_SPACE}*[-+−–(]?{_SPACE}*)?"
_AFTER = rf"(?:[.,]{_MINUS}+)?{_SPACE}*[-−–)]?(?:{_UNIT})?{_SPACE}*(?:[-−–)]|CR|DR|Cr|Dr)?"
_NEGATIVE = rf"^[^\d]*[-−–(]|\d[^.,e\d]*{_MINUS}[^\d]*$|(?:CR|Cr)$"
_LEDGER_ZERO = rf"^({_SYMBOL}){_SPACE}*-$|^-{_SPACE}+({_SYMBOL})$"  # What Excel's accounting format shows for 0.
_CLOCK = r"(?i)^(?P<h>\d{1,4}):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d)(?:[.,]\d+)?)?\W?(?P<half>[ap]\.?m\.?)?$"


def plain_numbers(text: pa.Array, decimal: Decimal) -> pa.Array | None:
    """None unless every value is missing or a number without group marks. Ten times as fast as `parse_numbers`."""
    if len(text) and not _may_be_plain(text[0].as_py() or ""):
        return None
    if len(text) > 256 and plain_numbers(text[:64], decimal) is None:  # A cast that fails still visits every row.
        return None
    if decimal == "," and pc.any(pc.match_substring(text, ".")).as_py():
        return None

    def cast(words: pa.Array) -> pa.Array:
        return (pc.replace_substring(words, ",", ".") if decimal == "," else words).cast(pa.float64())

    with suppress(pa.ArrowInvalid):
        return cast(text)
    with suppress(pa.ArrowInvalid):
        return cast(tidy(text))
    return None


def _may_be_plain(word: str) -> bool:
    with suppress(ValueError):
        float(word.replace(",", "."))
        return True
    return word.strip().lower() in MISSING_WORDS


def parse_numbers(text: pa.Array, decimal: Decimal) -> pa.Array:
    """Null for what is no number. `13.5%` is 0.135, and the time of day `14:30` is 14.5."""
    group, mark = _GROUP_MARKS[decimal], f"[{decimal}]"
    whole = rf"(?:[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}|\d+)"
    number = rf"(?:{whole}(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d+)?|(?i:inf|infinity)"
    valid = pc.match_substring_regex(text, f"^[-+]?(?:{number})$")
    numbers = _digits(pc.if_else(valid, text, None), decimal).cast(pa.float64())
    if not valid.false_count:
        return numbers
    rest = pc.if_else(valid, None, text)
    if not pc.any(
        pc.match_substring_regex(rest, r"^[^A-Za-z\d]|^[A-Za-z]+[^\w-]|^[A-Za-z]{2,3}\d|^\d.*(\D$|:)")
    ).as_py():
        return numbers  # Words, codes and dates are spared the slow patterns.
    rest = pc.replace_substring_regex(rest, _LEDGER_ZERO, r"\1\2 0")
    paired = pc.equal(pc.count_substring(rest, "("), pc.count_substring(rest, ")"))
    written = pc.extract_regex(pc.if_else(paired, rest, None), f"^{_BEFORE}(?P<number>{number}){_AFTER}$")
    digits = _digits(pc.struct_field(written, 0), decimal)
    # The exponent gives the double that 0.135 gives, which a division might miss.
    rates = pc.replace_substring_regex(digits, r"^[\d.]+$", r"\0e-2")
    sizes = pc.if_else(pc.match_substring(rest, "%"), rates, digits).cast(pa.float64())
    amounts = pc.if_else(pc.match_substring_regex(rest, _NEGATIVE), pc.negate(sizes), sizes)
    return pc.coalesce(numbers, amounts, _hours(rest))


def units(text: pa.Array) -> pa.Array:
    """What stands beside each number, apart from its sign: `$`, `%`, `kg`, or the empty text."""
    bare = pc.replace_substring_regex(text, r"(?i)\d.*\d|\d|inf(inity)?$|^true$|^false$|[ap]\.?m\.?$|CR$", "")
    return pc.replace_substring_regex(bare, f"[-+−–().,{_SPACES}]", "")


def decimal_mark(text: pa.Table, points_are_usual: bool) -> Decimal | None:
    """The mark that the file's first numbers show, if they show just one. It settles what 1.234 means."""
    shown: set[Decimal] = set()
    commas = False
    for column in text.slice(0, 1000).columns:
        words = tidy(column.combine_chunks()).drop_null()
        first = words[:1].to_pylist()
        if not any(map(str.isdigit, "".join(first))):
            continue
        if plain_numbers(words, ".") is not None:  # Patterns take long to compile, and a file may be very wide.
            if not all(re.fullmatch(r"[^.]*|[-+]?[1-9]\d{0,2}\.\d{3}", word) for word in words.to_pylist()):
                shown.add(".")
            continue
        if not re.search("[.,]", "".join(words.to_pylist())):
            continue
        point = parse_numbers(words, ".").null_count == 0
        comma = plain_numbers(words, ",") is not None or parse_numbers(words, ",").null_count == 0
        if point != comma:
            shown.add("." if point else ",")
        commas |= comma and bool(pc.any(pc.match_substring(words, ",")).as_py())
    if not shown and not commas and points_are_usual:
        return "."
    return shown.pop() if len(shown) == 1 else None


def _digits(numbers: pa.Array, decimal: Decimal) -> pa.Array:
    return pc.replace_substring(pc.replace_substring_regex(numbers, _GROUP_MARKS[decimal], ""), decimal, ".")


def _hours(text: pa.Array) -> pa.Array:
    # Without seconds, 59:30 is more likely minutes and seconds than hours.
    clocks = pc.if_else(pc.match_substring_regex(text, r"^(2[5-9]|[3-9]\d|\d{3,}):\d\d$"), None, text)
    return pc.divide(clock_seconds(pc.extract_regex(clocks, _CLOCK)), 3600.0)


def clock_seconds(parts: pa.StructArray) -> pa.Array:
    """Since midnight, from the fields h, m, s and half, which is AM, PM or empty."""
    hours, minutes, seconds = (number_field(parts, name) for name in "hms")
    half = pc.ascii_lower(pc.struct_field(parts, "half"))
    of_twelve = pc.and_(pc.not_equal(half, ""), pc.equal(hours, 12))
    later = pc.and_(pc.starts_with(half, "p"), pc.less_equal(hours, 12))
    hours = pc.add(pc.if_else(of_twelve, 0.0, hours), pc.if_else(later, 12.0, 0.0))
    return pc.add(pc.multiply(pc.add(pc.multiply(hours, 60.0), minutes), 60.0), seconds)


def number_field(parts: pa.StructArray, name: str) -> pa.Array:
    """The digits that a pattern's group matched, or 0 if it matched nothing."""
    return pc.utf8_lpad(pc.struct_field(parts, name), 1, "0").cast(pa.float64())
