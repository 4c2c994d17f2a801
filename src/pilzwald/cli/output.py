"""Where the commands' results and messages go."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from pilzwald.errors import PilzwaldError
from pilzwald.writing import replacing

if TYPE_CHECKING:
    import pyarrow as pa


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
    if output.is_file() and any(path and os.path.isfile(path) and output.samefile(path) for path in inputs):
        raise PilzwaldError(f"{output} is also an input. Choose another name for the output.")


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


def write_table(table: "pa.Table", output: Path | None, for_people: bool = False) -> None:
    """Parquet if the name asks for it, else CSV. `for_people` keeps a spreadsheet from running text as a formula."""
    import pyarrow.parquet

    from pilzwald.cli.csv_output import write_csv

    with destination(output) as stream:
        if output is not None and output.suffix.lower() == ".parquet":
            pyarrow.parquet.write_table(table, stream)
        else:
            write_csv(table, stream, for_people)
