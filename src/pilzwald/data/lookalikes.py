"""Categories are compared exactly, as SQL compares them. So the user is told of spellings that look like a slip."""

import unicodedata
from collections.abc import Collection, Iterable

from pilzwald.data.table import Column


def warn_of_lookalikes(column: Column, values: Iterable[object], known: Collection[object] = ()) -> None:
    """Warn of the first value outside `known` that nearly matches one of those, or another of `values`."""
    new = [value for value in values if isinstance(value, str) and value not in known]
    if not new:
        return
    spellings = {_outline(value): value for value in known if isinstance(value, str)}
    for value in new:
        if (other := spellings.setdefault(_outline(value), value)) != value:
            # Two forms of one letter look the same, unless they are spelt out.
            show = ascii if unicodedata.normalize("NFC", value) == unicodedata.normalize("NFC", other) else repr
            column.warn(
                f"holds {show(value)}, which differs from "
                f"{show(other)} only in letter case, spaces, a final dot or the form of a letter. They count as "
                "different values; if they are one, spell them alike."
            )
            return


def _outline(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")
