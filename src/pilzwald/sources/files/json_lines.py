"""JSON Lines, with one object a line, or one JSON array of objects. A key that a line lacks is a missing value."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import msgspec
import pyarrow as pa

from pilzwald.data.table import check_width
from pilzwald.errors import PilzwaldError
from pilzwald.model.features import Decimal
from pilzwald.sources.files.cells import mark_of_text_cells, text_table
from pilzwald.sources.files.content import Content

BATCH_CELLS = 200_000


class JsonLines:
    schema = n_rows = None
    points = True

    def __init__(self, content: Content, decimal: Decimal | None) -> None:
        self._content, self.origin = content, content.origin
        self._array = self._read_array()
        keys: dict[str, Any] = {}
        for record in self._records():  # Any line may bring a new key.
            keys.update(record)
            check_width(len(keys), self.origin)
        if not keys:
            raise PilzwaldError(f"{self.origin} is empty.")
        self.names = list(keys)
        head = [list(map(record.get, keys)) for record in islice(self._records(), 100)]
        self.decimal = decimal or mark_of_text_cells(head)

    def batches(self, names: Sequence[str]) -> Iterator[pa.Table]:
        records = self._records()
        while rows := [list(map(record.get, names)) for record in islice(records, BATCH_CELLS // len(self.names))]:
            yield text_table(rows, len(names), self.decimal).rename_columns(names)

    def _read_array(self) -> list[dict[str, Any]] | None:
        """An array is held in memory, and is often one long line."""
        blocks = self._content.utf8()
        if not (first := next(blocks, b"")).lstrip().startswith(b"["):
            return None
        try:
            return msgspec.json.decode(b"".join([first, *blocks]), type=list[dict[str, Any]])
        except (msgspec.DecodeError, RecursionError) as error:
            raise PilzwaldError(
                f"{self.origin} is not a whole JSON array of objects ({error}). Mend it, or save it as CSV."
            ) from None

    def _records(self) -> Iterator[dict[str, Any]]:
        if self._array is not None:
            yield from self._array
            return
        lines = (line for block in self._content.lines() for line in block.splitlines())
        for number, line in enumerate(lines, 1):
            if line.strip():
                yield self._record(line, number)

    def _record(self, line: bytes, number: int) -> dict[str, Any]:
        try:
            record = json.loads(line.decode())
            if b"\\ud" in line.lower():
                json.dumps(record, ensure_ascii=False).encode()  # Half of an emoji is valid JSON, but no text.
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise PilzwaldError(
                f"Line {number:,} of {self.origin} is not a whole JSON object: {line[:60].decode(errors='ignore')!r}. "
                "Save one object a line (JSON Lines), or CSV."
            )
        return record
