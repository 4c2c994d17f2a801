"""Lists of columns, as flags and arguments give them."""

from collections.abc import Iterable


def split_names(names: Iterable[str], columns: Iterable[str]) -> list[str]:
    """A comma parts names, unless a column has that very name."""
    names = list(names)
    known = {column.casefold() for column in columns} if names else set()
    return [
        part
        for name in names
        for part in (map(str.strip, name.split(",")) if "," in str(name) and name.casefold() not in known else [name])
    ]
