"""Files, frames and arrays to tables."""

import os
from pathlib import Path
from typing import Any

from pilzwald.data.table import Spelling, Table
from pilzwald.sources.frames import frame_table


def open_table(source: Any, spelling: Spelling) -> Table:
    if isinstance(source, Table):
        return source
    if isinstance(source, str | os.PathLike):
        from pilzwald.sources.files import file_table  # Its readers are slow to import.

        return file_table(Path(source), spelling)
    return frame_table(source, spelling)
