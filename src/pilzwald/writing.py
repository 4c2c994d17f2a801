"""Writing a file so that a failure leaves the earlier one whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pilzwald.errors import PilzwaldError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A stream whose bytes take the place of `path` only once all of them are on the disk."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # A pipe or a device such as /dev/null must be written to, not replaced.
            with open(path, "wb") as stream:
                yield stream
            return
        final = Path(path).resolve()
        draft = final.with_name(f".{secrets.token_hex(6)}.part")
        try:
            with draft.open("xb") as stream:
                if final.exists():
                    shutil.copymode(final, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise PilzwaldError(f"Cannot write {path}: {error.strerror or error}.") from None
