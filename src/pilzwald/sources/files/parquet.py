"""A Parquet file, read in place."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet

from pilzwald.model.features import Decimal
from pilzwald.sources.files.content import Content
from pilzwald.sources.spool import overlaps

BATCH_BYTES = 1 << 23
BATCH_ROWS = 1 << 16
_ROW_LABELS = re.compile(r"__index_level_\d+__")  # A frame's index is no column of it, but pandas saves it as one.


class Parquet:
    decimal: Decimal | None = None
    points = False

    def __init__(self, content: Content) -> None:
        self._content, self.origin = content, content.origin
        with content.reading():
            file = pyarrow.parquet.ParquetFile(content.seekable())
            self._metadata, self.schema = file.metadata, file.schema_arrow
        self.names = [name for name in self.schema.names if not _ROW_LABELS.fullmatch(name)]
        self._idle: list[pyarrow.parquet.ParquetFile] = []
        self.n_rows: int = self._metadata.num_rows
        groups = [self._metadata.row_group(number) for number in range(self._metadata.num_row_groups)]
        self._lengths = [group.num_rows for group in groups]
        self._row_bytes = max((group.total_byte_size // max(1, group.num_rows) for group in groups), default=0)

    def batches(self, names: Sequence[str]) -> Iterator[pa.Table]:
        with self._content.reading():
            file = self._open()
            # Text that a dictionary holds takes far more room when it is read.
            sample = next(file.iter_batches(64, columns=list(names), use_threads=False), None)
            size = BATCH_BYTES // max(1, self._row_bytes, sample.nbytes // len(sample) if sample else 0)
            for group in range(len(self._lengths)):  # One reader for all groups would hold on to what it has read.
                for batch in file.iter_batches(max(1, min(size, BATCH_ROWS)), [group], list(names), use_threads=False):
                    yield pa.Table.from_batches([batch])

    def column(self, name: str, start: int, stop: int, keep_open: bool) -> Iterator[pa.Array]:
        with self._content.reading(), self._borrowed(keep_open) as file:
            for group, low, high in overlaps(self._lengths, start, stop):
                first = 0
                for batch in file.iter_batches(min(high, 16 * BATCH_ROWS), [group], [name], use_threads=False):
                    if first + len(batch) > low:
                        yield batch.column(name)[max(0, low - first) : high - first]
                    if (first := first + len(batch)) >= high:
                        break

    @contextmanager
    def _borrowed(self, keep_open: bool) -> Iterator[pyarrow.parquet.ParquetFile]:
        """One for each thread. To open a wide file anew for each of its columns would take longer than reading."""
        try:
            file = self._idle.pop()
        except IndexError:
            file = self._open()
        yield file
        if keep_open:
            self._idle.append(file)

    def _open(self) -> pyarrow.parquet.ParquetFile:
        """With a buffer, Arrow reads page by page, however large a row group is."""
        source = self._content.seekable()
        return pyarrow.parquet.ParquetFile(source, metadata=self._metadata, buffer_size=1 << 16, pre_buffer=False)
