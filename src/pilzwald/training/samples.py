"""The sample that stands in for a large table, and how it is drawn anew."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.encoding import Encoder, count_codes
from pilzwald.data.features import CONSTANT, EMPTY, release_arrow
from pilzwald.data.training_set import TrainingSet, Whole
from pilzwald.errors import PilzwaldError
from pilzwald.growing.outcome import Counted, Grown
from pilzwald.holdout.folds import held_share
from pilzwald.holdout.rows import ALONE, MIX, Grouping, Rows
from pilzwald.holdout.structure import Structure, with_entities
from pilzwald.model.forest import Forest, Summary
from pilzwald.model.schema import FIRST_CATEGORY, MISSING, OTHER, Feature
from pilzwald.model.tree import Tree
from pilzwald.sql.passes import Appeal
from pilzwald.threads import Threads
from pilzwald.training.budget import SAMPLE_SHARE, Budget
from pilzwald.training.counting import count_rows
from pilzwald.training.in_memory import encoded
from pilzwald.training.passes import WHOLE, Drawn, Passes, fair_share
from pilzwald.training.task import Census, Task, Usable

TOO_ALIKE = "the same value in nearly every row"
FIRST_ROWS = 1_000_000  # Enough to place cuts and start the trees.
RARE_SHARE = 0.8  # A class is rare if a balanced sample of this share of the full size would take it whole.
ROWS_A_CLASS = 200  # The least that a sample must have room for.


class Sampler:
    """Holds one sample at a time, as `data`. Its `held` rows judge the trees, and the same rows do in every sample."""

    task: Task
    features: tuple[Feature, ...]

    def __init__(self, passes: Passes, census: Census, budget: Budget) -> None:
        self.passes, self.census, self._budget = passes, census, budget
        self.masses, self.size = np.array(census.weights or census.rows, float), budget.sample_rows
        self._grouping: Grouping | None = None
        self._held_below = np.empty(0)

    @classmethod
    def start(cls, passes: Passes, census: Census, task: Task) -> tuple["Sampler", Structure]:
        """With the first sample, which shows the features, and what the rows are."""
        _check_room(task, census)
        profiles, n_rows = passes.profile(), sum(census.rows)
        idle = {name: own for name in task.names if not (own := profiles[name]).varies and own.filled in (0, n_rows)}
        task = task.without({name: CONSTANT if own.filled else EMPTY for name, own in idle.items()})
        self = cls(passes, census, task.budget(len(census.classes)))

        rates = self.balanced(min(self.size, FIRST_ROWS))
        drawn = passes.draw("drawing a balanced sample", [*task.names, *task.unused], rates, self.size)
        task = task.without_unreadable(drawn.table, passes.fields, passes.rows.dialect)
        data, task = encoded(drawn.table, Usable(drawn.rows, drawn.labels, drawn.weights, census), task)
        rare = {name for name, reason in task.left_out.items() if reason in (CONSTANT, EMPTY)} - idle.keys()
        data = replace(data, whole=Whole(self.masses, n_rows))
        found, self.task = task.without(dict.fromkeys(rare, TOO_ALIKE)).structure(Rows(data, drawn.table, drawn.rows))
        data, self._grouping = found.rows.data, found.grouping
        self.features = tuple(
            _with_all_rows(
                feature, codes, drawn.chances, n_rows, profiles[feature.name].filled - _gap_words(drawn, feature, codes)
            )
            for feature, codes in zip(data.features, data.codes, strict=True)
        )
        share = 0 if task.validation else held_share(data)
        if found.keys is None:
            self._held_below = _held_lots(drawn, len(self.masses), share)
        else:
            lots = np.unique(self._lots(drawn, found.keys))
            self._held_below = np.full(len(self.masses), lots[max(1, int(len(lots) * share))] if share else 0)
        self._keep(drawn, data.codes)
        return self, found

    @property
    def folds(self) -> list[Array]:
        return [self.held] if self.held.any() else []

    def balanced(self, size: float) -> Array:
        """Each class's rate, for equally many rows of each. A rare class keeps them all, even beyond `size`."""
        rows = np.array(self.census.rows)
        share = fair_share(rows, size)
        return np.where(rows <= max(share, fair_share(rows, RARE_SHARE * self.size)), WHOLE, share / self.masses)

    def redraw(self, what: str, rates: Array, appeal: Appeal | None) -> None:
        del self.data, self.held, self.chances  # Two samples would not fit.
        names = [*(feature.name for feature in self.features), *(self._grouping.columns if self._grouping else ())]
        drawn = self.passes.draw(what, names, rates, self.size, appeal)
        codes = np.empty((len(self.features), len(drawn.rows)), np.uint16)

        def encode(place: int) -> None:
            feature, own = self.features[place], np.empty(drawn.table.n_rows, np.uint16)
            Encoder(feature).encode(drawn.table.column(feature.name), own)
            own.take(drawn.rows, out=codes[place], mode="clip")
            release_arrow(drawn.table)

        with self._budget.threads(self.task.settings.n_jobs, drawn.table.n_rows) as threads:
            threads.map(encode, range(len(codes)))
        self._keep(drawn, codes)

    def forest(self, grown: Grown) -> Forest:
        """Just what the SQL needs of a model."""
        classes, summary = tuple(range(len(self.masses))), Summary((), 0, 0, {}, None)
        return Forest("", classes, (), self.features, grown.trees, grown.intercepts, grown.scale, {}, summary)

    def count(self, grown: Grown, trees: Sequence[Tree], threads: Threads) -> list[Counted]:
        return count_rows(self.passes, self.forest(grown), trees, threads)

    def typical_codes(self) -> Array:
        """Rows as a plain sample of the table would hold them."""
        reach = np.cumsum(1 / self.chances, dtype=float)
        rows = reach.searchsorted(np.linspace(0, reach[-1], 10_000, endpoint=False))
        codes = self.data.codes.take(rows, axis=1)
        for feature, own in zip(self.features, codes, strict=True):
            if feature.kind.categorical:  # As in `_with_all_rows`.
                own[(np.array(feature.counts)[own] == 1) & (own != MISSING) & (self.chances[rows] < 0.5)] = OTHER
        return codes

    def _keep(self, drawn: Drawn, codes: Array) -> None:
        self.data = TrainingSet(
            self.features,
            codes,
            drawn.labels,
            drawn.weights,
            len(self.masses),
            whole=Whole(self.masses, sum(self.census.rows)),
        )
        rows, lots = Rows(self.data, drawn.table, drawn.rows), drawn.lots
        if self._grouping:
            keys = self._grouping.keys(rows)
            self.data, lots = with_entities(rows, keys).data, self._lots(drawn, keys)
        self.held, self.chances = lots < self._held_below[drawn.labels], drawn.chances

    def _lots(self, drawn: Drawn, keys: Array) -> Array:
        """Alike for the rows of one key."""
        mixed = (keys + np.uint64(self.task.settings.random_state)) * MIX
        mixed = (mixed ^ (mixed >> np.uint64(32))) * MIX
        return np.where(keys == ALONE, drawn.lots, (mixed >> np.uint64(40)) / 2**24)


def _check_room(task: Task, census: Census) -> None:
    budget, n_rows = task.budget(len(census.classes)), sum(census.rows)
    least = min(n_rows, ROWS_A_CLASS * len(census.classes) / SAMPLE_SHARE)
    if budget.rows < least:
        raise PilzwaldError(
            f"{len(census.classes):,} classes and {len(task.names):,} columns need at least "
            f"{math.ceil(least * budget.row_bytes / 1e6):,}MB, and memory is {budget.memory // 10**6:,}MB. Raise it."
        )


def _held_lots(drawn: Drawn, n_classes: int, share: float) -> Array:
    """For each class, the lot below which lies this share of its rows. Chance would give a rare one too many or few."""
    lots = (np.sort(drawn.lots[drawn.labels == label]) for label in range(n_classes))
    return np.array([own[int(len(own) * share + 0.3)] if share and len(own) > 1 else 0 for own in lots])


def _gap_words(drawn: Drawn, feature: Feature, codes: Array) -> int:
    """About how many rows hold a word for a missing value, which the engine counts as filled."""
    filled = drawn.table.column(feature.name).values.is_valid().to_numpy(zero_copy_only=False)[drawn.rows]
    return int((1 / drawn.chances)[filled & (codes == MISSING)].sum())


def _with_all_rows(feature: Feature, codes: Array, chances: Array, n_rows: int, filled: int) -> Feature:
    """Counts for the whole table, as the sample suggests them. The number of missing values is exact."""
    counts = np.bincount(codes, 1 / chances, feature.n_codes).astype(float)
    counts[MISSING] = 0
    counts *= filled / max(1, counts.sum())
    if feature.kind.categorical:
        # A category that the sample holds once stands for those that it does not hold at all.
        lonely = np.flatnonzero(count_codes(codes, feature.n_codes)[FIRST_CATEGORY:] == 1) + FIRST_CATEGORY
        counts[OTHER] += (counts[lonely] - 1).clip(0).sum()
        counts[lonely] = 1
        counts[counts.argmax()] += filled - counts.sum()
    whole = np.diff(np.rint(counts.cumsum()), prepend=0).astype(int)
    whole[MISSING] = n_rows - whole.sum()
    return replace(feature, counts=tuple(whole.tolist()))
