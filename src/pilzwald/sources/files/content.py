"""A file's bytes and its text, as often as they are needed and a block at a time."""

import codecs
import re
import shutil
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO

import pyarrow as pa

from pilzwald.errors import PilzwaldError, PilzwaldWarning
from pilzwald.limits import MAX_FIELD_BYTES
from pilzwald.sources.spool import spilling, temporary_file

STANDARD_INPUT = Path("-")
BLOCK_BYTES = 1 << 22
_COMPRESSIONS = {rb"\x1f\x8b": "gzip", rb"BZh\d1AY": "bz2", rb"\x28\xb5\x2f\xfd": "zstd"}
# By how the text begins. Detectors take every second Western file for another, so nothing else is guessed.
_ENCODINGS = {
    rb"\xff\xfe\0\0": "UTF-32",
    rb"\xff\xfe|\xfe\xff": "UTF-16",
    rb".\0.\0": "UTF-16-LE",
    rb"\0.\0.": "UTF-16-BE",
}


class Content:
    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path = path
        self.origin = "standard input" if path == STANDARD_INPUT else str(path)
        self.piped = path == STANDARD_INPUT or not path.is_file()
        self._compression: str | None = None
        self._encoding = encoding
        if self.piped:  # A pipe can be read only once.
            with self.reading(), nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb") as pipe:
                self._shared = self._copied(pipe)
        start = self.start()
        self._compression = next((name for magic, name in _COMPRESSIONS.items() if re.match(magic, start)), None)

    def _copied(self, pipe: IO[bytes]) -> pa.NativeFile:
        with spilling(self.origin):
            shutil.copyfileobj(pipe, copy := temporary_file(self))
            copy.flush()
        self._size = copy.tell()
        return pa.PythonFile(copy, "r")  # Arrow locks it for each read.

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turns a reader's failure into our error."""
        try:
            yield
        except (OSError, pa.ArrowException) as error:
            reason = getattr(error, "strerror", None) or str(error)[:200]
            raise PilzwaldError(f"Cannot read {self.origin}: {reason.rstrip('.')}.") from None

    @contextmanager
    def open(self) -> Iterator[pa.NativeFile]:
        """A stream of its own, so that several passes can be under way."""
        with self.reading():
            raw = self._shared.get_stream(0, self._size) if self.piped else self.path.open("rb")
            with pa.input_stream(raw, self._compression) as stream:
                yield stream

    def seekable(self) -> pa.NativeFile:
        return self._shared if self.piped else pa.OSFile(str(self.path))

    def start(self) -> bytes:
        with self.open() as stream:
            return bytes(stream.read(1024))

    def lines(self, least_bytes: int = 0) -> Iterator[bytes]:
        """Blocks of whole lines in UTF-8."""
        rest = b""
        for block in self.utf8(max(BLOCK_BYTES, least_bytes)):
            end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
            first_line = block[: line_end.start()] if (line_end := re.search(rb"[\r\n]", block)) else block
            if len(rest) + len(first_line) > MAX_FIELD_BYTES:
                raise PilzwaldError(f"{self.origin} has a line of over {MAX_FIELD_BYTES:,} bytes, which is the limit.")
            if end:
                yield rest + memoryview(block)[:end]
                rest = b""
            rest += block[end:]
        if rest:
            yield rest + b"\n"

    def utf8(self, size: int = BLOCK_BYTES) -> Iterator[bytes]:
        """ASCII is the same in most encodings, so the first block that holds more shows which it is."""
        decoder, offset = None, 0
        with self.open() as stream:
            while block := stream.read(size):
                if decoder is None and (self._encoding or not block.isascii() or b"\0" in block):
                    self._encoding = self._encoding or self._assumed_encoding(block)
                    decoder = codecs.getincrementaldecoder(self._encoding)()
                yield block if decoder is None else self._decoded(decoder, block, offset)
                offset += len(block)
        if decoder:
            yield self._decoded(decoder, b"", offset)

    def _assumed_encoding(self, block: bytes) -> str:
        name = next((name for start, name in _ENCODINGS.items() if re.match(start, block, re.DOTALL)), None)
        if name is None:
            with suppress(UnicodeDecodeError):
                codecs.getincrementaldecoder("utf-8")().decode(block)
                return "UTF-8"
        advice = "" if name else " If its letters are not Western European, name the encoding, as in --encoding cp1250."
        name = name or "Windows-1252"
        warnings.warn(f"{self.origin} is not UTF-8, and is read as {name}.{advice}", PilzwaldWarning, stacklevel=2)
        return name

    def _decoded(self, decoder: codecs.IncrementalDecoder, block: bytes, offset: int) -> bytes:
        try:
            text = decoder.decode(block, final=not block).removeprefix("" if offset else "\ufeff").encode()
        except UnicodeError as error:
            problem = f"is not in the encoding {self._encoding} (see byte {offset + getattr(error, 'start', 0) + 1:,})"
        else:
            if b"\0" not in text:
                return text
            problem = "has a NUL byte, so it is not plain text"
        raise PilzwaldError(f"{self.origin} {problem}. Name its encoding with --encoding, or save it as CSV in UTF-8.")
