"""Rows with their points, labels and weights: what a model is judged on, and a cut-off chosen from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.labels import NO_LABEL, read_labels, read_weights, renumber
from pilzwald.data.table import Column, Table
from pilzwald.errors import PilzwaldError, closest
from pilzwald.insight.ranking import Ranking, rank
from pilzwald.insight.words import text_words
from pilzwald.model.forest import Forest, label_text
from pilzwald.model.schema import Label
from pilzwald.scoring.flags import leads
from pilzwald.scoring.scorer import probabilities


@dataclass(frozen=True)
class Scored:
    forest: Forest
    table: Table
    rows: Array  # [row] its number in the table
    points: Array  # [score, row]
    labels: Array  # [row] a class number, or NO_LABEL
    weights: Array  # [row] above 0

    @cached_property
    def probabilities(self) -> Array:
        """[row, class]"""
        return probabilities(self.points * self.forest.scale)

    def labelled(self) -> "Scored":
        return self.only(self.labels != NO_LABEL)

    def only(self, chosen: Array) -> "Scored":
        if chosen.all():
            return self
        rows, labels, weights = self.rows[chosen], self.labels[chosen], self.weights[chosen]
        return replace(self, rows=rows, points=self.points[:, chosen], labels=labels, weights=weights)

    def ranking(self, target: int) -> Ranking:
        """In the order in which a cut-off for this class flags them."""
        chances = self.probabilities[:, target]
        return rank(leads(self.points, target), self.labels == target, chances, self.weights)


def scored_rows(forest: Forest, table: Table, points: Array, target: Column | None, weight: Column | None) -> Scored:
    """Without the rows of weight 0."""
    if not table.n_rows:
        raise PilzwaldError(f"There are no rows in {table.origin}.")
    weights = np.ones(table.n_rows) if weight is None else read_weights(weight)
    labels = np.full(table.n_rows, NO_LABEL, np.int16)
    if target is not None:
        own, own_classes = read_labels(target)
        known = (own != NO_LABEL) & (weights > 0)
        labels[known] = renumber(own[known], own_classes, list(forest.classes))
    return Scored(forest, table, np.arange(table.n_rows), points, labels, weights).only(weights > 0)


def class_sought(forest: Forest, positive: Label | None) -> int | None:
    """The class that is named, else that of the cut-off, else the second of two."""
    if positive is None:
        return forest.cutoff.target if forest.cutoff else 1 if len(forest.classes) == 2 else None
    texts = [label_text(label) for label in forest.classes]
    if positive in forest.classes:
        return forest.classes.index(positive)
    if label_text(positive) in texts:
        return texts.index(label_text(positive))
    alike = [number for number, text in enumerate(texts) if text.casefold() == label_text(positive).casefold()]
    if len(alike) == 1:
        return alike[0]
    raise PilzwaldError(f'The model has no class "{positive}". {closest(label_text(positive), texts)}')


def class_words(target: str, label: Label) -> str:
    return f"{text_words(target)} = {text_words(label_text(label))}"
