"""The files that a path stands for, and the columns that their folders give."""

import glob
import os
import re
from pathlib import Path
from urllib.parse import unquote

from pilzwald.errors import PilzwaldError

_NO_VALUE = ("__HIVE_DEFAULT_PARTITION__", "NULL", "")


def split_sheet(given: str) -> tuple[str, str | None]:
    """`book.xlsx#Sales` names a sheet, unless a file has that very name."""
    match = re.fullmatch(r"(?is)(.*?\.xls[xm]|-)#(.+)", given)
    return (match[1], match[2]) if match and not os.path.exists(given) else (given, None)


def find_files(given: str) -> dict[Path, dict[str, str | None]]:
    """Each file in order, with the values of the `key=value` folders that it was found in."""
    path = Path(given).expanduser() if given.startswith("~/") else Path(given)
    if given == "-" or not given or not (os.path.isdir(path) or (glob.has_magic(given) and not os.path.exists(path))):
        return {path: {}}
    if path.is_dir():
        root, matches = path, [path]
    else:
        root = next(parent for parent in path.parents if os.path.isdir(parent))
        matches = [root / match for match in glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True)]
    found = {file for match in matches for file in _below(match) if _is_data(file, root)}
    if not found:
        raise PilzwaldError(f"Found no file with data in {given}.")
    return {file: _folder_values(file.relative_to(root)) for file in sorted(found)}


def _below(path: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise PilzwaldError(f"Cannot read {error.filename}: {error.strerror}.")

    if not path.is_dir():
        return [path]
    if (path / "_delta_log").exists() or any(path.glob("metadata/*.metadata.json")):
        raise PilzwaldError(
            f"{path} is a Delta or Iceberg table, whose files include deleted rows. Export it as plain Parquet."
        )
    walk = os.walk(path, onerror=refuse, followlinks=True)
    return [Path(folder, name) for folder, _, names in walk for name in names]


def _is_data(file: Path, root: Path) -> bool:
    """Spark leaves markers, checksums and empty parts beside its output, and Excel a lock file."""
    hidden = any(part.startswith((".", "_", "~$")) and "=" not in part for part in file.relative_to(root).parts)
    return not hidden and file.suffix != ".crc" and not (file.is_file() and file.stat().st_size == 0)


def _folder_values(file: Path) -> dict[str, str | None]:
    pairs = (match.groups() for part in file.parent.parts if (match := re.fullmatch("([^=]+)=(.*)", part)))
    return {unquote(key): None if value in _NO_VALUE else unquote(value) for key, value in pairs}
