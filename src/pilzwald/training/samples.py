"""The sample that stands in for a large table, and how it is drawn anew."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.encoding import Encoder, count_codes
from pilzwald.data.features import CONSTANT, EMPTY, release_arrow
from pilzwald.data.training_set import Population, TrainingSet
from pilzwald.errors import PilzwaldError
from pilzwald.holdout.folds import held_share
from pilzwald.holdout.rows import ALONE, MIX, Rows
from pilzwald.holdout.structure import Structure, with_entities
from pilzwald.learners.fitted import Fitted, constant_model
from pilzwald.learners.supply import Counted, Samples
from pilzwald.model.features import FIRST_CATEGORY, MISSING, OTHER, Feature
from pilzwald.model.forest import Forest
from pilzwald.model.terms import Term, Tree
from pilzwald.objectives import NumberLoss
from pilzwald.sql.training import Importance
from pilzwald.threads import Threads
from pilzwald.training.budget import SAMPLE_SHARE, Budget
from pilzwald.training.counting import averages, count_rows
from pilzwald.training.encoding import encoded
from pilzwald.training.importance import branch_rates, gradient_density
from pilzwald.training.passes import WHOLE, Drawn, Passes, fair_share
from pilzwald.training.result import Goal
from pilzwald.training.task import TargetSummary, Task, Usable

TOO_ALIKE = "the same value in nearly every row"
FIRST_ROWS = 1_000_000  # Enough to place cuts and start the trees.
RARE_SHARE = 0.8  # A class is rare if a balanced sample of this share of the full size would take it whole.
FEW_ROWS = 100  # These come along in any case, as the open branches may have no row at all.
ROWS_A_CLASS = 200  # The least that a sample must have room for.


def first_sample(passes: Passes, goal: Goal, task: Task) -> tuple[Structure, Task, "Sampler"]:
    """It shows the features, and what the rows are."""
    targets, n_rows = goal.targets, sum(goal.targets.rows)
    passes.rows = replace(passes.rows, classes=passes.rows.classes[:: -1 if goal.is_swapped else 1])
    _check_room(task, targets)
    profiles = passes.profile()
    idle = {name: own for name in task.names if not (own := profiles[name]).varies and own.filled in (0, n_rows)}
    task = task.without({name: CONSTANT if own.filled else EMPTY for name, own in idle.items()})
    budget = task.budget(len(targets.rows))

    rates = _balanced(targets, min(budget.sample_rows, FIRST_ROWS), budget)
    drawn = passes.draw("drawing a balanced sample", [*task.names, *task.unused], rates, budget.sample_rows)
    task = task.without_unreadable(drawn.table, passes.fields, passes.rows.dialect)
    usable = Usable(drawn.rows, drawn.labels, drawn.weights, targets, drawn.values, drawn.exposures)
    data, task = encoded(drawn.table, usable, goal.objective, task)
    rare = {name for name, reason in task.left_out.items() if reason in (CONSTANT, EMPTY)} - idle.keys()
    data = replace(data, population=Population(np.array(targets.weights or targets.rows, float), n_rows))
    found, task = task.without(dict.fromkeys(rare, TOO_ALIKE)).structure(Rows(data, drawn.table, drawn.rows))
    features = tuple(
        _with_all_rows(
            own, codes, drawn.probabilities, n_rows, profiles[own.name].filled - _gap_words(drawn, own, codes)
        )
        for own, codes in zip(found.rows.data.features, found.rows.data.codes, strict=True)
    )
    return found, task, Sampler(passes, targets, task, budget, found, features, drawn)


class Sampler(Samples):
    def __init__(
        self,
        passes: Passes,
        targets: TargetSummary,
        task: Task,
        budget: Budget,
        found: Structure,
        features: tuple[Feature, ...],
        drawn: Drawn,
    ) -> None:
        self._passes, self._targets, self._settings, self._budget = passes, targets, task.settings, budget
        data, self._grouping = found.rows.data, found.grouping
        self._no_rows = replace(data, features=features, entities=None).take(slice(0))
        share = held_share(data)
        if found.keys is None:
            self._held_below = _held_draws(drawn, data.n_classes, share)
        else:
            draws = np.unique(self._draws(drawn, found.keys))
            self._held_below = np.full(data.n_classes, draws[max(1, int(len(draws) * share))] if share else 0)
        self._keep(drawn, data.codes)

    @property
    def n_passes(self) -> int:
        return self._passes.count

    def typical_rows(self) -> TrainingSet:
        reach = np.cumsum(1 / self.probabilities, dtype=float)
        rows = reach.searchsorted(np.linspace(0, reach[-1], 10_000, endpoint=False))
        typical = self.data.take(rows)
        for feature, own in zip(typical.features, typical.codes, strict=True):
            if feature.kind.categorical:  # As in `_with_all_rows`.
                own[(np.array(feature.counts)[own] == 1) & (own != MISSING) & (self.probabilities[rows] < 0.5)] = OTHER
        return replace(typical, weights=typical.row_weights * self.probabilities[rows])

    def count(self, terms: Sequence[Term], threads: Threads, model: Fitted | None = None) -> list[Counted]:
        return count_rows(self._passes, self._forest(model or constant_model(self.data)), terms, threads)

    def averages(self, model: Fitted) -> tuple[float, float]:
        assert isinstance(self.data.objective, NumberLoss)
        with Threads(self._settings.n_jobs) as threads:
            return averages(self._passes, self._forest(model), self.data.objective, threads)

    def redraw_balanced(self, size: int) -> None:
        self._redraw("drawing a balanced sample", self._rates(min(self._budget.sample_rows, size)), None)

    def redraw_by_gradients(self, model: Fitted) -> None:
        """A small balanced sample comes along, since rows that are easy now may be hard for later terms."""
        rates = self._rates(self._budget.sample_rows / 10)
        density = gradient_density(self, model, rates, self._budget.sample_rows)
        importance = self._passes.rows.gradients(self._forest(model), density)
        self._redraw(f"drawing a sample from the mistakes of {len(model.terms):,} trees", rates, importance)

    def redraw_for_branches(self, trees: Sequence[Tree], n_open: Sequence[int]) -> None:
        sums, unit = branch_rates(self.data, trees, n_open, self._budget.sample_rows)
        importance = self._passes.rows.needs(self.data.features, sums, self.data.n_classes, unit)
        self._redraw(f"drawing for {sum(n_open):,} branches", self._rates(FEW_ROWS), importance)

    def _rates(self, size: float) -> Array:
        return _balanced(self._targets, size, self._budget)

    def _forest(self, model: Fitted) -> Forest:
        """Just what the SQL needs of a model."""
        return Forest("", self.data.objective, (), self.data.features, *model[:3])

    def _redraw(self, what: str, rates: Array, importance: Importance | None) -> None:
        del self.data, self.folds, self.probabilities  # Two samples would not fit.
        features = self._no_rows.features
        names = [*(feature.name for feature in features), *(self._grouping.columns if self._grouping else ())]
        drawn = self._passes.draw(what, names, rates, self._budget.sample_rows, importance)
        codes = np.empty((len(features), len(drawn.rows)), np.uint16)

        def encode(place: int) -> None:
            own = np.empty(drawn.table.n_rows, np.uint16)
            Encoder(features[place]).encode(drawn.table.column(features[place].name), own)
            own.take(drawn.rows, out=codes[place], mode="clip")
            release_arrow(drawn.table)

        with self._budget.threads(self._settings.n_jobs, drawn.table.n_rows) as threads:
            threads.map(encode, range(len(codes)))
        self._keep(drawn, codes)

    def _keep(self, drawn: Drawn, codes: Array) -> None:
        self.data, draws = replace(self._no_rows, codes=codes, labels=drawn.labels, weights=drawn.weights), drawn.draws
        self.data = replace(self.data, values=drawn.values, exposures=drawn.exposures)
        if self._grouping:
            keys = self._grouping.keys(rows := Rows(self.data, drawn.table, drawn.rows))
            self.data, draws = with_entities(rows, keys).data, self._draws(drawn, keys)
        held = draws < self._held_below[drawn.labels]
        self.folds, self.probabilities = [held] if held.any() and not self.validation else [], drawn.probabilities

    def _draws(self, drawn: Drawn, keys: Array) -> Array:
        """Alike for the rows of one key."""
        mixed = (keys + np.uint64(self._settings.random_state)) * MIX
        mixed = (mixed ^ (mixed >> np.uint64(32))) * MIX
        return np.where(keys == ALONE, drawn.draws, (mixed >> np.uint64(40)) / 2**24)


def _balanced(targets: TargetSummary, size: float, budget: Budget) -> Array:
    """Each class's rate, for equally many rows of each. A rare class keeps them all, even beyond `size`."""
    rows, masses = np.array(targets.rows), np.array(targets.weights or targets.rows, float)
    share = fair_share(rows, size)
    return np.where(
        rows <= max(share, fair_share(rows, RARE_SHARE * budget.sample_rows)), WHOLE, share / masses.clip(1e-30)
    )


def _check_room(task: Task, targets: TargetSummary) -> None:
    budget, n_rows = task.budget(len(targets.classes)), sum(targets.rows)
    least = min(n_rows, ROWS_A_CLASS * len(targets.classes) / SAMPLE_SHARE)
    if budget.rows < least:
        raise PilzwaldError(
            f"{len(targets.classes):,} classes and {len(task.names):,} columns need at least "
            f"{math.ceil(least * budget.row_bytes / 1e6):,}MB, and memory is {budget.memory // 10**6:,}MB. Raise it."
        )


def _held_draws(drawn: Drawn, n_classes: int, share: float) -> Array:
    """For each class, the draw below which lies this share of its rows. Chance would misjudge a rare one."""
    draws = (np.sort(drawn.draws[drawn.labels == label]) for label in range(n_classes))
    return np.array([own[int(len(own) * share + 0.3)] if share and len(own) > 1 else 0 for own in draws])


def _gap_words(drawn: Drawn, feature: Feature, codes: Array) -> int:
    """About how many rows hold a word for a missing value, which the engine counts as filled."""
    filled = drawn.table.column(feature.name).values.is_valid().to_numpy(zero_copy_only=False)[drawn.rows]
    return int((1 / drawn.probabilities)[filled & (codes == MISSING)].sum())


def _with_all_rows(feature: Feature, codes: Array, probabilities: Array, n_rows: int, filled: int) -> Feature:
    """Counts for the whole table, as the sample suggests them. The number of missing values is exact."""
    counts = np.bincount(codes, 1 / probabilities, feature.n_codes).astype(float)
    counts[MISSING] = 0
    counts *= filled / max(1, counts.sum())
    if feature.kind.categorical:
        # A category that the sample holds once stands for those that it does not hold at all.
        singleton = np.flatnonzero(count_codes(codes, feature.n_codes)[FIRST_CATEGORY:] == 1) + FIRST_CATEGORY
        counts[OTHER] += (counts[singleton] - 1).clip(0).sum()
        counts[singleton] = 1
        counts[counts.argmax()] += filled - counts.sum()
    whole = np.diff(np.rint(counts.cumsum()), prepend=0).astype(int)
    whole[MISSING] = n_rows - whole.sum()
    return replace(feature, counts=tuple(whole.tolist()))
