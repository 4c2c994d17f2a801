"""Choosing the positive class. Of two classes it is the second while the trees grow, whatever its name."""

from collections.abc import Sequence
from typing import Any

from pilzwald.errors import PilzwaldError
from pilzwald.model.features import FLAG_SPELLINGS
from pilzwald.objectives.base import Label
from pilzwald.objectives.log_loss import class_number
from pilzwald.settings import Settings

SECOND = object()  # In place of a class: the second of two, whatever it is.

_NO = {*FLAG_SPELLINGS["no"], "-1", "-1.0", "nein", "non", "nee", "nej", "nie", "não", "negative", "neg"}
_YES = {*FLAG_SPELLINGS["yes"], "+1", "ja", "j", "oui", "si", "sí", "sì", "sim", "tak", "positive", "pos"}


def positive_class(classes: Sequence[Label], totals: Sequence[float], given: Any, settings: Settings) -> int | None:
    """The class that is given; of two, else the yes of a yes/no pair, else the rarer one. `classes` are sorted."""
    if given is not None and given is not SECOND:
        return class_number(classes, given)
    if len(classes) != 2:
        return None
    if given is SECOND:
        return 1
    first, second = (" ".join(str(label).casefold().replace("_", " ").replace("-", " -").split()) for label in classes)
    positive = 1 if _denies(first, second) else 0 if _denies(second, first) else int(totals[1] <= totals[0])
    if settings.monotone and positive == 0:  # Before there was a positive class, monotone spoke of the second.
        raise PilzwaldError(
            f'Say which class monotone speaks of: positive="{classes[0]}" (--positive) if 1 means that '
            f'"{classes[0]}" becomes more likely, or positive="{classes[1]}" if it means that "{classes[1]}" does.'
        )
    return positive


def _denies(no: str, yes: str) -> bool:
    """As in "no" and "yes", or "not fraud" and "fraud"."""
    prefixes = ("no", "no ", "not", "not ", "non", "non ", "non -")
    return (no in _NO and yes in _YES) or any(no == prefix + yes for prefix in prefixes)
