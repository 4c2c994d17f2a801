"""From grown trees to the finished model, with all that its summary tells."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.leaks import Alone
from pilzwald.data.training_set import TrainingSet
from pilzwald.explain.summary import bounds_words, leak_share_words, trend_words
from pilzwald.learners.fitted import Fitted
from pilzwald.model.forest import Backtest, Forest, Holdout, Summary
from pilzwald.model.terms import Bins, Node, Statistics, TableTerm, Term
from pilzwald.objectives import LogLoss, Objective
from pilzwald.training.findings import find
from pilzwald.training.losses import suggested_loss
from pilzwald.training.positive import positive_class
from pilzwald.training.task import TargetSummary, Task, warn


class Goal(NamedTuple):
    """While terms grow, the positive one of two classes is the second. That is undone in the finished model."""

    objective: Objective
    final: Objective
    targets: TargetSummary  # In the order of `objective`.

    @classmethod
    def of(cls, targets: TargetSummary, task: Task) -> "Goal":
        if targets.loss:
            return cls(targets.loss, targets.loss, targets)
        positive = positive_class(targets.classes, targets.weights or targets.rows, task.positive, task.settings)
        final = LogLoss(tuple(targets.classes), positive)
        if positive == 0 and len(targets.classes) == 2:
            return cls(LogLoss(final.classes[::-1], 1), final, targets.swapped())
        return cls(final, final, targets)

    @property
    def is_swapped(self) -> bool:
        return self.objective != self.final

    def labels(self, numbers: Array) -> Array:
        """From those of the sorted classes."""
        return 1 - numbers if self.is_swapped else numbers

    def without_shared(self, data: TrainingSet) -> "Goal":
        totals = () if data.weights is None else tuple(np.bincount(data.labels, data.weights).tolist())
        return self._replace(
            targets=self.targets._replace(rows=tuple(np.bincount(data.labels).tolist()), weights=totals)
        )


def finished(
    task: Task,
    goal: Goal,
    data: TrainingSet,
    fitted: Fitted,
    holdout: Holdout,
    backtest: Backtest | None,
    passes: int,
    alone: dict[str, Alone],
) -> Forest:
    """`data` are typical training rows."""
    targets = goal.targets.swapped() if goal.is_swapped else goal.targets
    left_out = {name: task.left_out[name] for name in task.columns if name in task.left_out}
    rows, weights, mean, suggested = targets.rows, targets.weights, None, None
    if data.values is not None:
        rows, weights, mean = (sum(rows),), (sum(weights),) * bool(weights), targets.mean
        is_chosen = task.settings.loss or goal.final.name() != "squared"
        suggested = None if is_chosen else suggested_loss(data.values)
    summary = Summary(
        rows,
        targets.without_label,
        targets.without_weight,
        left_out,
        fitted.quality,
        class_weights=weights,
        passes=passes,
        holdout=holdout,
        backtest=backtest,
        cap=fitted.cap,
        mean=mean,
        suggested_loss=suggested,
    )
    forest = Forest(
        task.target,
        goal.final,
        task.columns,
        data.features,
        *fitted[:3],
        task.settings.recorded(),
        histograms=fitted.histograms,
        origin=task.origin,
    )
    leaks, contradicted = find(forest, data, alone)
    for name, share in leaks.items():
        remedy = f'Pass drop="{name}" if it is not known in advance.'
        warn(f'Likely leak: "{name}" {leak_share_words(forest, share)}. {remedy}')
    for name, direction in contradicted.items():
        trend = f'{trend_words(forest, direction)} as "{name}" rises'
        warn(f"Against the data: {trend}, but monotone allows only the opposite. Check its sign.")
    if words := bounds_words(forest):
        warn(f"Capped {words}.")
    leaks = {name: leaks[name] for name in task.columns if name in leaks}
    return _in_table_order(forest).described_by(replace(summary, leaks=leaks, contradicted=contradicted))


def _in_table_order(forest: Forest) -> Forest:
    """With the features numbered, and the axes of each node ordered, as the table has its columns."""
    places = {name: place for place, name in enumerate(forest.columns)}
    features = tuple(sorted(forest.features, key=lambda feature: places[feature.name]))
    numbers = {feature.name: number for number, feature in enumerate(features)}
    moved = {bins: bins._replace(feature=numbers[forest.features[bins.feature].name]) for bins in forest.all_bins}

    def ordered(axes: tuple[Bins, ...]) -> tuple[tuple[Bins, ...], Array]:
        """Also the earlier number of each cell."""
        order, shape = sorted(range(len(axes)), key=lambda axis: moved[axes[axis]].feature), [own.size for own in axes]
        return tuple(moved[axes[axis]] for axis in order), np.arange(math.prod(shape)).reshape(shape).transpose(
            order
        ).ravel()

    def in_order(term: Term) -> Term:
        if isinstance(term, TableTerm):
            bins, cells = ordered(term.bins)
            statistics = Statistics(term.statistics.weights[cells], term.statistics.sums[cells])
            return TableTerm(term.output, bins, term.points[cells], statistics, term.has_residual)
        pairs = zip(term.nodes, map(ordered, term.combinations), strict=True)
        return term._replace(
            nodes=tuple(Node(bins, node.branch_of_cell[cells], *node[2:]) for node, (bins, cells) in pairs)
        )

    return replace(forest, features=features, terms=tuple(map(in_order, forest.terms)))
