"""Where the commands' results and messages go."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from pilzwald.errors import PilzwaldError
from pilzwald.writing import replacing

if TYPE_CHECKING:
    import pyarrow as pa

ROW_GROUP_BYTES = 16 << 20
STANDARD_INPUT = 0  # Its file descriptor.


def say(message: str) -> None:
    print(message, file=sys.stderr)


def check_output(output: Path | None, *inputs: str | Path | None) -> None:
    """Refuse before the work is done, not after."""
    if output is None:
        return
    if not output.parent.is_dir() or output.is_dir():
        raise PilzwaldError(
            f"Cannot write {output}: {'it is a folder' if output.is_dir() else 'its folder does not exist'}."
        )
    files = (file for given in inputs if given for file in _files_of(str(given)))
    if output.is_file() and any(os.path.isfile(file) and os.path.samefile(output, file) for file in files):
        raise PilzwaldError(f"{output} is also an input. Choose another name for the output.")


def _files_of(given: str) -> Iterable[str | Path | int]:
    """Of a sheet, a folder or a glob too, and the file behind standard input or a DuckDB or SQLite database."""
    if given != "-" and os.path.isfile(given):
        return [given]
    from pilzwald.sources.engines.database import is_database
    from pilzwald.sources.engines.urls import parse_url
    from pilzwald.sources.files.paths import find_files, split_sheet

    if is_database(given):
        return [parse_url(given).database or ""]
    try:
        path, _ = split_sheet(given)
        return [STANDARD_INPUT] if path == "-" else find_files(path)
    except (PilzwaldError, OSError):  # It may be a table or a SELECT. If files were meant, reading them says so.
        return []


@contextmanager
def destination(output: Path | None) -> Iterator[BinaryIO]:
    if output is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with replacing(output) as stream:
            yield stream


def write_text(text: str, output: Path | None) -> None:
    with destination(output) as stream:
        stream.write(f"{text}\n".encode())


def is_parquet(output: Path | None) -> bool:
    return output is not None and output.suffix.lower() == ".parquet"


def write_table(table: "pa.Table", output: Path | None, for_people: bool = False) -> None:
    write_batches(iter([table]), output, for_people)


def write_batches(batches: Iterator["pa.Table"], output: Path | None, for_people: bool = False) -> int:
    """Parquet if the name asks for it, else CSV.

    `for_people` keeps a spreadsheet from running text as a formula. Gives the number of fields changed for that.
    """
    first = next(batches)  # Most faults show here, before anything is written.
    with destination(output) as stream:
        if is_parquet(output):
            _write_parquet(chain([first], batches), first.schema, stream)
            return 0
        from pilzwald.cli.csv_output import write_csv

        return sum(write_csv(batch, stream, for_people, batch is first) for batch in chain([first], batches))


def _write_parquet(batches: Iterable["pa.Table"], schema: "pa.Schema", stream: BinaryIO) -> None:
    import pyarrow.parquet

    from pilzwald.sources.spool import gathered

    with pyarrow.parquet.ParquetWriter(stream, schema) as writer:
        for group in gathered(batches, ROW_GROUP_BYTES):
            writer.write_table(group)
