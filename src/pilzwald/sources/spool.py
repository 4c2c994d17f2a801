"""Rows that arrive batch by batch, kept so that they can be read column by column."""

import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pilzwald.data.table import Table
from pilzwald.errors import PilzwaldError
from pilzwald.model.features import Spelling
from pilzwald.sources.frames import one_piece

HELD_BYTES = 1 << 25  # So much is kept in memory.


class Scratch:
    """A temporary file. It has no name, so it is gone when the process is, however that ends."""

    def __init__(self, origin: str) -> None:
        self._origin, self._lock, self.size = origin, threading.Lock(), 0
        try:
            self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        except OSError as error:
            raise no_room(self._origin, error) from None
        weakref.finalize(self, self.file.close)

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[self.file.write(rest) :]
        except OSError as error:
            raise no_room(self._origin, error) from None
        self.size += len(data)

    def read(self, offset: int, size: int) -> pa.Buffer:
        buffer = pa.allocate_buffer(size)
        with self._lock:
            self.file.seek(offset)
            self.file.readinto(buffer)
        return buffer


def no_room(origin: str, error: OSError) -> PilzwaldError:
    return PilzwaldError(
        f"Cannot keep a temporary copy of {origin}: {error.strerror or error}. "
        "Make room, or set TMPDIR to a folder that has some."
    )


class _Stored(NamedTuple):
    """Where some rows of one column are in the file."""

    offset: int
    size: int
    type: pa.DataType


def spooled(batches: Iterable[pa.RecordBatch | pa.Table], origin: str, *, typed: bool, spelling: Spelling) -> Table:
    """All batches have the same columns in the same order. A column's type may widen from one to the next."""
    names: list[str] = []
    lengths: list[int] = []
    parts: list[Sequence[_Stored | pa.ChunkedArray]] = []
    scratch, size = None, 0
    for part in _gathered(batches):
        names = part.column_names
        lengths.append(len(part))
        size += part.get_total_buffer_size()
        if scratch is None and size >= HELD_BYTES:
            scratch = Scratch(origin)
        parts.append([_store(column, scratch) for column in part.columns] if scratch else part.columns)
    types = [common_type(piece.type for piece in pieces) or pa.large_string() for pieces in zip(*parts, strict=True)]

    def load(piece: _Stored | pa.ChunkedArray) -> pa.ChunkedArray:
        if scratch and isinstance(piece, _Stored):
            return pa.ipc.open_stream(scratch.read(piece.offset, piece.size)).read_all().column(0)
        return piece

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
    alike = [piece if piece.type == type_ else piece.cast(type_, safe=False) for piece in pieces]
    return one_piece(pa.chunked_array([chunk for piece in alike for chunk in getattr(piece, "chunks", [piece])], type_))


def _doubles(pieces: Iterable[pa.ChunkedArray], n_rows: int) -> pa.Array:
    """As `joined` would give them, in half the memory."""
    values, missing, start = np.empty(n_rows), np.zeros(n_rows, bool), 0
    for piece in pieces:
        values[start : start + len(piece)] = piece.cast(pa.float64()).to_numpy()
        if piece.null_count:
            missing[start : start + len(piece)] = piece.is_null().to_numpy()
        start += len(piece)
    return pa.array(values[:start], mask=missing[:start] if missing.any() else None)


def _gathered(batches: Iterable[pa.RecordBatch | pa.Table]) -> Iterator[pa.Table]:
    """Batches of one schema, put together so that a column is read in few pieces."""
    held: list[pa.Table] = []
    size = 0
    for batch in batches:
        table = pa.Table.from_batches([batch]) if isinstance(batch, pa.RecordBatch) else batch
        if held and (size >= max(HELD_BYTES, 8000 * table.num_columns) or table.schema != held[0].schema):
            yield pa.concat_tables(held)
            held, size = [], 0
        held.append(table)
        size += table.get_total_buffer_size()
    if held:
        yield pa.concat_tables(held)


def _store(column: pa.ChunkedArray, scratch: Scratch) -> _Stored:
    batch, sink, offset = pa.RecordBatch.from_arrays([one_piece(column)], ["x"]), pa.BufferOutputStream(), scratch.size
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    scratch.write(sink.getvalue())
    return _Stored(offset, scratch.size - offset, column.type)
