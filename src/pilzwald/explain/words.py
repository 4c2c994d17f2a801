"""Conditions in plain words."""

import json
import math
import re
from collections.abc import Sequence

import numpy as np

from pilzwald.model.conditions import Among, Cond, Condition, Range
from pilzwald.model.features import Category, Feature, Kind
from pilzwald.objectives.base import Label

_PLAIN = re.compile(r"[^\s,\"{}]+( [^\s,\"{}]+)*")


def text_words(text: str) -> str:
    """In quotes only where it could be misread, or could steer a terminal."""
    if _PLAIN.fullmatch(text) and text.isprintable() and text != "missing":
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())


def class_words(target: str, label: Label) -> str:
    return f"{text_words(target)} = {text_words(str(label))}"


def number_words(value: float, spread: float = 0) -> str:
    """Four digits, or all that stand before the point, or as many as show a hundredth of `spread`."""
    digits = min(15, 2 + math.ceil(math.log10(abs(value) / spread))) if 0 < 100 * spread < abs(value) else 4
    is_whole = 10 ** (digits - 1) <= abs(value) < 1e13
    return f"{value:,.0f}" if is_whole else f"{value:,.{digits}g}"


def value_words(feature: Feature, value: Category) -> str:
    if isinstance(value, str):
        return text_words(value)
    if feature.kind.temporal:
        moment = np.datetime64(int(np.floor(value)), "s")
        shown = str(moment.astype("M8[D]") if feature.kind is Kind.DATE else moment).replace("T", " ")
        return shown + " UTC" * (feature.kind is Kind.ZONED)
    return repr(value).removesuffix(".0")


def condition_words(condition: Condition) -> str:
    name = text_words(condition.feature.name)
    test = _range_words(condition, name) if isinstance(condition, Range) else _set_words(condition, name)
    if test is None:
        return f"{name} is {'missing' if condition.missing else 'not missing'}"
    if not condition.missing:
        return test
    # "is not a or missing" would read as "neither".
    return (
        f"({test}, or is missing)"
        if test.startswith((f"{name} is not ", f"{name} is none "))
        else f"({test} or missing)"
    )


def box_words(box: Sequence[Condition]) -> str:
    return " and ".join(map(condition_words, box)) or "always"


def path_words(path: Sequence[Cond]) -> str:
    steps = [[box_words(box) for box in cond.alternatives] or ["never"] for cond in path]
    return " and ".join(f"[{'; or '.join(step)}]" if step[1:] else step[0] for step in steps) or "always"


def _range_words(condition: Range, name: str) -> str | None:
    low, high = (
        None if bound is None else value_words(condition.feature, bound) for bound in (condition.low, condition.high)
    )
    if low is None:
        return None if high is None else f"{name} <= {high}"
    return f"{name} > {low}" if high is None else f"{low} < {name} <= {high}"


def _set_words(condition: Among, name: str) -> str | None:
    values = [value_words(condition.feature, category) for category in condition.categories]
    if condition.feature.kind is Kind.FLAG and condition.negated and len(values) == 1:
        return f"{name} is {'yes' if values == ['no'] else 'no'}"
    if len(values) > 1:
        return f"{name} is {'none' if condition.negated else 'one'} of {{{', '.join(values)}}}"
    return f"{name} is {'not ' * condition.negated}{values[0]}" if values else None
