"""Finding the number of trees, by rows that they do not learn from and by their size."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.training_set import TrainingSet
from pilzwald.learners.boosting.categories import MANY_CODES
from pilzwald.learners.boosting.finder import Partition
from pilzwald.learners.boosting.plan import Plan
from pilzwald.learners.fitted import measured
from pilzwald.model.features import Feature
from pilzwald.objectives.base import Scores
from pilzwald.objectives.metrics import Quality

MOST_TREES = 5000
TREES_WITHOUT_HOLDOUT = 20  # For a table so small that no row can be held back.
TINY_ROWS, TINY_TREES = 300, 8  # So few rows may by chance speak against any tree at all, so they get these.


class EarlyStopping:
    """Follows the loss of the held-back rows, under the `scores` of their folds. Trees are counted for one output."""

    def __init__(
        self, data: TrainingSet, folds: list[Array], scores: list[Scores], plan: Plan, exact: int | None, trees: int
    ) -> None:
        self._folds, self._scores, self._min_gain = [np.flatnonzero(held) for held in folds], scores, plan.min_gain
        self._half_patience = 4 * math.ceil(plan.patience / plan.step_rule.learning_rate)  # Whole rounds.
        held = np.concatenate([np.empty(0, np.intp), *self._folds])
        self._held = replace(data, codes=data.codes[:0]).take(held)
        self._shares = self._held.row_weights / self._held.row_weights.sum()
        self.exact = exact or (None if len(held) else TREES_WITHOUT_HOLDOUT)
        self._fewest = TINY_TREES if data.n_rows < TINY_ROWS else 0
        self.trees = self.best_trees = trees
        self._since = 0
        self.stalled = False  # True for one round, shortly before giving up.
        self._best_state, self._best_loss = self._look()
        self._first_loss = self._best_loss

    @property
    def improving(self) -> bool:
        """Whether more trees might still lower the loss."""
        return not self.exact and self.trees < self.best_trees + self._patience

    @property
    def trees_left(self) -> int:
        return max(0, (self.exact or min(MOST_TREES, self.best_trees + self._patience)) - self.trees)

    @property
    def loss_left(self) -> float:
        """As a share of the loss with which these rows were first seen."""
        return self._best_loss / self._first_loss if self._first_loss else 1.0

    @property
    def _patience(self) -> int:
        """A multiple of every round's length."""
        return 2 * self._half_patience + self.best_trees // 32 * 4

    def watch(self, new_trees: int) -> None:
        """Call this after each round."""
        self.trees += new_trees
        (state, loss), usual = self._look(), self._held.objective.usual_loss
        # A share of the first loss joins the minimum gain, or a model that is all but perfect would grow for ever.
        min_gain = self._min_gain * min(loss, usual) + 2e-6 * min(self._first_loss, usual)
        self._since += new_trees
        if loss + min_gain * self._since < self._best_loss or self.trees <= self._fewest:
            self._since, self._best_loss = 0, loss
        if self.exact or not self._since:
            self.best_trees, self._best_state = self.trees, state
        self.stalled = self._since == self._half_patience

    def quality(self, training: TrainingSet) -> Quality | None:
        return measured([self._scores[0].scores(self._best_state)], [self._held] if self._folds else [], training)

    def _look(self) -> tuple[Array, float]:
        parts = [own.state.take(held, axis=1) for own, held in zip(self._scores, self._folds, strict=False)]
        state = np.concatenate(parts or [self._scores[0].state[:, :0]], axis=1)
        return state, float((self._scores[0].losses(state, self._held) * self._shares).sum())


class SizeMeter:
    """An estimate of the bytes of SQL that some tables take, a little on the high side.

    Long lists of categories are not counted. Fewer trees could not make up for them, and how the names are spelt
    must not decide how much is learnt.
    """

    def __init__(self, features: Sequence[Feature]) -> None:
        self.bytes = 0
        self._features = features
        self._read: set[int] = set()

    def add(self, partitions: Sequence[Partition]) -> None:
        for partition in partitions:
            self._add(partition.axes.tolist())

    def _add(self, axes: list[list[int]]) -> None:
        self.bytes += 3 * math.prod(size for _, size, _, _ in axes)
        for number, size, _, _ in axes:
            feature = self._features[number]
            names = feature.categories if feature.n_codes <= MANY_CODES else ()
            self.bytes += 24 * (size - 1) + min(len(feature.categories), 1000) // 2
            if number not in self._read:
                self._read.add(number)
                self.bytes += 100 + 16 * len(names)
