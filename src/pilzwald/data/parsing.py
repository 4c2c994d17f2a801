"""Numbers and dates as people write them in text.

Each `parse_` function takes tidied text, and gives null for what it cannot read.
"""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from pilzwald.model.schema import DateOrder, Decimal

MISSING_WORDS = ("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-", "--", "?", ".")

LEADING_ZERO = r"^0\d+$"
_GROUP_MARKS = {".": "[, '’\u00a0\u202f]", ",": "[. '’\u00a0\u202f]"}
DATE_LIKE = r"(?i)^(\d{1,4}[-/. ]+(\d{1,2}|[a-z]{3,9})[-/., ]+\d{1,4}|[a-z]{3,9}\.? \d{1,2},? \d{4})([ T,].*)?$"
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_DAYS_EITHER_WAY = ("%d %b %y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_DAYS = {"dmy": ("%d %m %y", "%d %m %Y"), "mdy": ("%m %d %y", "%m %d %Y")}
ZONE_AT_END = r"(:\d\d(?:\.\d+)?) ?(?:Z|UTC|([+-])(\d\d):?(\d\d)?)$"  # The clock's end; sign, hours, minutes.


def tidy(text: pa.Array) -> pa.Array:
    """Without spaces around it, and with null for the usual spellings of a missing value."""
    trimmed = pc.utf8_trim_whitespace(text)
    missing = pc.is_in(pc.ascii_lower(trimmed), pa.array(MISSING_WORDS, trimmed.type))
    return pc.if_else(missing, None, trimmed)


def plain_numbers(text: pa.Array, decimal: Decimal) -> pa.Array | None:
    """None unless every value is missing or a number without group marks. Ten times as fast as `parse_numbers`."""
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


def parse_numbers(text: pa.Array, decimal: Decimal) -> pa.Array:
    group, mark = _GROUP_MARKS[decimal], f"[{decimal}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)"
    valid = pc.match_substring_regex(text, rf"(?i)^[-+−]?(({whole}({mark}\d*)?|{mark}\d+)(e[-+]?\d+)?|inf|infinity)$")
    digits = pc.replace_substring_regex(pc.if_else(valid, text, None), group, "")
    return pc.replace_substring(pc.replace_substring(digits, "−", "-"), decimal, ".").cast(pa.float64())


def decimal_mark(text: pa.Table, separator: str) -> Decimal | None:
    """The mark that the file's first numbers show, if they show just one. It settles what 1.234 means."""
    shown: set[Decimal] = set()
    commas = False
    for column in text.slice(0, 1000).columns:
        words = tidy(column.combine_chunks()).drop_null()
        point, comma = (parse_numbers(words, mark).null_count == 0 for mark in (".", ","))
        if point != comma:
            shown.add("." if point else ",")
        commas |= comma and bool(pc.any(pc.match_substring(words, ",")).as_py())
    if not shown and not commas and separator == ",":
        return "."  # Where commas part the fields and no number has one, a point is a decimal point.
    return shown.pop() if len(shown) == 1 else None


def looks_like_dates(text: pa.Array) -> bool:
    return bool(pc.all(pc.match_substring_regex(text, DATE_LIKE)).as_py())


def parse_times(text: pa.Array, order: DateOrder) -> pa.Array:
    """Whole seconds since 1970. A time without a zone is taken to be in UTC."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):  # Arrow reads ISO 8601, which most files have.
            ticks = text.cast(pa.timestamp("us", zone)).cast(pa.timestamp("us"))
            return pc.floor_temporal(ticks, unit="second").cast(pa.timestamp("s")).cast(pa.int64()).cast(pa.float64())
    return _parse_written_times(text, order)


def _parse_written_times(text: pa.Array, order: DateOrder) -> pa.Array:
    import duckdb  # Slow to import.

    def formats(days: tuple[str, ...]) -> list[str]:
        return [day + clock for day in days for clock in _CLOCKS]

    # The zone is taken off first. Given a format with one, DuckDB reads 31 February as a day in March,
    # and a time without a zone as local.
    local = pc.replace_substring_regex(text, ZONE_AT_END, r"\1")
    # So is a fraction. With a format for it, DuckDB counts nanoseconds, which do not reach to 31.12.9999.
    local = pc.replace_substring_regex(local, r"(:\d\d:\d\d)\.\d+", r"\1")
    # Whatever parts the day, month and year becomes one space, so that few formats are needed.
    even = pc.replace_substring_regex(local, r"^(\w+)[-/., ]+(\w+)[-/., ]+(\d+)(?:T|,? +|$)", r"\1 \2 \3 ")
    with duckdb.connect() as connection:
        connection.register("times", pa.table({"whole": text, "text": pc.utf8_trim_whitespace(even)}))
        seconds = connection.sql(
            rf"""SELECT floor(epoch(CASE WHEN regexp_matches(text, '^\d{{4}} ')
                 THEN try_strptime(text, {formats(("%Y %m %d", "%Y %b %d"))})
                 WHEN regexp_matches(text, '^\w+ \w+ (\d\d|\d{{4}})( |$)')
                 THEN try_strptime(text, {formats(_DAYS[order] + _DAYS_EITHER_WAY)}) END))
                 - 3600 * (z.sign || '0' || z.hours)::INTEGER - 60 * (z.sign || '0' || z.minutes)::INTEGER
                 FROM (SELECT text, regexp_extract(whole, '{ZONE_AT_END}', ['clock', 'sign', 'hours', 'minutes']) AS z
                 FROM times)"""
        )
        return seconds.to_arrow_table().column(0).combine_chunks()
