"""The boosted method: each tree is one table, grown on a sample of what the earlier ones got wrong.

First the tables are found, and their number is judged on held-back rows. Then those tables get
their points again from all rows.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.training_set import TrainingSet
from pilzwald.growing.binning import Layout
from pilzwald.growing.calibration import prior_intercepts
from pilzwald.growing.categories import entity_signs
from pilzwald.growing.ensemble import Amendment, Ensemble
from pilzwald.growing.extremes import extreme_tables
from pilzwald.growing.finding import Cutting, Finder
from pilzwald.growing.mistakes import MISTAKE
from pilzwald.growing.outcome import Counted, Grown, Progress, prior_only, spread_rows, spreads_of, whole_intercepts
from pilzwald.growing.plan import make_plan
from pilzwald.growing.stopping import MOST_TREES, Judge, SizeMeter
from pilzwald.model.forest import Quality, scored_classes
from pilzwald.model.tree import Tree
from pilzwald.settings import Settings
from pilzwald.threads import Threads

Round = list[list[Cutting]]  # [score][turn]

SIZE_CAP = "the size of SQL that every engine takes by default; an effort of 4 or 5 lifts that limit"
TREE_CAP = f"the limit of {MOST_TREES:,} trees for each class; n_trees sets another number"


def grow_boosted(
    data: TrainingSet,
    folds: list[Array],
    validation: TrainingSet | None,
    settings: Settings,
    threads: Threads,
    progress: Progress,
) -> Grown:
    booster = Booster(data, settings, threads, progress)
    booster.find_tables(data, folds, validation)
    return booster.set_points(data, last=True)


@dataclass
class Fit:
    """Tables that are being added on one part of the rows."""

    ensemble: Ensemble
    finders: list[Finder]
    rounds: list[Round]


class Booster:
    """The tables found so far. Each call may bring other rows, as a large table's samples do."""

    def __init__(self, data: TrainingSet, settings: Settings, threads: Threads, progress: Progress) -> None:
        self.rng = np.random.default_rng(settings.random_state)
        self._plan, self._exact = make_plan(data, settings), settings.n_trees
        self._threads, self._progress = threads, progress
        self._layout, self._scored = Layout.of_rows(data, settings.monotone), scored_classes(data.n_classes)
        self._intercepts = whole_intercepts(prior_intercepts(data.prior), self._plan.stepping.scale)
        self._rounds: list[Round] = []
        self._quality: Quality | None = None
        self._cap: str | None = None

    def tables(self) -> list[tuple[int, Cutting]]:
        """Each with its class, in the order of the trees."""
        return [(k, one) for found in self._rounds for k, own in zip(self._scored, found, strict=True) for one in own]

    def find_tables(
        self,
        data: TrainingSet,
        folds: list[Array],
        validation: TrainingSet | None,
        pause: Callable[[Judge], bool] = lambda _: False,
    ) -> bool:
        """As many as `validation` allows, or else the rows of `folds`. Returns whether `pause` ended it early."""
        both = data.joined(validation) if validation else data
        folds = [np.arange(both.n_rows) >= data.n_rows] if validation else folds
        fits = [self._resumed(both, ~held) for held in folds] or [self._resumed(both, True)]
        n_trees, odds = sum(len(found[0]) for found in self._rounds), [fit.ensemble.odds for fit in fits]
        judge = Judge(both, folds, odds, self._plan, self._exact, n_trees)
        size, paused, stalls = SizeMeter(data.features), False, []
        for found in self._rounds:
            size.add(found[0])
        while size.bytes < self._plan.most_bytes and (turns := min(self._plan.trees_a_round, judge.trees_left)):
            if paused := pause(judge):
                break
            stalls.append(judge.stalled)
            for fit in fits:
                self._grow_round(fit, turns, judge.stalled)
            judge.watch(turns)
            size.add(fits[0].rounds[-1][0])
            self._progress(judge.trees * len(self._scored))
        # With the held-back rows, the model bears a few more trees.
        more = 1 / (1 - folds[0].mean()) if folds and not validation and not paused else 1
        self._rounds = fits[0].rounds[: math.ceil(judge.best_trees * more / self._plan.trees_a_round)]
        self._quality = judge.quality(data.prior)
        self._cap = None if paused or not judge.improving else TREE_CAP if judge.trees >= MOST_TREES else SIZE_CAP
        if len(fits) > 1:  # Each fold lacks a good part of a small table, so its tables are found again on all.
            lengths, self._rounds = [len(found[0]) for found in self._rounds], []
            whole = self._resumed(data, True)
            for turns, stalled in zip(lengths, stalls, strict=False):
                self._grow_round(whole, turns, stalled)
            self._rounds = whole.rounds
        return paused

    def set_points(self, data: TrainingSet, counted: Sequence[Counted] = (), last: bool = False) -> Grown:
        """From all of `data`. If that is a sample, `counted` tells what the whole table makes of the result so far.

        With `last`, tables for extreme rows are added, and no more can be found after that.
        """
        ensemble, trees = self._replayed(data, True)
        if counted:
            amendments = []
            for (target, cutting), (t, u, expected) in zip(self.tables(), counted, strict=True):
                mistakes = ensemble.tally(self._scored.index(target), cutting)[0][:, :, MISTAKE]
                amendments.append(Amendment(t, u, t - expected - (mistakes[:, 1] - mistakes[:, 0])))
            del ensemble
            ensemble, trees = self._replayed(data, True, amendments)
        if last and self._exact is None:
            trees += self._add_extremes(data, ensemble)
        scale = self._plan.stepping.scale
        points = np.rint(np.log(ensemble.odds[:, spread_rows(data.n_rows)]) / scale).astype(np.int32)
        if self._exact is None:
            trees = [tree for tree in trees if tree.points.any()]
        if not trees:
            return prior_only(data.prior, self._quality)
        return Grown(tuple(trees), self._intercepts, scale, self._quality, spreads_of(points), self._cap)

    def _add_extremes(self, data: TrainingSet, ensemble: Ensemble) -> list[Tree]:
        weights = data.row_weights
        noise, trees = data.design_effect * float(np.square(weights).sum() / weights.sum()), []
        for score, target in enumerate(self._scored):
            found = extreme_tables(data.features, data.codes, self._layout, ensemble.mistakes[score], noise)
            for cutting in found:
                trees.append(ensemble.add(score, cutting).tree(target))
                ensemble.end_round()
        return trees

    def _resumed(self, rows: TrainingSet, learnt: Array | bool) -> Fit:
        ensemble, signs = self._replayed(rows, learnt)[0], entity_signs(rows, self._layout)
        finders = [
            Finder(ensemble.codes, self._layout, self._plan, mistakes, signs, wrong, ensemble.mean_weight)
            for mistakes, wrong in zip(ensemble.mistakes, ensemble.wrong, strict=True)
        ]
        return Fit(ensemble, finders, list(self._rounds))

    def _grow_round(self, fit: Fit, turns: int, stalled: bool) -> None:
        ensemble, finders = fit.ensemble, fit.finders
        worth_threads = self._plan.sample_rows * len(ensemble.codes) > 30_000

        def grow_class(job: tuple[int, list[int]]) -> list[Cutting]:
            score, seeds = job
            finder = finders[score]
            finder.prepare(len(fit.rounds), stalled, seeds[0])
            found = self._threads.map(lambda turn: finder.find(turn, seeds[turn]), range(turns), worth_threads)
            for cutting in found:
                ensemble.add(score, cutting)
            finder.wrong = ensemble.wrong[score]
            finder.learn(found)
            return found

        found = self._threads.map(
            grow_class, list(enumerate(self.rng.integers(2**32, size=(len(finders), turns)).tolist()))
        )
        ensemble.end_round()
        fit.rounds.append(found)

    def _replayed(
        self, rows: TrainingSet, learnt: Array | bool, amendments: Sequence[Amendment] = ()
    ) -> tuple[Ensemble, list[Tree]]:
        """The tables so far, with their points from the `learnt` rows."""
        weights = np.ones(rows.n_rows, np.float32) if rows.weights is None else rows.weights.astype(np.float32)
        weights *= learnt
        stepping = self._plan.stepping
        ensemble = Ensemble(
            rows, self._layout, weights, np.array(self._intercepts) * stepping.scale, stepping, self._threads
        )
        waiting = iter(amendments)

        def add(job: tuple[int, list[tuple[Cutting, Amendment | None]]]) -> list[Tree]:
            return [ensemble.add(job[0], *own).tree(self._scored[job[0]]) for own in job[1]]

        trees: list[Tree] = []
        for found in self._rounds:
            jobs = [(score, [(cutting, next(waiting, None)) for cutting in own]) for score, own in enumerate(found)]
            trees += itertools.chain(*self._threads.map(add, jobs, rows.n_rows > 10_000))
            ensemble.end_round()
        return ensemble, trees
