"""The boosted method: each term is one table, grown on a sample of what the earlier ones got wrong.

First the tables are found, and their number is decided on held-back rows. Then those tables get their points again
from all rows. On a table that does not fit, each sample serves a batch of tables, and is drawn by the gradients so far.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.training_set import TrainingSet
from pilzwald.learners.boosting import extremes
from pilzwald.learners.boosting.categories import entity_signs
from pilzwald.learners.boosting.early_stopping import MOST_TREES, EarlyStopping, SizeMeter
from pilzwald.learners.boosting.ensemble import Amendment, Ensemble
from pilzwald.learners.boosting.finder import Finder, Partition
from pilzwald.learners.boosting.gradients import GRADIENT
from pilzwald.learners.boosting.plan import make_plan
from pilzwald.learners.fitted import Fitted, constant_model, histogram_rows, histograms_of, whole_intercepts
from pilzwald.learners.layout import Layout
from pilzwald.learners.supply import Counted, Job, Samples, Supply
from pilzwald.model.terms import TableTerm
from pilzwald.objectives.metrics import Quality

Round = list[list[Partition]]  # [output][turn]

SIZE_CAP = "the size of SQL that every engine takes by default; an effort of 4 or 5 lifts that limit"
TREE_CAP = f"the limit of {MOST_TREES:,} trees for each class; n_trees sets another number"
FIRST_TREES = 16  # For each output. They show where the gradients are large, and are quick to score.
STALE = 0.6  # Once the loss has fallen to this share, the gradients are others than the sample was drawn by.
MOST_SAMPLES = 6
MOST_TURNS = 4  # That each table gets, once no more fit in the size limit.


def fit(supply: Supply, job: Job) -> Fitted:
    booster, n_samples = Booster(supply.data, job), 1
    if not isinstance(supply, Samples):
        booster.find_tables(supply)
        return booster.set_points(supply.data, last=True)

    def used_up(stopping: EarlyStopping) -> bool:
        if n_samples == 1:
            return stopping.trees >= FIRST_TREES
        return n_samples < MOST_SAMPLES and stopping.loss_left < STALE

    while booster.find_tables(supply, used_up) or n_samples == 1:
        supply.redraw_by_gradients(booster.set_points(supply.data))
        n_samples += 1
    fitted = booster.set_points(supply.data)
    if job.settings.max_rules or not fitted.terms:  # A teacher's counts are never shown.
        return fitted
    tables = [TableTerm(output, own.bins, np.empty(own.axes[:, 1].prod())) for output, own in booster.tables()]
    return booster.set_points(supply.data, supply.count(tables, job.threads, fitted))


class Fit(NamedTuple):
    """Tables that are being added on one part of the rows."""

    ensemble: Ensemble
    finders: list[Finder]
    rounds: list[Round]


class Booster:
    """The tables found so far. Each call may bring other rows, as a large table's samples do."""

    def __init__(self, data: TrainingSet, job: Job) -> None:
        settings, self._threads, self._progress = job
        self._rng, self._exact = np.random.default_rng(settings.random_state), settings.n_trees
        self._plan, self._layout = make_plan(data, settings), Layout.of_rows(data, settings.monotone)
        self._intercepts = whole_intercepts(data.objective.start(data), self._plan.step_rule.scale)
        self._rounds: list[Round] = []
        self._quality: Quality | None = None
        self._cap: str | None = None
        self._n_distinct = 0  # The rounds that reached the size limit. Later ones give the same tables more points.

    def tables(self) -> list[tuple[int, Partition]]:
        """Each with its output, in the order of the terms."""
        return [(output, one) for found in self._rounds for output, own in enumerate(found) for one in own]

    def find_tables(self, supply: Supply, pause: Callable[[EarlyStopping], bool] = lambda _: False) -> bool:
        """As many as the held-back rows allow. Returns whether `pause` ended it early."""
        data, validation = supply.data, supply.validation
        both = data.joined(validation) if validation else data
        folds = [np.arange(both.n_rows) >= data.n_rows] if validation else supply.folds
        fits = [self._resumed(both, ~held) for held in folds] or [self._resumed(both, True)]
        n_trees, scores = sum(len(found[0]) for found in self._rounds), [fit.ensemble.scores for fit in fits]
        stopping = EarlyStopping(both, folds, scores, self._plan, self._exact, n_trees)
        size, paused, stalls = SizeMeter(data.features), False, []
        for found in self._rounds:
            size.add(found[0])
        while turns := min(self._plan.trees_a_round, stopping.trees_left):
            if size.bytes >= self._plan.most_bytes:
                self._n_distinct = self._n_distinct or len(fits[0].rounds)
                if isinstance(supply, Samples) or len(fits[0].rounds) >= MOST_TURNS * self._n_distinct:
                    break
            if paused := pause(stopping):
                break
            stalls.append(stopping.stalled)
            for fit in fits:
                self._grow_round(fit, turns, stopping.stalled)
            stopping.watch(turns)
            size.add(fits[0].rounds[-1][0])
            self._progress(stopping.trees * len(self._intercepts))
        # With the held-back rows, the model bears a few more trees.
        more = 1 / (1 - folds[0].mean()) if folds and not validation and not paused else 1
        self._rounds = fits[0].rounds[: math.ceil(stopping.best_trees * more / self._plan.trees_a_round)]
        self._quality, is_capped = stopping.quality(data), stopping.improving and not paused
        is_capped |= 0 < self._n_distinct < len(self._rounds)
        self._cap = None if not is_capped else TREE_CAP if stopping.trees >= MOST_TREES else SIZE_CAP
        if len(fits) > 1:  # Each fold lacks a good part of a small table, so its tables are found again on all.
            lengths, self._rounds = [len(found[0]) for found in self._rounds], []
            whole = self._resumed(data, True)
            for turns, stalled in zip(lengths, stalls, strict=False):
                self._grow_round(whole, turns, stalled)
            self._rounds = whole.rounds
        return paused

    def set_points(self, data: TrainingSet, counted: Sequence[Counted] = (), last: bool = False) -> Fitted:
        """From all of `data`. If that is a sample, `counted` tells what the whole table makes of the result so far.

        With `last`, tables for extreme rows are added, and no more can be found after that.
        """
        ensemble, terms = self._replayed(data, True)
        if counted:
            amendments = []
            for (output, partition), (statistics, gradients) in zip(self.tables(), counted, strict=True):
                sizes = ensemble.tally(output, partition)[0][:, :, GRADIENT]
                amendments.append(Amendment(statistics, gradients - (sizes[:, 1] - sizes[:, 0])))
                ensemble.release(output)
            del ensemble
            ensemble, terms = self._replayed(data, True, amendments)
        if self._n_distinct:
            count = sum(len(found[0]) for found in self._rounds[: self._n_distinct])
            terms = [
                own._replace(points=reduce(np.add, (one.points for one in terms[at::count])))
                for at, own in enumerate(terms[:count])
            ]
        if last and self._exact is None and extremes.may_have(data):
            constant = self._constant(data, True)
            for output in range(len(self._intercepts)):
                for partition in extremes.extreme_tables(data, output, ensemble, constant):
                    terms.append(ensemble.add(output, partition))
                    ensemble.scores.end_round()
        if self._exact is None:
            terms = [term for term in terms if term.points.any()]
        if not terms:
            return constant_model(data, self._quality)
        scale, scores = self._plan.step_rule.scale, ensemble.scores
        points = np.rint(scores.scores(scores.state[:, histogram_rows(data.n_rows)]) / scale).astype(np.int32)
        return Fitted(tuple(terms), self._intercepts, scale, self._quality, histograms_of(points), self._cap)

    def _resumed(self, rows: TrainingSet, learnt: Array | bool) -> Fit:
        ensemble, signs = self._replayed(rows, learnt)[0], entity_signs(rows, self._layout)
        finders = [Finder(rows.codes, self._layout, self._plan, signs, ensemble.mean_weight) for _ in self._intercepts]
        return Fit(ensemble, finders, list(self._rounds))

    def _grow_round(self, fit: Fit, turns: int, stalled: bool) -> None:
        ensemble, finders, rounds = fit
        if 0 < self._n_distinct <= len(rounds):
            rounds.append(rounds[-self._n_distinct])
            for partition in rounds[-1][0]:  # Only a single output has that limit.
                ensemble.step(0, partition)
            return ensemble.scores.end_round()
        worth_threads = self._plan.sample_rows * len(ensemble.codes) > 30_000

        def grow(job: tuple[int, list[int]]) -> list[Partition]:
            (output, seeds), finder = job, finders[job[0]]
            finder.prepare(len(rounds), stalled, seeds[0], ensemble.derivatives(output), ensemble.sizes[output])
            found = self._threads.map(lambda turn: finder.find(turn, seeds[turn]), range(turns), worth_threads)
            for partition in found:
                ensemble.step(output, partition)
            finder.learn(found)
            return found

        seeds = self._rng.integers(2**32, size=(len(finders), turns)).tolist()
        rounds.append(self._threads.map(grow, list(enumerate(seeds))))
        ensemble.scores.end_round()

    def _constant(self, rows: TrainingSet, learnt: Array | bool) -> Ensemble:
        rule = self._plan.step_rule
        return Ensemble(rows, learnt, self._layout, np.array(self._intercepts) * rule.scale, rule, self._threads)

    def _replayed(
        self, rows: TrainingSet, learnt: Array | bool, amendments: Sequence[Amendment] = ()
    ) -> tuple[Ensemble, list[TableTerm]]:
        """The tables so far, with their points from the `learnt` rows."""
        ensemble, waiting = self._constant(rows, learnt), iter(amendments)

        def add(job: tuple[int, list[tuple[Partition, Amendment | None]]]) -> list[TableTerm]:
            return [ensemble.add(job[0], *own) for own in job[1]]

        terms: list[TableTerm] = []
        for found in self._rounds:
            jobs = [(output, [(one, next(waiting, None)) for one in own]) for output, own in enumerate(found)]
            terms += itertools.chain(*self._threads.map(add, jobs, rows.n_rows > 10_000))
            ensemble.scores.end_round()
        return ensemble, terms
