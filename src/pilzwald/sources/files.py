"""Parquet and text files."""

import csv
import logging
import re
from dataclasses import replace
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet
from bs4 import UnicodeDammit

from pilzwald.data.table import Spelling, Table
from pilzwald.errors import PilzwaldError
from pilzwald.sources.delimited import decimal_mark, read_delimited
from pilzwald.sources.frames import arrow_table

# How files begin that would otherwise be taken for garbled text.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())  # What it would print, we raise.

_OTHER_FORMATS = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a workbook or a zip archive",
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "compressed",
    rb'(\xef\xbb\xbf)?[\s\[]*\{\s*"[^"]*"\s*:': "JSON",
    rb"SQLite format 3\0|(?s:.{8}DUCK..)\0\0": "a database (`drift` and `verify` take its URL, with --table)",
}


def file_table(path: Path, spelling: Spelling) -> Table:
    try:
        with path.open("rb") as stream:
            if stream.peek(4)[:4] == b"PAR1":
                return arrow_table(pyarrow.parquet.ParquetFile(stream).read(), str(path), spelling)
            content = stream.read()
        text, separator = read_delimited(_to_utf8(content, path), path)
    except OSError as error:
        raise PilzwaldError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (pa.ArrowException, duckdb.Error, csv.Error) as error:
        raise PilzwaldError(f"Cannot read {path}: {str(error)[:200]}") from None
    spelling = replace(spelling, decimal=spelling.decimal or decimal_mark(text, separator))
    return arrow_table(text, str(path), spelling, typed=False)


def _to_utf8(content: bytes, path: Path) -> bytes:
    for start, what in _OTHER_FORMATS.items():
        if re.match(start, content):
            raise PilzwaldError(f"{path} is {what}, which pilzwald does not read. Save it as plain CSV or Parquet.")
    if not content.strip(b"\xef\xbb\xbf\xff\xfe"):  # Nothing, or a byte-order mark alone.
        raise PilzwaldError(f"{path} is empty.")
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup
    if text is None or decoded.contains_replacement_characters:
        raise PilzwaldError(f"{path} is neither Parquet nor text in a known encoding. Save it as CSV in UTF-8.")
    if (place := text.find("\0")) >= 0:
        line = text.count("\n", 0, place) + 1
        raise PilzwaldError(
            f"{path} has a NUL byte in line {line:,}, so it is not plain text. Save it as CSV in UTF-8."
        )
    return text.encode()
