"""The class of each row, and the weights that training gives it."""

import unicodedata
from collections.abc import Callable, Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pilzwald.arrays import Array
from pilzwald.data.gaps import tidy
from pilzwald.data.kinds import gaps_among_numbers, is_flag
from pilzwald.data.lookalikes import warn_of_lookalikes
from pilzwald.data.table import Column
from pilzwald.data.targets import holds_numbers
from pilzwald.data.values import is_number, is_text, plain, read_numbers
from pilzwald.data.weights import are_whole, check_rows, checked_weights
from pilzwald.errors import PilzwaldError, closest
from pilzwald.limits import MAX_CLASSES
from pilzwald.model.features import FLAG_SPELLINGS, GAP_WORDS
from pilzwald.objectives.base import Label

NO_LABEL = -1
FEW_CLASSES = 30
_FLAGS = {spelling: flag for flag, spellings in FLAG_SPELLINGS.items() for spelling in spellings}


class NoClassesError(PilzwaldError):
    """The target has too many values to be classes."""


def read_labels(column: Column, n_rows: int = 0) -> tuple[Array, list[Label]]:
    """Each row's class number, or NO_LABEL, and the sorted classes in their own type.

    `n_rows` are those of the table, if `column` holds each of its labels just once.
    """
    n_rows = n_rows or len(column.values)
    values = plain(column.values)
    if pa.types.is_null(values.type):
        return np.full(len(values), NO_LABEL, np.int16), []
    if pa.types.is_decimal(values.type) or pa.types.is_floating(values.type):
        values = pa.array(read_numbers(column) + 0.0, from_pandas=True)
    elif not (is_text(values.type) or is_number(values.type) or pa.types.is_boolean(values.type)):
        raise PilzwaldError(f'The target "{column.name}" holds {values.type}. It must be text, numbers or booleans.')
    if pa.types.is_floating(values.type) and pc.any(pc.not_equal(pc.floor(values), values)).as_py():
        raise _continuous(column, "holds fractions")
    encoded = values.dictionary_encode()
    distinct = encoded.dictionary
    if is_text(distinct.type):
        distinct = _trimmed(distinct) if column.typed else _typed(distinct, column)
    if pa.types.is_floating(distinct.type) and not all(v is None or v.is_integer() for v in distinct.to_pylist()):
        raise _continuous(column, "holds fractions")
    if is_text(distinct.type) and not column.typed and len(distinct) > FEW_CLASSES and holds_numbers(column):
        raise _continuous(column, "holds amounts")
    if len(distinct) > MAX_CLASSES:
        raise _continuous(
            column, f"has over {MAX_CLASSES:,} different values, and the limit is {MAX_CLASSES:,} classes"
        )
    if len(distinct) > max(FEW_CLASSES, n_rows // 2):
        raise _continuous(column, f"has {len(distinct):,} different values in {n_rows:,} rows")
    labels = distinct.to_pylist()
    classes = sorted({label for label in labels if label is not None})
    if pa.types.is_uint64(distinct.type) and classes and classes[-1] >= 2**63:
        raise PilzwaldError(f'The target "{column.name}" holds {classes[-1]}, too large for a class. Pass it as text.')
    warn_of_lookalikes(column, classes)
    number = {label: index for index, label in enumerate(classes)}
    numbers = np.array([number.get(label, NO_LABEL) for label in [*labels, None]], np.int16)
    return numbers[encoded.indices.fill_null(len(labels)).to_numpy()], classes


def renumber(labels: Array, own_classes: list[Label], classes: Sequence[Label]) -> Array:
    """Class numbers of other rows, as numbers of the model's classes."""
    spellings = _spellings(classes)
    return np.array([_class_number(own, spellings, classes) for own in own_classes], np.int16)[labels]


def class_numbers(distinct: Column, classes: Sequence[Label]) -> list[int]:
    """Of labels as they are written. Each is read alone, so that it makes no difference which others there are."""
    spellings, numbers = _spellings(classes), []
    for place, value in enumerate(distinct.values.to_pylist()):
        is_known = isinstance(value, str) and value in spellings
        own = [value] if is_known else read_labels(distinct._replace(values=distinct.values.slice(place, 1)))[1]
        numbers.append(_class_number(own[0], spellings, classes) if own else NO_LABEL)
    return numbers


def _class_number(label: Label, spellings: dict[Label, int], classes: Sequence[Label]) -> int:
    for spelt in (label, str(label)):
        if spelt in spellings:
            return spellings[spelt]
    if str(label).lower() in _FLAGS and (number := spellings.get(str(label).lower())) is not None:
        return number
    raise PilzwaldError(
        f'The label "{label}" is not a class of the training rows. {closest(str(label), map(str, classes))}'
    )


def _spellings(classes: Sequence[Label]) -> dict[Label, int]:
    """The text "1" is the number 1. A no and a yes have every spelling: a database may hold a CSV's Yes as true."""
    sides = {_FLAGS.get(str(label).lower()): number for number, label in enumerate(classes)}
    is_flag_pair = len(classes) == 2 and sides.keys() == FLAG_SPELLINGS.keys()
    flags: dict[Label, int] = {spelling: sides[flag] for spelling, flag in _FLAGS.items() if is_flag_pair}
    return flags | {spelt: number for number, label in enumerate(classes) for spelt in (str(label), label)}


def _trimmed(text: pa.Array) -> pa.Array:
    return _without_gaps(pc.utf8_trim(text, " "), lambda: ())


def _typed(text: pa.Array, column: Column) -> pa.Array:
    """Labels from a text file, as the numbers or booleans that they spell."""
    words = tidy(text, GAP_WORDS)
    if not pc.any(pc.match_substring_regex(words, r"^0\d|^-?\d{19,}$")).as_py():
        for pattern, type_ in (
            (r"^-?\d{1,18}$", pa.int64()),
            (r"^-?\d*[.,]?\d+([eE][-+]?\d+)?$", pa.float64()),
            (r"(?i)^(true|false)$", pa.bool_()),
        ):
            if pc.all(pc.match_substring_regex(words, pattern)).as_py():
                return pc.replace_substring(words, ",", ".").cast(type_)
    trimmed = pa.array([unicodedata.normalize("NFC", word.strip()) for word in text.to_pylist()], pa.string())
    return _without_gaps(trimmed, lambda: gaps_among_numbers(column.table))


def _without_gaps(trimmed: pa.Array, usual_gaps: Callable[[], Collection[str]]) -> pa.Array:
    """As classes, "None" and "-" are likely, and "NULL" is not. "NA" may be North America."""
    unlabelled = pc.match_substring_regex(trimmed, r"(?i)^(|#?n/a|<na>|nan|null|\\n|\?)$")
    na = pc.equal(pc.ascii_upper(trimmed), "NA")
    if na.true_count:
        others, spelt = tidy(trimmed, GAP_WORDS).drop_null().to_pylist(), set(trimmed.filter(na).to_pylist())
        if all(own.lstrip("-").isdigit() for own in others) or is_flag(others) or spelt.intersection(usual_gaps()):
            unlabelled = pc.or_(unlabelled, na)
    return pc.if_else(unlabelled, None, trimmed)


def _continuous(column: Column, finding: str) -> PilzwaldError:
    return NoClassesError(
        f'The target "{column.name}" {finding}. To predict a number, name a loss such as squared; '
        "for classes, group its values first."
    )


def read_weights(column: Column) -> Array:
    """Those that are not whole are brought to a mean of 1."""
    weights = checked_weights(column)
    check_rows(column.table.origin, len(weights), int(np.count_nonzero(weights)))
    if are_whole(weights):
        return weights
    weights = weights / weights.max()
    return np.asarray(weights / weights[weights > 0].mean())
