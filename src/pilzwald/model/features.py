"""Features, and the small integer codes that stand for their values.

Code 0 is a missing value: NULL or NaN.
An ordered feature has rising `cuts`; code `1 + i` is a value with `cuts[i - 1] < value <= cuts[i]`.
A categorical feature has `categories`; code `2 + i` is `categories[i]`, and code 1 any other value.
"""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from pilzwald.errors import PilzwaldError

MISSING = 0
OTHER = 1
FIRST_CATEGORY = 2

# How a flag is written, once trimmed and in lower case. Python and SQL both read it by this table.
FLAG_SPELLINGS = {
    "no": ("false", "no", "f", "n", "0", "0.0"),
    "yes": ("true", "yes", "t", "y", "1", "1.0"),
}
# Words for a missing number or flag, once trimmed and in lower case. Python and SQL both read these as gaps.
GAP_WORDS = ("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-", "--", "?", ".")

Category = str | float
Decimal = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]


@dataclass(frozen=True)
class Spelling:
    """How a column is written as text. Training settles it, and it holds for later rows."""

    decimal: Decimal | None = None  # None lets the column show it, here and in the next two.
    date_order: DateOrder | None = None
    century: int | None = None  # The first of the hundred years in which a two-digit year falls, such as 1930.
    unit: str = ""  # What stood beside the numbers, such as $ or %.
    trim: bool = False  # Whether spaces (U+0020) at both ends of a category are ignored.
    gaps: tuple[str, ...] = ()  # The texts that mean a missing value, once trimmed. A flag is put in lower case first.

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ",") or self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise PilzwaldError('decimal should be "." or ",", and date_order "dmy", "mdy" or "ymd".')
        if self.century is not None and not (isinstance(self.century, int) and 1000 <= self.century <= 9900):
            raise PilzwaldError("century should be the earliest year that two digits can mean, such as 1930.")

    def category(self, text: str | None) -> str | None:
        """What a text stands for, or None if it is missing. The SQL does the same."""
        text = text.strip(" ") if self.trim and text else text
        return None if text in self.gaps else text


class Kind(StrEnum):
    """How a column's values are read. Dates and times become whole seconds since 1970, rounded down."""

    NUMBER = "number"  # as a double
    TEXT = "text"  # categories, compared exactly
    CODE = "code"  # categories that are numbers, compared as doubles
    FLAG = "flag"  # the categories "no" and "yes"
    DATE = "date"
    TIMESTAMP = "timestamp"  # without a zone, read as if in UTC
    ZONED = "zoned"  # an instant

    @property
    def categorical(self) -> bool:
        return self in (Kind.TEXT, Kind.CODE, Kind.FLAG)

    @property
    def temporal(self) -> bool:
        return self in (Kind.DATE, Kind.TIMESTAMP, Kind.ZONED)


@dataclass(frozen=True, slots=True)
class Feature:
    """A column that the model may cut on. `counts` holds the training rows of each code."""

    name: str
    kind: Kind
    cuts: tuple[float, ...] = ()
    categories: tuple[Category, ...] = ()
    counts: tuple[int, ...] = ()
    spelling: Spelling = field(default_factory=Spelling)  # How its values are read from text.

    @property
    def n_codes(self) -> int:
        return 2 + len(self.cuts) + len(self.categories)
