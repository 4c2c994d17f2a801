"""An evaluation: its figures, and these as tables of text, which the terminal and the report both show."""

import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pilzwald.evaluation.figures import Band, ClassFigures, Decile, Figure
from pilzwald.evaluation.ranking import Reach
from pilzwald.explain.words import class_words, text_words
from pilzwald.objectives.base import Label

MOST_CLASSES = 50
MOST_IN_MATRIX = 8
MOST_MISTAKES = 10


class TextTable(NamedTuple):
    title: str
    rows: Sequence[tuple[str, ...]]  # The header comes first.


@dataclass(frozen=True, repr=False)
class Judgement:
    """What the evaluations of classes and of a number share."""

    headline: str
    warnings: list[str]

    def basis(self) -> str:
        """The rows that the figures rest on, in words."""
        raise NotImplementedError

    def tables(self) -> list[TextTable]:
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=1, allow_nan=False)

    def __repr__(self) -> str:
        lines = [self.headline, self.basis()]
        for title, rows in self.tables():
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            lines.append(f"\n{title}")
            for first, *rest in rows:
                lines.append("  ".join(["", first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip())
        return "\n".join(lines)


@dataclass(frozen=True, repr=False)
class Evaluation(Judgement):
    """`print` it for the text. `reach`, `deciles` and the calibration are those of the class `positive`."""

    target: str
    positive: Label
    rows: int
    weight: float
    unit: str  # What the other counts are: "rows" or "weight".
    rows_without_label: int
    rows_without_weight: int
    log_loss: Figure
    auc: Figure  # With more than two classes, the mean of each class against the rest.
    auc_interval: tuple[float, float] | None
    accuracy: Figure
    calibration_error: Figure
    flagged_by: str
    reach: Reach
    classes: list[ClassFigures]
    deciles: list[Decile]
    calibration: list[Band]
    confusion: list[list[float]]  # [true class][predicted class]
    guessing_confusion: list[list[float]]

    def basis(self) -> str:
        weight = f", of weight {self.weight:,.0f} in all; the other counts are sums of weights" * (self.unit != "rows")
        left_out = left_out_words({"without a label": self.rows_without_label, "of weight 0": self.rows_without_weight})
        return f"Judged on {self.rows:,} rows{weight}.{left_out} Flagged: {self.flagged_by}."

    def tables(self) -> list[TextTable]:
        return [table(self) for table in (overall, by_class, by_decile, by_band, confusion)]


def left_out_words(counts: dict[str, int]) -> str:
    return "".join(f" Left out {count:,} {reason}." for reason, count in counts.items() if count)


def overall(found: Evaluation) -> TextTable:
    reach, interval = found.reach, found.auc_interval
    whose = f" for {text_words(str(found.positive))}" * (len(found.classes) > 2)
    auc = "AUC" + (f" (95%: {interval[0]:.3f} to {interval[1]:.3f})" if interval else "")
    rows = [
        ("", "model", "guessing"),
        ("log loss", *_pair(found.log_loss, ".3f")),
        (auc, *_pair(found.auc, ".3f")),
        ("accuracy", *_pair(found.accuracy)),
        (f"precision of the flags{whose}", *_pair(Figure(reach.precision, reach.targets / reach.rows))),
        (f"recall of the flags{whose}", *_pair(Figure(reach.recall, reach.flagged / reach.rows))),
        (f"calibration error{whose}", *_pair(found.calibration_error)),
    ]
    return TextTable("Overall", rows)


def by_class(found: Evaluation) -> TextTable:
    many = len(found.classes) > MOST_CLASSES
    shown = sorted(found.classes, key=lambda one: -one.rows)[:MOST_CLASSES] if many else found.classes
    rows = [
        (
            text_words(str(one.label)),
            f"{one.rows:,.0f}",
            _shown(one.auc, ".3f"),
            *_pair(one.precision),
            *_pair(one.recall),
        )
        for one in shown
    ]
    title = "By predicted class" + f" (the {MOST_CLASSES} commonest of {len(found.classes):,})" * many
    return TextTable(title, [("class", found.unit, "AUC", "precision", "guessing", "recall", "guessing"), *rows])


def by_decile(found: Evaluation) -> TextTable:
    rows = [
        (str(i), f"{d.rate:.1%}", f"{d.predicted:.1%}", _shown(d.lift, ".2f"), _shown(d.reached), f"{i / 10:.0%}")
        for i, d in enumerate(found.deciles, 1)
    ]
    title = f"Lift by decile for {class_words(found.target, found.positive)} (guessing: 1)"
    return TextTable(title, [("decile", "rate", "predicted", "lift", "reached", "guessing"), *rows])


def by_band(found: Evaluation) -> TextTable:
    rows = [
        (f"{band.low:.0%} to {band.high:.0%}", f"{band.rows:,.0f}", f"{band.predicted:.1%}", f"{band.rate:.1%}")
        for band in found.calibration
    ]
    rate = found.reach.targets / found.reach.rows
    title = f"Calibration for {class_words(found.target, found.positive)} (all rows: {rate:.1%})"
    return TextTable(title, [("probability", found.unit, "predicted", "rate"), *rows])


def confusion(found: Evaluation) -> TextTable:
    names = [text_words(str(one.label)) for one in found.classes]

    def cell(true: int, named: int) -> str:
        return f"{found.confusion[true][named]:,.0f} ({found.guessing_confusion[true][named]:,.0f})"

    if len(names) <= MOST_IN_MATRIX:
        rows = [(name, *(cell(true, named) for named in range(len(names)))) for true, name in enumerate(names)]
        return TextTable("Confusion matrix (guessing in brackets)", [("true \\ predicted", *names), *rows])
    mistakes = np.array(found.confusion) * (1 - np.eye(len(names)))
    worst = [divmod(int(at), len(names)) for at in np.argsort(-mistakes, axis=None, kind="stable")[:MOST_MISTAKES]]
    rows = [(names[true], names[named], cell(true, named)) for true, named in worst if mistakes[true, named]]
    return TextTable("Commonest confusions (guessing in brackets)", [("true", "predicted", found.unit), *rows])


def _pair(figure: Figure, form: str = ".1%") -> tuple[str, str]:
    return _shown(figure.model, form), _shown(figure.guessing, form)


def _shown(value: float | None, form: str = ".1%") -> str:
    return "-" if value is None else format(value, form)
