"""Where a learner gets its rows: all at once, or from an engine, one sample at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.training_set import TrainingSet
from pilzwald.learners.fitted import Fitted
from pilzwald.model.terms import Statistics, Term, Tree
from pilzwald.scoring.adding import LeafCounter
from pilzwald.settings import Settings
from pilzwald.threads import Threads, spans


class Job(NamedTuple):
    settings: Settings
    threads: Threads
    progress: Callable[[int], None]  # Called with the trees grown so far.


class Counted(NamedTuple):
    """One term's leaves, over all rows."""

    statistics: Statistics
    gradients: Array  # Their sums, under the model that was given.


@dataclass
class Supply:
    """`folds` marks the rows of `data` that are held back in turn, unless there are `validation` rows."""

    data: TrainingSet
    folds: list[Array]
    validation: TrainingSet | None = None

    def validate_on(self, rows: TrainingSet) -> None:
        self.folds, self.validation = [], rows

    def typical_rows(self) -> TrainingSet:
        """Few enough to keep, and spread as the table's rows are."""
        return self.data.take(slice(None, None, -(-self.data.n_rows // 50_000)))

    def statistics(self, terms: Sequence[Term], threads: Threads) -> list[Statistics]:
        """Of all rows."""
        return leaf_statistics(terms, self.data, self.data.row_weights)

    def averages(self, model: Fitted) -> tuple[float, float]:
        """Of all rows' numeric targets, and of what the model expects for them."""
        data, sums = self.data, np.zeros(2)
        for start, stop in spans(data.n_rows, 2**18):
            part = data.take(slice(start, stop))
            both = np.vstack([data.objective.targets(part), data.objective.expected(model.scores(part.codes))])
            sums += (both * part.row_weights).sum(axis=1)
        return tuple((sums / data.row_weights.sum()).tolist())


class Samples(Supply, ABC):
    """`data` is a sample, whose weights undo the `probabilities` of its draw. Each holds back the same rows."""

    probabilities: Array

    @property
    @abstractmethod
    def n_passes(self) -> int:
        """Over the whole table, so far."""

    def statistics(self, terms: Sequence[Term], threads: Threads) -> list[Statistics]:
        return [own.statistics for own in self.count(terms, threads)] if terms else []

    @abstractmethod
    def count(self, terms: Sequence[Term], threads: Threads, model: Fitted | None = None) -> list[Counted]: ...

    @abstractmethod
    def redraw_balanced(self, size: int) -> None: ...

    @abstractmethod
    def redraw_by_gradients(self, model: Fitted) -> None: ...

    @abstractmethod
    def redraw_for_branches(self, trees: Sequence[Tree], n_open: Sequence[int]) -> None:
        """The last so many spores of each tree are branches that wait for rows."""


def leaf_statistics(terms: Sequence[Term], rows: TrainingSet, weights: Array) -> list[Statistics]:
    counter, sums = LeafCounter(terms, range(len(rows.features))), []
    for start, stop in spans(rows.n_rows, max(4096, 2**20 // rows.n_classes)) or [(0, 0)]:
        part = rows.take(slice(start, stop))
        sums.append(counter.sums(part.codes, weights[start:stop], [rows.objective.targets(part)]))
    return [Statistics(*own) for own in counter.by_term(sum(sums[1:], sums[0]))]
