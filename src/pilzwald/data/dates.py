"""Dates, months and times as people, spreadsheets, statistics packages and databases write them."""

import datetime
import re
import unicodedata
from contextlib import suppress
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pilzwald.arrays import Array
from pilzwald.data.amounts import LETTER, clock_seconds, number_field
from pilzwald.model.features import DateOrder

SECONDS_A_DAY = 86_400
POSIX_CENTURY = 1969  # For a model that records none.

# Without accents. Any three or more first letters that fit just one month stand for it.
_MONTHS = """
january januar janner janvier enero gennaio janeiro januari styczen stycznia ocak январь января
february februar fevrier febrero febbraio fevereiro februari luty lutego subat февраль февраля
march marz maerz mrz mars marzo marco maart mrt marts marzec marca mart март марта
april avril abril aprile kwiecien kwietnia nisan апрель апреля
may mai mayo maggio maio mei maj maja mayıs маи мая
june juni juin junio giugno junho czerwiec czerwca haziran июнь июня
july juli juillet julio luglio julho lipiec lipca temmuz июль июля
august aout agosto augustus augusti sierpien sierpnia agustos август августа
september septembre septiembre setiembre settembre setembro wrzesien wrzesnia eylul сентябрь сентября
october oktober octobre octubre ottobre outubro pazdziernik pazdziernika ekim октябрь октября
november novembre noviembre novembro listopad listopada kasım ноябрь ноября
december dezember decembre diciembre dicembre dezembro desember grudzien grudnia aralık декабрь декабря
"""
_YEAR, _FULL_YEAR, _DAY = r"(?P<year>\d{4}|\d\d)", r"(?P<year>\d{4})", r"(?P<day>\d\d?)"
_MONTH, _NAME, _QUARTER = r"(?P<month>\d\d?)", rf"(?P<name>{LETTER}{{3,}})\.?", r"(?P<quarter>[1-4])"
_NEAR_YEAR = r"(?P<year>(?:19|20)\d\d)"
# A space stands for any marks between the parts, and a tilde for any or none. The first form that fits counts.
_ORDERS = {
    "dmy": f"{_DAY} {_MONTH} {_YEAR}\\.?",
    "mdy": f"{_MONTH} {_DAY} {_YEAR}",
    "ymd": f"{_YEAR} {_MONTH} {_DAY}",
}
_FORMS = (
    f"{_FULL_YEAR} {_MONTH} {_DAY}\\.?",  # 2026/01/31
    f"{_DAY}~{_NAME}~{_YEAR}",  # 31 Jan 2026, 31-JAN-26, 31jan2026, 31. März 2026
    f"{_NAME} {_DAY} {_YEAR}",  # January 31, 2026
    f"{_FULL_YEAR}~{_NAME}~{_DAY}?",  # 2026-Jan-31, 2026 Jan
    f"{_NAME}(?:~{_FULL_YEAR})",  # Mar-2021, MAR2021
    f"{_NAME}(?:-|'| ')?(?P<year>\\d\\d)".replace(" ", r"\s"),  # Mar-21, MAR21
    f"{_NEAR_YEAR}(?:[-/]|~m)(?P<month>0?[1-9]|1[0-2])",  # 2021-03, 2021m3
    f"(?P<month>0?[1-9]|1[0-2])[-/]{_NEAR_YEAR}",  # 3/2021
    f"(?P<month>0[1-9]|1[0-2])\\.{_NEAR_YEAR}",  # 03.2021
    f"{_NEAR_YEAR}~q{_QUARTER}",  # 2021-Q1
    f"q{_QUARTER} {_NEAR_YEAR}",  # Q1 2021
    f"{_QUARTER}~q~{_NEAR_YEAR}",  # 1 Q 2021
    f"{_NEAR_YEAR}~w(?P<week>\\d\\d?)",  # 2021-W05
    f"{_FULL_YEAR}[年년]~{_MONTH}[月월](?:~{_DAY}[日일])?",  # 2026年1月31日
    f"{_NEAR_YEAR}(?P<month>\\d\\d)(?P<day>\\d\\d)",  # 20260131
)
_ZONE = r"\s?(?P<zone>z|(?:utc|gmt)?(?:(?P<sign>[-+])(?P<zh>\d\d?):?(?P<zm>\d\d)?)?)"
_CLOCK = (
    r"(?:[\s,_]+(?:at\s|-\s)?|[t:])(?P<h>[01]?\d|2[0-3]):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d)(?:[.,:]\d+)?)?"
    rf"(?:\s?(?P<half>[ap]\.?m\.?))?{_ZONE}(?:\sutc)?(?P<late_year>\s\d{{4}})?$"
)
ZONE_AT_END = r"(?i):\d\d(?:[.,]\d+)?(?:\s?[ap]m)?\s?(?:z|utc|gmt|(?:utc|gmt)?[-+]\d\d?:?(?:\d\d)?)(?:\sutc|\s\d{4})?$"
AWAY_FROM_UTC = r":\d\d(?:[.,]\d+)?[^-+]*[-+]0*:?0*[1-9]"
# Every form has one of these. A few values without any are spared the patterns, which are slow to compile.
_ROUGH = re.compile(r"(?i)\d\d?\D+\d\d?\D+\d|[^\W\d]{3}\W*\d\d|(19|20)\d\d(\D+\d|\W*[^\W\d]|\d{4})|\d\D+(19|20)\d\d")
# Rewritten before the forms are tried.
_NOISE = (
    (r"[\x{a0}\x{202f}]", " "),
    (r"^(?:[^\d\s,]+,|(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?)\s+(.*\d.*\d{4}|.*\d\D+\d)", r"\1"),  # A weekday.
    (r"(\d)[ -](\d\d?)\.(\d\d)\.(\d\d)\b", r"\1 \2:\3:\4"),  # The clock of Oracle and Db2.
    (r"(\d)(?:st|nd|rd|th|er)\b", r"\1"),
    (r"\s(?:de|of)\s", " "),
)


def date_like(text: pa.Array) -> pa.Array:
    """For each value, whether it has the form of a date. 31 February has."""
    if _iso_times(text) is not None:
        return text.is_valid()
    if len(text) <= 64 and not any(map(_ROUGH.search, text.drop_null().to_pylist())):
        return pa.repeat(False, len(text))
    parts = _parts(_split(text)[0], "dmy")
    return pa.array(~np.isnan(parts["year"] + parts["month"]))


def parse_times(text: pa.Array, order: DateOrder, century: int) -> pa.Array:
    """Whole seconds since 1970, or null for what is no date. A time without a zone is taken to be in UTC."""
    if (seconds := _iso_times(text)) is not None:
        return seconds
    days, clock = _split(text)
    encoded = days.dictionary_encode()  # Many times share a day.
    parts = _parts(encoded.dictionary, order)
    year = np.where(parts["short"] > 0, century + (parts["year"] - century) % 100, parts["year"])
    valid = (year >= 1) & (parts["month"] >= 1) & (parts["month"] <= 12) & (parts["week"] <= 53)
    month = np.where(valid, (year - 1970) * 12 + parts["month"] - 1, 0).astype(int).astype("M8[M]")
    first, following = (own.astype("M8[D]").astype(int) for own in (month, month + 1))
    valid &= (parts["day"] >= 1) & (parts["day"] <= following - first)
    # The first week is that of 4 January, and 1970 began on a Thursday.
    day = np.where(parts["week"] > 0, (first + 6) // 7 * 7 - 10 + 7 * parts["week"], first + parts["day"] - 1)
    return pc.add(pa.array(day * SECONDS_A_DAY, mask=~valid).take(encoded.indices), clock)


def short_years(text: pa.Array, order: DateOrder) -> set[int]:
    """The years that are written with two digits."""
    if _iso_times(text) is not None:
        return set()
    parts = _parts(_split(text)[0].unique(), order)
    return set(parts["year"][parts["short"] > 0].astype(int).tolist())


def may_be_year_first(text: pa.Array) -> bool:
    """In 24-03-15 either end may be the year. It is the last, unless that one varies as only days do."""
    ends = pc.extract_regex(text, r"^(?P<first>\d\d)[-/.]\d\d[-/.](?P<last>\d\d)(?:\s|$)").drop_null()
    return len(ends.field("first").unique()) < 20 and len(ends.field("last").unique()) > 24


def likely_years(short: set[int]) -> tuple[int, int]:
    """The first and the last of these two-digit years. They lie together, and as late as is plausible."""
    years, now = sorted(short), datetime.date.today().year
    gap, start = max(((year - years[place - 1] - 1) % 100, year) for place, year in enumerate(years))
    if gap < 2:  # All years occur, so nothing shows where they begin.
        return now - 99, now
    latest = min(now + 5, now + 35 - (99 - gap))  # Due dates start soon, and end within a mortgage's term.
    first = latest - (latest - start) % 100
    return first, first + 99 - gap


def century_around(first: int, last: int) -> int:
    """The first of a hundred years that hold these, with room for those to come."""
    return min(max(last + min(30, max(0, 99 - (last - first)) * 3 // 4) - 99, 1000), 9900)


def _iso_times(text: pa.Array) -> pa.Array | None:
    """Arrow reads ISO 8601, which most files have, many times as fast."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            text[:16].cast(pa.timestamp("us", zone))
            ticks = text.cast(pa.timestamp("us", zone)).cast(pa.timestamp("us"))
            return pc.floor_temporal(ticks, unit="second").cast(pa.timestamp("s")).cast(pa.int64()).cast(pa.float64())
    return None


def _split(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The text of the day, and the seconds from its midnight in UTC."""
    text = pc.utf8_lower(text)
    for pattern, replacement in _NOISE:
        text = pc.replace_substring_regex(text, pattern, replacement)
    clock = pc.extract_regex(text, _CLOCK)
    offset = pc.add(pc.multiply(number_field(clock, "zh"), 3600.0), pc.multiply(number_field(clock, "zm"), 60.0))
    offset = pc.if_else(pc.equal(pc.struct_field(clock, "sign"), "-"), offset, pc.negate(offset))
    return pc.replace_substring_regex(text, _CLOCK, r"\9"), pc.add(clock_seconds(clock), offset).fill_null(0.0)


def _parts(days: pa.Array, order: DateOrder) -> dict[str, Array]:
    """The year is NaN where no form fits, and the month where its name is unknown."""
    defaults = {"year": np.nan, "month": 1.0, "day": 1.0, "week": 0.0, "short": 0.0}
    parts = {name: np.full(len(days), value) for name, value in defaults.items()}
    left = np.flatnonzero(days.is_valid())
    for form in (_FORMS[0], _ORDERS[order], *_FORMS[1:]):
        if not len(left):
            break
        pattern = form.replace(" ", r"[-/.,\s]+").replace("~", r"[-/.,\s]*")
        found = pc.extract_regex(days.take(left), f"^{pattern}$")
        fits = found.is_valid().to_numpy(zero_copy_only=False)
        rows, left, found = left[fits], left[~fits], found.drop_null()
        for name in (field.name for field in found.type if len(rows)):
            written = found.field(name)
            if name == "name":
                parts["month"][rows] = list(map(_month_number, written.to_pylist()))
            elif name == "quarter":
                parts["month"][rows] = 3 * number_field(found, name).to_numpy() - 2
            else:
                parts[name][rows] = pc.utf8_lpad(written, 1, "1").cast(pa.float64())
            if name == "year":
                parts["short"][rows] = pc.equal(pc.utf8_length(written), 2)
    return parts


@cache
def _month_number(word: str) -> float:
    bare = "".join(letter for letter in unicodedata.normalize("NFD", word) if not unicodedata.combining(letter))
    months = [number for number, names in enumerate(_MONTHS.splitlines()) if f" {bare}" in f" {names}"]
    return months[0] if len(months) == 1 else np.nan
