"""The table in delimited text, without what people and spreadsheets put around it."""

import csv
import io
import re
import tempfile
import warnings
from functools import reduce
from itertools import islice
from pathlib import Path
from statistics import median_high

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pilzwald.data.parsing import parse_numbers, tidy
from pilzwald.data.table import Decimal
from pilzwald.errors import PilzwaldError, PilzwaldWarning

HEAD_BYTES = 1 << 20
_TOTAL = re.compile(r"(?i)\s*(grand )?(totals?|sum|summe|gesamt):?\s*")


def read_delimited(content: bytes, path: Path) -> tuple[pa.Table, str]:
    """Every field of UTF-8 `content` as text, and the separator. Only the whole column can show its kind."""
    head = io.StringIO(content[:HEAD_BYTES].decode(errors="ignore"), newline="").readlines()
    if not "".join(head).strip():
        raise PilzwaldError(f"{path} is empty.")
    separator = _find_separator(head)
    header, header_lines = _find_header(head, separator, path)
    body = content[len("".join(head[:header_lines]).encode()) :] + b"\n"
    table = _read_rows(body, len(header), separator, path)
    if header[1:] and all(name.startswith(" ") for name in header[1:] if name):
        table = _without_padding(table)
    table = _without_totals(_without_empty_rows(table, path), path)
    names = [name.strip() for name in header]
    kept = [i for i, name in enumerate(names) if name or table.column(i).null_count < len(table)]
    return table.select(kept).rename_columns([names[i] or f"column{i}" for i in kept]), separator


def decimal_mark(text: pa.Table, separator: str) -> Decimal | None:
    """The mark that the file's numbers show, if they show just one. It settles what 1.234 means."""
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


def _find_separator(lines: list[str]) -> str:
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as connection:
        sample = Path(folder, "sample.csv")
        sample.write_text("\n".join(line.rstrip("\r\n") for line in lines[:200] if line.strip()), "utf-8")
        sniff = """SELECT Delimiter FROM sniff_csv(?, all_varchar = true, ignore_errors = true, quote = '"')"""
        return str(connection.execute(sniff, [str(sample)]).fetchall()[0][0])


def _find_header(lines: list[str], separator: str, path: Path) -> tuple[list[str], int]:
    """The names, and the number of lines up to their end. A title above them fills fewer fields than the rows do."""
    reader = csv.reader(lines, delimiter=separator)
    rows = [(row, reader.line_num) for row in islice(reader, 100) if "".join(row).strip()]
    if not rows:
        raise PilzwaldError(f"{path} is empty.")
    # The first field always counts: pandas leaves the name of its index empty.
    counts = [1 + sum(bool(field.strip()) for field in row[1:]) for row, _ in rows]
    usual = median_high(counts)
    return next(found for found, count in zip(rows, counts, strict=True) if 2 * count > usual)


def _read_rows(body: bytes, width: int, separator: str, path: Path) -> pa.Table:
    odd_rows = []

    def on_odd_row(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(f" \t{separator}"):
            return "skip"
        odd_rows.append(row)
        return "error"

    keys = [str(position) for position in range(width)]
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=keys, block_size=1 << 24, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=on_odd_row),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.large_string()), null_values=[""], strings_can_be_null=True
            ),
        )
    except pa.ArrowInvalid:
        if not odd_rows:
            raise
        row = odd_rows[0]
        raise PilzwaldError(
            f"The header of {path} has {width} fields, but row {row.number:,} has {row.actual_columns}: "
            f"{row.text[:60]!r}. Mend or remove that row."
        ) from None


def _without_padding(table: pa.Table) -> pa.Table:
    """Where a space follows each separator of the header, it belongs to the separator and not to the value."""
    for position, name in list(enumerate(table.column_names))[1:]:
        trimmed = pc.utf8_ltrim(table[name], " ")
        table = table.set_column(position, name, pc.if_else(pc.equal(trimmed, ""), None, trimmed))
    return table


def _without_empty_rows(table: pa.Table, path: Path) -> pa.Table:
    """A row of bare separators is data only where every column has gaps in other rows too."""
    fewest_gaps = min(column.null_count for column in table.columns)
    if not fewest_gaps or table.num_columns == 1:
        return table
    filled = table.filter(reduce(pc.or_, (column.is_valid() for column in table.columns)))
    if len(table) - len(filled) < fewest_gaps:
        return table
    if not filled.equals(table.slice(0, len(filled))):  # Those at the end shift no other row.
        warnings.warn(f"Skipped the empty rows of {path}: {fewest_gaps:,}.", PilzwaldWarning, stacklevel=2)
    return filled


def _without_totals(table: pa.Table, path: Path) -> pa.Table:
    if len(table) < 3:
        return table
    first, *rest = (column[-1].as_py() for column in table.columns)
    if _TOTAL.fullmatch(first or "") and None in rest and pc.index(table.column(0), first).as_py() == len(table) - 1:
        warnings.warn(f'Skipped the last row of {path}, "{first}", as a row of totals.', PilzwaldWarning, stacklevel=2)
        return table.slice(0, len(table) - 1)
    return table
