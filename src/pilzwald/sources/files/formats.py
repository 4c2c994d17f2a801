"""Which reader a file needs. Its first bytes tell, since a pipe has no name and names are often wrong."""

import re
from collections.abc import Iterator, Sequence
from typing import Protocol

import pyarrow as pa

from pilzwald.errors import PilzwaldError
from pilzwald.model.features import Decimal
from pilzwald.sources.files.content import Content

# How files begin that would otherwise be taken for garbled text.
_NOT_READ = {
    rb"\xd0\xcf\x11\xe0": "a workbook in the old .xls format, or one with a password",
    rb"\xfd7zXZ": "compressed with xz",
    rb"SQLite format 3\0|(?s:.{8}DUCK..)\0\0": "a database (give its URL, with --table)",
}
_JSON = rb'(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\[]*\{\s*"[^"]*"\s*:'


class Reader(Protocol):
    origin: str
    schema: pa.Schema | None  # None if every column is text, as in a CSV file.
    decimal: Decimal | None  # The mark that its numbers show.
    points: bool  # Whether decimal points are the format's rule.

    @property
    def names(self) -> list[str]: ...

    @property
    def n_rows(self) -> int | None: ...

    def batches(self, names: Sequence[str]) -> Iterator[pa.Table]:
        """All rows, with at least these columns."""


def open_reader(content: Content, sheet: str | None, decimal: Decimal | None) -> Reader:
    """Each reader is imported only when it is needed, to start fast."""
    start = content.start()
    if start.startswith(b"PK\x03\x04"):
        from pilzwald.sources.files.workbook import Workbook

        return Workbook(content, sheet, decimal)
    if sheet is not None:
        raise PilzwaldError(f'{content.origin} is no .xlsx workbook, so it has no sheet "{sheet}".')
    if content.path.suffix in (".jsonl", ".ndjson") or re.match(_JSON, start.replace(b"\0", b"")):  # UTF-16 too.
        from pilzwald.sources.files.json_lines import JsonLines

        return JsonLines(content, decimal)
    if start.startswith(b"PAR1"):
        from pilzwald.sources.files.parquet import Parquet

        return Parquet(content)
    for magic, what in _NOT_READ.items():
        if re.match(magic, start):
            raise PilzwaldError(f"{content.origin} is {what}, which is not read as a file. Save it as CSV or Parquet.")

    from pilzwald.sources.files.delimited import Delimited

    return Delimited(content)
