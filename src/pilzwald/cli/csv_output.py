"""A table as CSV."""

import csv
import io
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pilzwald.data.values import is_text, plain
from pilzwald.errors import PilzwaldError

# Digits with the marks of a number or a phone number. They name no function and no cell, so nothing can run.
_HARMLESS = r"^\s*(-+|[-+][-\d\s().,/'’$€£¥%]*\d[\s().%$€£¥]*|[-+][\d.]+[eE][-+]?\d+|[-+](?i:inf|infinity))\s*$"


def write_csv(table: pa.Table, stream: BinaryIO, for_people: bool, with_header: bool) -> int:
    """Gives the number of fields that got a ' in front."""
    names, columns = pa.array(table.column_names), [_writable(column.combine_chunks()) for column in table.columns]
    escaped = 0
    if for_people:
        (names, *columns), (in_header, *counts) = zip(*map(_escaped, [names, *columns]), strict=True)
        escaped = in_header * with_header + sum(counts)
    header = io.StringIO()
    csv.writer(header).writerow(names.to_pylist())
    # Arrow quotes all text or none. None keeps an id just as it was read, and is right if no text needs quotes.
    texts = (column for column in columns if is_text(column.type))
    quoted = any(pc.any(pc.match_substring_regex(text, r'^$|[",\r\n]')).as_py() for text in texts)
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="needed" if quoted else "none")
    table = pa.table(columns, names=table.column_names)
    try:
        pyarrow.csv.write_csv(table.slice(0, 1), io.BytesIO(), options)  # Refuse before anything is written.
        if with_header:
            stream.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
        pyarrow.csv.write_csv(table, stream, options)
    except pa.ArrowException as error:
        raise PilzwaldError(f"Cannot write this as CSV ({error}). Name a .parquet file with -o.") from None
    return escaped


def _writable(values: pa.Array) -> pa.Array:
    if values.type == pa.uuid():  # A common type for ids, which Arrow cannot write.
        return pa.array([value and str(value) for value in values.to_pylist()], pa.string())
    return plain(values)


def _escaped(values: pa.Array) -> tuple[pa.Array, int]:
    """With ' before whatever a spreadsheet would run as a formula, and how many these are."""
    if not is_text(values.type) or not (runs := pc.match_substring_regex(values, r"^(\s*[-=+@]|[\t\r])")).true_count:
        return values, 0
    runs = pc.and_not(runs, pc.match_substring_regex(values, _HARMLESS))
    return pc.if_else(runs, pc.utf8_replace_slice(values, 0, 0, "'"), values), runs.true_count
