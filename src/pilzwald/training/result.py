"""From grown trees to the finished model, with all that its summary tells."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pilzwald.data.leaks import strong_columns
from pilzwald.data.training_set import TrainingSet
from pilzwald.growing.outcome import Grown
from pilzwald.holdout.rows import Grouping
from pilzwald.model.forest import Backtest, Forest, Holdout, Summary
from pilzwald.model.schema import Feature
from pilzwald.model.tree import Node, Tree
from pilzwald.training.findings import find
from pilzwald.training.positive import positive_class
from pilzwald.training.task import Census, Task, warn


class Classes(NamedTuple):
    census: Census  # In the order of training, in which the positive one of two classes is the second.
    positive: int | None  # Among the sorted classes.

    @classmethod
    def of(cls, census: Census, task: Task) -> "Classes":
        positive = positive_class(census.classes, census.weights or census.rows, task.positive, task.settings)
        return cls(census.swapped() if positive == 0 and len(census.classes) == 2 else census, positive)

    @property
    def are_swapped(self) -> bool:
        return self.positive == 0 and len(self.census.classes) == 2


def holdout_of(grouping: Grouping | None, n_folds: int, shared_rows: int = 0) -> Holdout:
    return Holdout(n_folds, *(grouping[:2] if grouping else ("", "")), shared_rows)


def finished(
    task: Task,
    classes: Classes,
    features: tuple[Feature, ...],
    data: TrainingSet,
    grown: Grown,
    holdout: Holdout,
    backtest: Backtest | None,
    passes: int = 0,
) -> Forest:
    """`data` are the training rows, or a sample of them."""
    census = classes.census.swapped() if classes.are_swapped else classes.census
    left_out = {name: task.left_out[name] for name in task.columns if name in task.left_out}
    summary = Summary(
        census.rows,
        census.without_label,
        census.without_weight,
        left_out,
        grown.quality,
        class_weights=census.weights,
        passes=passes,
        holdout=holdout,
        backtest=backtest,
        cap=grown.cap,
    )
    forest = Forest(
        target=task.target,
        classes=tuple(census.classes),
        columns=task.columns,
        features=features,
        trees=tuple(tree._replace(target=0) for tree in grown.trees) if classes.are_swapped else grown.trees,
        intercepts=grown.intercepts,
        scale=grown.scale,
        settings=task.settings.recorded(),
        summary=summary,
        spreads=grown.spreads,
        positive=classes.positive,
    )
    leaks, contradicted = find(forest, data, strong_columns(data))
    for name, share in leaks.items():
        remedy = f'Pass drop="{name}" if it is not known in advance.'
        warn(f'Likely leak: "{name}" alone gives {share:.0%} of the labels. {remedy}')
    for name, direction in contradicted.items():
        trend = f'"{classes.census.classes[1]}" gets {"more" if direction > 0 else "less"} likely as "{name}" rises'
        warn(f"Against the data: {trend}, but monotone allows only the opposite. Check its sign.")
    leaks = {name: leaks[name] for name in task.columns if name in leaks}
    return _in_table_order(forest).described_by(replace(summary, leaks=leaks, contradicted=contradicted))


def _in_table_order(forest: Forest) -> Forest:
    """With the features numbered, and the axes of each node ordered, as the table has its columns."""
    places = {name: place for place, name in enumerate(forest.columns)}
    features = tuple(sorted(forest.features, key=lambda feature: places[feature.name]))
    numbers = {feature.name: number for number, feature in enumerate(features)}
    moved = {bins: bins._replace(feature=numbers[forest.features[bins.feature].name]) for bins in forest.all_bins}

    def in_order(tree: Tree) -> Tree:
        nodes, table = [], tree.table
        for node in tree.nodes:
            axes = sorted(range(len(node.bins)), key=lambda axis: moved[node.bins[axis]].feature)
            cells = np.arange(len(node.branch_of_cell)).reshape(node.shape).transpose(axes).ravel()
            bins = tuple(moved[node.bins[axis]] for axis in axes)
            nodes.append(Node(bins, node.branch_of_cell[cells], node.children, node.branch_names))
            table = table if table is None else table.take(cells, axis=1)
        return Tree(tree.target, tuple(nodes), tree.points, tree.t, tree.u, table)

    trees = map(in_order, forest.trees)
    return replace(forest, features=features, trees=tuple(trees))
