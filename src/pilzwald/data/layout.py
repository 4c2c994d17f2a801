"""What a row of text is, by the look of it and of the rows around it: a title, the header, units or data."""

import re
from collections.abc import Sequence
from itertools import pairwise, zip_longest

from pilzwald.data.gaps import MISSING_WORDS

HEAD_ROWS = 100
TOTAL = re.compile(r"(?i)\s*(grand )?(totals?|totale|totaal|sum|summe|gesamt|gesamtergebnis|total général):?\s*")
_DASHES = re.compile(r"[-=+:| ]*[-=][-=+:| ]*")
_VALUE = re.compile(r"[-+($€£ ]*[.,]?\d[-\d.,:/ ]*(e[-+]?\d+)?[%)$€ ]*", re.IGNORECASE)  # A number or a date.
_UNIT = re.compile(r"(\D|(?<=[a-z^])[23]\b){0,24}")

Rows = Sequence[Sequence[str]]


def find_header(rows: Rows) -> int | None:
    """The header's place among the first rows, or None if all are empty."""
    filled = [place for place, row in enumerate(rows) if "".join(row).strip()]
    if not filled:
        return None
    # A title fills fewer fields than the rows do. The first always counts: pandas leaves the name of its index empty.
    counts = [1 + sum(map(bool, map(str.strip, rows[place][1:]))) for place in filled]
    usual = sorted(counts)[len(counts) // 2]
    header = next(place for place, count in zip(filled, counts, strict=True) if 2 * count > usual)
    # Notes such as "Date;2026-01-31" may be nearly as wide, but they are no full row of names above numbers.
    full = next(place for place, count in zip(filled, counts, strict=True) if count >= usual)
    if full == header or not all(re.search(r"[^\W\d]|^\s*$", name) for name in rows[full]):
        return header
    numbers = _columns_of_values(rows[full + 1 :])
    named = numbers and all(_is_word(field) for field in _fields(rows[full], numbers))
    return full if full - 1 not in filled or named else header


def looks_like_data(header: Sequence[str], body: Rows) -> bool:
    """Whether the names are such values as their columns hold. Years, or 0, 1, 2, may well be names."""
    if len(header) > 100 and sum(map(_is_word, header[:100])) > 90:
        return False  # That spares a look at each column of a wide file.
    numbers = _columns_of_values(body)
    if not numbers:
        return 2 * sum(name in column for name, *column in zip(header, *body, strict=False)) > len(header) > 1
    names = [name.strip() for name in _fields(header, numbers) if name.strip()]
    if not names or not all(map(_VALUE.fullmatch, names)):
        return False
    if not all(map(str.isdecimal, names)) or len(steps := {int(b) - int(a) for a, b in pairwise(names)}) != 1:
        return True
    return min(steps) < 1 or (len(names) < 3 and not (names[0] == "0" or len(names[0]) == 4))


def is_units(row: Sequence[str], body: Rows) -> bool:
    """Whether the row under the header only underlines it, or gives the units of the numbers below."""
    if _DASHES.fullmatch(line := " ".join(row)):
        return len(row) > 1 or "--" in line or "==" in line
    numbers = _columns_of_values(body) if all(_UNIT.fullmatch(field.strip()) for field in row) else []
    n_units = sum(map(_is_word, _fields(row, numbers)))
    others = [(place, field) for place, field in enumerate(row) if place not in numbers and field.strip(" -")]
    if any(field == own[place] for place, field in others for own in body if place < len(own)):
        return False
    return n_units > bool(others)


def rows_within(fields: Sequence[str], separator: str) -> int:
    """If a row with line breaks looks like several rows, each with numbers where it has its own, their number."""
    lines = [line.split(separator) for line in separator.join(fields).splitlines() if line.strip()]
    known = [place for place, field in enumerate(fields) if _VALUE.fullmatch(field)]
    alike = sum(
        len(line) == len(fields) and all(re.search(r"\d", own) or not _is_word(own) for own in _fields(line, known))
        for line in lines
    )
    return alike if alike > 1 and 2 * alike > len(lines) else 0


def _columns_of_values(rows: Rows) -> list[int]:
    """The places of the columns that hold numbers or dates."""
    columns = zip_longest(*rows[:12], fillvalue="")
    return [
        place for place, own in enumerate(columns) if any(map(_VALUE.fullmatch, own)) and not any(map(_is_word, own))
    ]


def _fields(row: Sequence[str], places: Sequence[int]) -> list[str]:
    return [row[place] for place in places if place < len(row)]


def _is_word(field: str) -> bool:
    return not _VALUE.fullmatch(field) and field.strip().lower() not in MISSING_WORDS
