"""A few judged rows, with their reasons."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from pilzwald.arrays import Array
from pilzwald.data.table import Table
from pilzwald.data.values import read_ordered
from pilzwald.insight.explain import explain_table
from pilzwald.insight.scored import Scored, class_words
from pilzwald.insight.words import text_words
from pilzwald.model.forest import Forest, label_text
from pilzwald.scoring.flags import leads
from pilzwald.scoring.scorer import Scorer

REASONS = 3


def example_rows(scorer: Scorer, scored: Scored, target: int, keep: Sequence[str]) -> list[dict[str, Any]]:
    """The highest, a middling and the lowest score, both among the rows of the class and among the others."""
    forest, order = scored.forest, np.argsort(-leads(scored.points, target), kind="stable")
    sides = order[scored.labels[order] == target], order[scored.labels[order] != target]
    rows = list(dict.fromkeys(int(side[at]) for side in sides if len(side) for at in (0, len(side) // 2, -1)))
    numbers = scored.rows[rows]
    kept = [scored.table.column(name).values.take(numbers).to_pylist() for name in keep]
    explained = explain_table(scorer, _picked(forest, scored.table, numbers), REASONS, ()).to_pylist()
    examples = []
    for place, (row, why) in enumerate(zip(rows, explained, strict=True)):
        reasons = [(why[f"reason_{i}_score"], why[f"reason_{i}"]) for i in range(1, REASONS + 1)]
        about = forest.classes[forest.cutoff.target] if forest.cutoff and why["flagged"] else why["prediction"]
        examples.append(
            {
                "name": ", ".join(str(values[place]) for values in kept) or f"Row {numbers[place] + 1:,}",
                "chance": float(scored.probabilities[row, target]),
                "sought": class_words(forest.target, forest.classes[target]),
                "label": text_words(label_text(forest.classes[scored.labels[row]])),
                "explained": text_words(label_text(about)),
                "reasons": [(score, words) for score, words in reasons if words],
            }
        )
    return examples


def _picked(forest: Forest, table: Table, numbers: Array) -> Table:
    """Just these rows. Numbers and dates are read first, since 03/04/2026 needs its column to show which it is."""
    used = (forest.features[number] for number in forest.used_features)
    kinds = {table.position(feature.name): feature.kind for feature in used}

    def fetch(position: int, start: int, stop: int) -> pa.Array:
        column, kind = table.column(table.names[position]), kinds[position]
        if kind.categorical:
            return column.values.take(numbers[start:stop])
        values = pa.array(read_ordered(column, kind)[numbers[start:stop]], from_pandas=True)
        return values.cast(pa.int64()).cast(pa.timestamp("s")) if kind.temporal else values

    return replace(table, n_rows=len(numbers), fetch=fetch, first_row=0)
