"""A few evaluated rows, with their reasons."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pilzwald.arrays import Array
from pilzwald.evaluation.keys import OTHER, OWN
from pilzwald.evaluation.totals import Totals
from pilzwald.execution.aggregate import Example, Groups, ScoredRows
from pilzwald.explain.explainer import Explainer, explained_classes
from pilzwald.explain.words import class_words, text_words
from pilzwald.scoring.scorer import Scorer

REASONS = 3


def class_examples(
    scorer: Scorer, scored: ScoredRows, totals: Totals, target: int, keep: Sequence[str]
) -> list[dict[str, Any]]:
    """The highest, a middling and the lowest margin, both among the rows of the class and among the others."""
    forest, sides = scored.forest, {side: totals.sums[target].by_margin.only(side) for side in (OWN, OTHER)}
    wanted = [(side == OWN, key) for side, own in sides.items() for key in _spread(own.keys, own.rows)]

    def describe(points: Array, label: float) -> dict[str, Any]:
        return {
            "probability": forest.classifier.probabilities(points * forest.scale)[0, target],
            "sought": class_words(forest.target, forest.classes[target]),
            "label": text_words(str(forest.classes[int(label)])),
            "explained": text_words(str(forest.classes[explained_classes(forest, points)[0]])),
        }

    return _described(scorer, scored.examples(target, wanted, keep), describe)


def number_examples(scorer: Scorer, scored: ScoredRows, by_points: Groups, keep: Sequence[str]) -> list[dict[str, Any]]:
    """The highest, a middling and the lowest rate."""
    forest, wanted = scored.forest, [(True, key) for key in _spread(by_points.keys[0], by_points.sums[0])]

    def describe(points: Array, target: float) -> dict[str, Any]:
        return {"predicted": forest.objective.predict(points, forest.scale)[0], "actual": target}

    return _described(scorer, scored.examples(0, wanted, keep), describe)


def _spread(keys: Array, rows: Array) -> list[int]:
    places = (-1, rows.cumsum().searchsorted(rows.sum() / 2), 0) if len(keys) else ()
    return list(dict.fromkeys(int(keys[place]) for place in places))


def _described(
    scorer: Scorer, found: list[Example], describe: Callable[[Array, float], dict[str, Any]]
) -> list[dict[str, Any]]:
    """`describe` gets a row's points and its target."""
    if not found:  # The rows have changed since they were evaluated.
        return []
    codes = np.column_stack([example.codes for example in found])
    points = scorer.points(codes)
    why = [column.to_pylist() for column in Explainer(scorer.forest, REASONS).columns(codes, points)[: 2 * REASONS]]
    return [
        {
            "name": ", ".join(map(str, kept)) or ("A row" if number is None else f"Row {number + 1:,}"),
            **describe(points[:, [row]], target),
            "reasons": [
                (score[row], words[row]) for words, score in zip(why[::2], why[1::2], strict=True) if words[row]
            ],
        }
        for row, (kept, number, target, _) in enumerate(found)
    ]
