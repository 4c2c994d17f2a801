"""Rows that arrive batch by batch, kept so that they can be read column by column."""

import math
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pilzwald.data.table import Table
from pilzwald.errors import PilzwaldError
from pilzwald.model.features import Spelling
from pilzwald.sources.frames import one_piece

HELD_BYTES = 1 << 25  # So much is kept in memory.
_GROUP_ROWS = 1 << 26  # The most that Arrow puts in one row group.


def temporary_file(owner: object) -> IO[bytes]:
    """It has no name, so it is gone when its owner or the process is, however that ends."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    weakref.finalize(owner, file.raw.close)
    return file


def no_room(origin: str, error: OSError) -> PilzwaldError:
    return PilzwaldError(
        f"Cannot keep a temporary copy of {origin}: {error.strerror or error}. "
        "Make room, or set TMPDIR to a folder that has some."
    )


@contextmanager
def spilling(origin: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise no_room(origin, error) from None


class _Spill:
    """A temporary Parquet file for one type. Each piece of a column is a row group.

    With the table's own schema, to read one column would take time for every other column.
    """

    def __init__(self, type_: pa.DataType) -> None:
        import pyarrow.parquet

        self._file, self._lock, self._n_groups = temporary_file(self), threading.Lock(), 0
        self._writer = pyarrow.parquet.ParquetWriter(
            self._file, pa.schema({"x": type_}), compression="none", use_dictionary=False, write_statistics=False
        )

    def add(self, piece: pa.ChunkedArray) -> "_Stored":
        self._writer.write_table(pa.Table.from_arrays([piece], ["x"]), _GROUP_ROWS)
        first, self._n_groups = self._n_groups, self._n_groups + math.ceil(len(piece) / _GROUP_ROWS)
        return _Stored(self, range(first, self._n_groups), piece.type)

    def close(self) -> None:
        self._writer.close()
        self._file.flush()

    @cached_property
    def _reader(self) -> Any:
        return pa.parquet.ParquetFile(self._file, pre_buffer=False)

    def read(self, groups: range) -> pa.ChunkedArray:
        with self._lock:
            return self._reader.read_row_groups(groups, use_threads=False).column(0)


class _Stored(NamedTuple):
    spill: _Spill
    groups: range
    type: pa.DataType


def spooled(batches: Iterable[pa.RecordBatch | pa.Table], origin: str, *, typed: bool, spelling: Spelling) -> Table:
    """All batches have the same columns in the same order. A column's type may widen from one to the next."""
    names, lengths, parts, size = [], [], [], 0
    spills: dict[pa.DataType, _Spill] = {}

    @spilling(origin)
    def stored(piece: pa.ChunkedArray) -> _Stored | pa.ChunkedArray:
        if pa.types.is_interval(piece.type):  # Parquet has no such type.
            return piece
        if pa.types.is_dictionary(piece.type) and not pa.types.is_string(piece.type.value_type):
            piece = piece.cast(piece.type.value_type)  # Parquet gives back only those of text.
        if piece.type not in spills:
            spills[piece.type] = _Spill(piece.type)
            unfinished.callback(spilling(origin)(spills[piece.type].close))
        return spills[piece.type].add(piece)

    with ExitStack() as unfinished:
        for part in gathered(batches, HELD_BYTES):
            names, size = part.column_names, size + part.get_total_buffer_size()
            lengths.append(len(part))
            parts.append(list(map(stored, part.columns)) if size >= HELD_BYTES and len(part) else part.columns)
    types = [common_type(piece.type for piece in pieces) or pa.large_string() for pieces in zip(*parts, strict=True)]

    def load(piece: _Stored | pa.ChunkedArray) -> pa.ChunkedArray:
        return piece.spill.read(piece.groups) if isinstance(piece, _Stored) else piece

    def fetch(position: int, start: int, stop: int) -> pa.Array:
        pieces = (load(parts[part][position])[low:high] for part, low, high in overlaps(lengths, start, stop))
        return _doubles(pieces, stop - start) if types[position] == pa.float64() else joined(pieces, types[position])

    return Table(origin, names, sum(lengths), fetch, typed, spelling=spelling)


def overlaps(lengths: Iterable[int], start: int, stop: int) -> Iterator[tuple[int, int, int]]:
    """Of consecutive parts, each that has rows in the range: its number, and its own start and stop."""
    first = 0
    for number, length in enumerate(lengths):
        if max(start, first) < min(stop, first + length):
            yield number, max(start - first, 0), min(stop - first, length)
        first += length


def common_type(types: Iterable[pa.DataType]) -> pa.DataType | None:
    distinct = list(dict.fromkeys(types))
    if len(distinct) == 1:
        return distinct[0]
    plain = (type_.value_type if pa.types.is_dictionary(type_) else type_ for type_ in distinct)
    with suppress(pa.ArrowException):
        return (
            pa.unify_schemas([pa.schema({"x": type_}) for type_ in plain], promote_options="permissive").field(0).type
        )
    return None


def joined(pieces: Iterable[pa.Array | pa.ChunkedArray], type_: pa.DataType) -> pa.Array:
    if type_ == pa.string():
        type_ = pa.large_string()  # A whole column may hold more than 2 GB.
    alike = [piece if piece.type == type_ else widened(piece, type_) for piece in pieces]
    return one_piece(pa.chunked_array([chunk for piece in alike for chunk in getattr(piece, "chunks", [piece])], type_))


def widened(piece: pa.Array | pa.ChunkedArray, type_: pa.DataType) -> pa.Array | pa.ChunkedArray:
    if not pa.types.is_integer(piece.type):
        return piece.cast(type_, safe=False)
    try:
        return piece.cast(type_)
    except pa.ArrowInvalid:
        raise PilzwaldError(
            f"A column holds whole numbers such as {pc.max(piece)} in some files or rows, and {type_} in others, "
            "which cannot keep all their digits. Save it as text, or with one type throughout."
        ) from None


def _doubles(pieces: Iterable[pa.ChunkedArray], n_rows: int) -> pa.Array:
    """As `joined` would give them, in half the memory."""
    values, missing, start = np.empty(n_rows), np.zeros(n_rows, bool), 0
    for piece in pieces:
        values[start : start + len(piece)] = widened(piece, pa.float64()).to_numpy()
        if piece.null_count:
            missing[start : start + len(piece)] = piece.is_null().to_numpy()
        start += len(piece)
    return pa.array(values[:start], mask=missing[:start] if missing.any() else None)


def gathered(batches: Iterable[pa.RecordBatch | pa.Table], least_bytes: int) -> Iterator[pa.Table]:
    """Batches of one schema, put together so that a column is read in few pieces."""
    held: list[pa.Table] = []
    size = 0
    for batch in batches:
        table = pa.Table.from_batches([batch]) if isinstance(batch, pa.RecordBatch) else batch
        if held and (size >= max(least_bytes, 8000 * table.num_columns) or table.schema != held[0].schema):
            yield pa.concat_tables(held)
            held, size = [], 0
        held.append(table)
        size += table.get_total_buffer_size()
    if held:
        yield pa.concat_tables(held)
