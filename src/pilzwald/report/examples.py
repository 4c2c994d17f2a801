"""A few evaluated rows, with their reasons."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pilzwald.evaluation.keys import OTHER, OWN
from pilzwald.evaluation.totals import Totals
from pilzwald.execution.aggregate import ScoredRows
from pilzwald.explain.explainer import Explainer, explained_classes
from pilzwald.explain.words import class_words, text_words
from pilzwald.scoring.scorer import Scorer

REASONS = 3


def example_rows(
    scorer: Scorer, scored: ScoredRows, totals: Totals, target: int, keep: Sequence[str]
) -> list[dict[str, Any]]:
    forest, found = scored.forest, scored.examples(target, list(dict.fromkeys(_wanted(totals, target))), keep)
    if not found:  # The rows have changed since they were evaluated.
        return []
    codes = np.column_stack([example.codes for example in found])
    points = scorer.points(codes)
    probabilities, about = (
        forest.classifier.probabilities(points * forest.scale)[:, target],
        explained_classes(forest, points),
    )
    why = [column.to_pylist() for column in Explainer(forest, REASONS).columns(codes, points)[: 2 * REASONS]]
    return [
        {
            "name": ", ".join(map(str, kept)) or ("A row" if number is None else f"Row {number + 1:,}"),
            "probability": float(probabilities[row]),
            "sought": class_words(forest.target, forest.classes[target]),
            "label": text_words(str(forest.classes[label])),
            "explained": text_words(str(forest.classes[about[row]])),
            "reasons": [
                (score[row], words[row]) for words, score in zip(why[::2], why[1::2], strict=True) if words[row]
            ],
        }
        for row, (kept, number, label, _) in enumerate(found)
    ]


def _wanted(totals: Totals, target: int) -> Iterator[tuple[bool, int]]:
    """The highest, a middling and the lowest margin, both among the rows of the class and among the others."""
    for side in (OWN, OTHER):
        own = totals.sums[target].by_margin.only(side)
        if len(own.keys):
            for place in (-1, own.rows.cumsum().searchsorted(own.rows.sum() / 2), 0):
                yield side == OWN, int(own.keys[place])
