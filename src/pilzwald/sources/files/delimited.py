"""CSV and its like, parsed by Arrow. Every field is read as text, since only the whole column can show its kind."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pilzwald.data.amounts import decimal_mark
from pilzwald.data.layout import HEAD_ROWS, rows_within
from pilzwald.data.table import check_width
from pilzwald.errors import PilzwaldError
from pilzwald.limits import MAX_FIELD_BYTES
from pilzwald.sources.files.clutter import Uncluttered
from pilzwald.sources.files.content import Content

_THREAD_BYTES = 1 << 20
_COLUMN_BYTES = 4000  # Each block takes time for each column, so a wide file has larger blocks.


class Delimited(Uncluttered):
    def __init__(self, content: Content) -> None:
        self._content, self.origin = content, content.origin
        start = next(content.lines(), b"")
        head = start[: start.find(b"\n", start.find(b"\n") + (1 << 16)) + 1 or None]
        marks = [mark for mark in "\t;|" if mark.encode() in head]
        self._separator = max([*marks, ","], key=lambda mark: _evenness(head, mark)) if marks else ","
        super().__init__(rows := self._first_rows(head), self.origin)
        # Some programs end each row but the header with a separator, and R gives no name to its row numbers.
        if (body := list(filter(any, rows[self.first_row :]))) and {len(row) for row in body} == {len(self.header) + 1}:
            if not any(row[-1] for row in body):
                self.header.append("")
            elif b'\n"1"' in head and all(row[0] == str(number) for number, row in enumerate(body, 1)):
                self.header.insert(0, "")
        # Where commas part the fields, a number can hold one only in quotes.
        self.points = self._separator == ","
        parted = self.points and len(self.header) > 1
        first = pa.table({}) if parted and b'"' not in start else next(self._tables(), pa.table({}))
        self.decimal = decimal_mark(first, parted)

    def _first_rows(self, head: bytes) -> list[list[str]]:
        texts = _records(self._standard(head), self._separator)
        check_width(max(n_fields for _, n_fields in texts), self.origin)
        rows: list[tuple[int, tuple[str | None, ...]]] = []
        for n_fields in {n_fields for _, n_fields in texts}:
            places = [place for place, own in enumerate(texts) if own[1] == n_fields]
            block = "".join(f"{texts[place][0]}\n" for place in places).encode()
            columns = _read(block, self._separator, n_fields, lambda _: "skip", empty_lines=True).to_pydict().values()
            rows += zip(places, zip(*columns, strict=True), strict=False)
        return [[field or "" for field in row] for _, row in sorted(rows)]

    def _standard(self, block: bytes) -> bytes:
        """With quotes as Arrow knows them: doubled, not after a backslash, and right after the separator."""
        if b'"' not in block:
            return block

        def has(pattern: bytes) -> bool:
            return bool(re.search(pattern.replace(b",", re.escape(self._separator).encode()), block))

        # Where quotes are doubled, none stands alone inside a field.
        if b'\\"' in block and has(rb'\\"[^",\r\n]|[,\n]"[^",\n]*\\""[,\r\n]') and not has(rb'[^\\",\s]""'):
            block = re.sub(rb'\\([\\"])', lambda found: b'""' if found[1] == b'"' else b"\\", block)
        if b' "' in block and has(rb', +"[^",\r\n]'):
            block = re.sub(b'(%b) +"' % re.escape(self._separator).encode(), rb'\1"', block)
        return block

    def _tables(self) -> Iterator[pa.Table]:
        # Where a space follows each separator of the header, it belongs to the separator and not to the value.
        padded = self.header[1:] and all(name.startswith(" ") for name in self.header[1:] if name)
        rest, n_rows, skip = b"", 0, self.first_row
        for lines in self._content.lines(_COLUMN_BYTES * len(self.header)):
            table, rest = self._parse(rest + self._standard(lines), n_rows, skip)
            n_rows, skip = n_rows + len(table), 0
            yield _without_padding(table) if padded else table
            if len(rest) > MAX_FIELD_BYTES:
                break
        if rest:
            within = f" within the limit of {MAX_FIELD_BYTES:,} bytes" if len(rest) > MAX_FIELD_BYTES else ""
            raise self._open_quote(n_rows, rest[:200].decode(errors="ignore"), within)

    def _parse(self, block: bytes, rows_before: int, skip: int) -> tuple[pa.Table, bytes]:
        """The whole rows, and the start of one whose quotes are still open."""
        width, quoted = len(self.header), b'"' in block
        if not quoted:
            with suppress(pa.ArrowInvalid):
                return _read(block, self._separator, width, None, skip), b""
        # This last line has too many fields, whether it is a row or ends an open quote. So Arrow hands it back.
        last, rest, odd = '\0"' + self._separator * width, [], []

        def on_odd_row(row: pyarrow.csv.InvalidRow) -> str:
            if row.text.endswith(last):
                rest.append(row.text.removesuffix(last).encode())
                return "skip"
            odd.append(row)
            return "error" if row.text.strip(f" \t{self._separator}") else "skip"

        try:
            table = _read(block + f"{last}\n".encode(), self._separator, width, on_odd_row, skip)
        except pa.ArrowInvalid:
            if not odd:
                raise PilzwaldError(f"The header of {self.origin} has a quote that is not closed.") from None
            row, before = odd[-1], rows_before + odd[-1].number - skip - len(odd)
            if re.search(r"[\r\n]", row.text):
                raise self._open_quote(before, row.text) from None
            raise PilzwaldError(
                f"The header of {self.origin} has {width} fields, but row {before + 1:,} has {row.actual_columns}: "
                f"{row.text[:60]!r}. Mend {'its quotes' if chr(34) in row.text else 'or remove that row'}."
            ) from None
        self._check_fields(table, rows_before)
        return table, b"".join(rest)

    def _check_fields(self, table: pa.Table, rows_before: int) -> None:
        """Two stray quotes make one field of all the rows between them, and that is valid CSV."""
        for column in table.columns:
            if not any(re.search(b"\n", data := own.buffers()[2]) or re.search(b"\r", data) for own in column.chunks):
                continue
            if pc.max(pc.binary_length(column)).as_py() > MAX_FIELD_BYTES:
                raise PilzwaldError(f"{self.origin} has a field of over {MAX_FIELD_BYTES:,} bytes, which is the limit.")
            wide = pc.greater_equal(pc.count_substring(column, self._separator), table.num_columns - 1)
            for place in pc.indices_nonzero(pc.and_(wide, pc.match_substring_regex(column, "[\r\n]"))).to_pylist():
                fields = [own[place].as_py() or "" for own in table.columns]
                if n_rows := rows_within(fields, self._separator):
                    fault = self._open_quote(rows_before + place, f'"{column[place]}', " in that row")
                    if n_rows > 3 or any(re.fullmatch(r"[-\d.,]+", field) for field in fields):
                        raise fault
                    self._tell(f"{self.origin} has line breaks in quotes. If a quote is stray, rows were read as one.")

    def _open_quote(self, rows_before: int, text: str, within: str = "") -> PilzwaldError:
        return PilzwaldError(
            f"Row {rows_before + 1:,} of {self.origin} has a quote that is not closed{within}: "
            f'{text.splitlines()[0][:60]!r}. Close it, or write it twice inside quotes, as in "15"" screen".'
        )


def _read(
    block: bytes,
    mark: str,
    width: int,
    on_odd_row: Callable[[Any], str] | None,
    skip: int = 0,
    empty_lines: bool = False,
) -> pa.Table:
    """Only on one thread does Arrow know the number of an odd row."""
    types = {str(place): pa.string() for place in range(width)}
    size = len(block) + 1 if on_odd_row else max(_THREAD_BYTES, _COLUMN_BYTES * width)
    return pyarrow.csv.read_csv(
        pa.BufferReader(block),
        pyarrow.csv.ReadOptions(
            use_threads=len(block) > size, block_size=size, skip_rows_after_names=skip, column_names=list(types)
        ),
        pyarrow.csv.ParseOptions(
            delimiter=mark,
            newlines_in_values=bool(on_odd_row),
            ignore_empty_lines=width > 1 and not empty_lines,  # With one column, such a line is a missing value.
            invalid_row_handler=on_odd_row,
        ),
        pyarrow.csv.ConvertOptions(check_utf8=False, column_types=types, null_values=[""], strings_can_be_null=True),
    )


def _records(head: bytes, mark: str) -> list[tuple[str, int]]:
    """The text of each of the first rows, and its number of fields."""
    *lines, rest = head.split(b"\n", HEAD_ROWS)
    if rest and len(lines) == HEAD_ROWS and not any(b'"' in line for line in lines):
        head = head[: -len(rest)]  # Only in quotes can a row be longer than a line.
    several = {}

    def note(row: pyarrow.csv.InvalidRow) -> str:
        several[row.number - 1] = row.text, row.actual_columns
        return "skip"

    single = _read(head or b"\n", mark, 1, note).column(0)
    quoted = ('"{}"'.format((text or "").replace('"', '""')) for text in single[:HEAD_ROWS].to_pylist())
    return [several.get(row) or (next(quoted), 1) for row in range(min(HEAD_ROWS, len(several) + len(single)))]


def _evenness(head: bytes, mark: str) -> tuple[int, bool, bool]:
    """The right separator parts row after row into equally many fields."""
    counts = [n_fields for text, n_fields in _records(head, mark) if text.strip('" ')] or [1]
    even = sum(first == second > 1 for first, second in pairwise(counts))
    return even, counts[0] > 1, (mark == ",") == (not even and counts[0] == 1)


def _without_padding(table: pa.Table) -> pa.Table:
    trimmed = (pc.utf8_ltrim(column, " ") for column in table.columns[1:])
    return pa.table([table[0], *(pc.if_else(pc.equal(own, ""), None, own) for own in trimmed)], table.column_names)
