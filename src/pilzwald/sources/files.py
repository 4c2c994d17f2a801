"""Parquet and delimited text files."""

import csv
import io
import tempfile
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import median_high

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from bs4 import UnicodeDammit

from pilzwald.data.parsing import parse_numbers, tidy
from pilzwald.data.table import Decimal, Spelling, Table
from pilzwald.errors import PilzwaldError
from pilzwald.sources.frames import arrow_table

HEAD_BYTES = 1 << 20


def file_table(path: Path, spelling: Spelling) -> Table:
    try:
        with path.open("rb") as stream:
            if stream.peek(4)[:4] == b"PAR1":
                return arrow_table(pyarrow.parquet.ParquetFile(stream).read(), str(path), spelling)
            content = stream.read()
        text = _read_text(_to_utf8(content, path), path)
    except OSError as error:
        raise PilzwaldError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (pa.ArrowException, duckdb.Error, csv.Error) as error:
        raise PilzwaldError(f"Cannot read {path}: {str(error)[:200]}") from None
    return arrow_table(text, str(path), replace(spelling, decimal=spelling.decimal or _decimal_mark(text)), typed=False)


def _to_utf8(content: bytes, path: Path) -> bytes:
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise PilzwaldError(f"{path} is neither Parquet nor text in UTF-8, UTF-16 or Windows-1252. Save it as CSV.")
    return text.encode()


def _read_text(content: bytes, path: Path) -> pa.Table:
    """Every field as text. Only the whole column can show its kind."""
    head = io.StringIO(content[:HEAD_BYTES].decode(errors="ignore"), newline="").readlines()
    if not "".join(head).strip():
        raise PilzwaldError(f"{path} is empty.")
    separator = _find_separator(head)
    names, header_lines = _find_header(head, separator, path)

    def on_odd_row(row: pyarrow.csv.InvalidRow) -> str:
        return "error" if row.text.strip(f" {separator}") else "skip"

    keys = [str(position) for position in range(len(names))]
    body = content[len("".join(head[:header_lines]).encode()) :] + b"\n"
    table = pyarrow.csv.read_csv(
        pa.BufferReader(body),
        pyarrow.csv.ReadOptions(column_names=keys, block_size=1 << 24, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=on_odd_row),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(keys, pa.large_string()), null_values=[""], strings_can_be_null=True
        ),
    )
    filled = table.column(0).is_valid()
    for column in table.columns[1:]:
        filled = pc.or_(filled, column.is_valid())
    table = table.filter(filled)
    kept = [i for i, name in enumerate(names) if name or table.column(i).null_count < len(table)]
    return table.select(kept).rename_columns([names[i] or f"column{i}" for i in kept])


def _find_separator(lines: list[str]) -> str:
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as connection:
        sample = Path(folder, "sample.csv")
        sample.write_text("\n".join(line.rstrip("\r\n") for line in lines[:200] if line.strip()), "utf-8")
        sniff = """SELECT Delimiter FROM sniff_csv(?, all_varchar = true, ignore_errors = true, quote = '"')"""
        return str(connection.execute(sniff, [str(sample)]).fetchall()[0][0])


def _find_header(lines: list[str], separator: str, path: Path) -> tuple[list[str], int]:
    """The names, and the number of lines up to their end. A title above them fills fewer fields than the rows do."""
    reader = csv.reader(lines, delimiter=separator)
    rows = [([name.strip() for name in row], reader.line_num) for row in islice(reader, 100)]
    filled = [(sum(map(bool, row)), row, line) for row, line in rows if any(row)]
    if not filled:
        raise PilzwaldError(f"{path} is empty.")
    usual = median_high(count for count, _, _ in filled)
    return next((row, line) for count, row, line in filled if 2 * count > usual)


def _decimal_mark(text: pa.Table) -> Decimal | None:
    """The mark that the file's numbers show, if they show just one. It settles what 1.234 means."""
    shown: set[Decimal] = set()
    for column in text.slice(0, 1000).columns:
        words = tidy(column.combine_chunks()).drop_null()
        point, comma = (parse_numbers(words, mark).null_count == 0 for mark in (".", ","))
        if point != comma:
            shown.add("." if point else ",")
    return shown.pop() if len(shown) == 1 else None
