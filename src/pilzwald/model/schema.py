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

Category = str | float
Label = bool | int | float | str
Decimal = Literal[".", ","]
DateOrder = Literal["dmy", "mdy"]


@dataclass(frozen=True)
class Spelling:
    """How numbers and dates are written, where that is known. None lets each column show it."""

    decimal: Decimal | None = None
    date_order: DateOrder | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ",") or self.date_order not in (None, "dmy", "mdy"):
            raise PilzwaldError('decimal should be "." or ",", and date_order "dmy" or "mdy".')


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
    spelling: Spelling = field(default_factory=Spelling)  # How the training rows wrote it, if they were text.

    @property
    def n_codes(self) -> int:
        return 2 + len(self.cuts) + len(self.categories)
