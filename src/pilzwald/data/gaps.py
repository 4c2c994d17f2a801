"""The words that exports write for a missing value."""

from collections.abc import Collection
from string import ascii_lowercase

import pyarrow as pa
import pyarrow.compute as pc

from pilzwald.model.features import GAP_WORDS

_CELL_ERRORS = ("#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#NV", "#WERT!")
# Among categories, as they are written here. Every feature has the first, so that they hold for later rows too.
USUAL_GAPS = ("", "NULL", "null", "\\N", "N/A", "n/a", "#N/A", "NaN")
RARE_GAPS = ("nan", "NaT", "<NA>", "(null)", "<null>", "[NULL]", "#NA", *_CELL_ERRORS)
# Among numbers and dates, in any letter case.
MISSING_WORDS = (
    *GAP_WORDS,
    *(word.lower() for word in RARE_GAPS if word.lower() not in GAP_WORDS),
    *("nil", "missing", "unknown", "undefined", "blank", "(blank)", "(empty)", "not available", "not applicable"),
    *("n.a", "n/d", "n.d.", "k.a.", "—", "–", "---", "..", "...", "…", "_", "*"),
    *("0000-00-00", "0000-00-00 00:00:00", "00/00/0000", "00.00.0000", "/  /"),
    *(f".{letter}" for letter in ascii_lowercase),  # Stata and SAS
)
_AS_ARRAY = {words: pa.array(words) for words in (GAP_WORDS, MISSING_WORDS)}


def tidy(text: pa.Array, gaps: tuple[str, ...] = MISSING_WORDS) -> pa.Array:
    """Without spaces around it, and with null for the words for a gap."""
    trimmed = pc.utf8_trim_whitespace(text)
    is_gap = pc.is_in(pc.ascii_lower(trimmed), _AS_ARRAY[gaps])
    return pc.if_else(is_gap, None, trimmed) if is_gap.true_count else trimmed


def may_be_gap(word: str) -> bool:
    """`NA` may be Namibia, and `None` or `-` a category. The same word among a file's numbers shows what it means."""
    return word.lower() in GAP_WORDS and word not in USUAL_GAPS


def na_is_a_name(words: Collection[str]) -> bool:
    """Whether a column of categories has other gaps beside `NA`, or other codes like it."""
    names = [word for word in words if word not in ("NA", *USUAL_GAPS)]
    codes = sum(word.isalpha() and word.isupper() and 2 <= len(word) <= 5 for word in names)
    return 2 * codes > len(names) or ("NA" in words and len(names) + 1 < len(words))
