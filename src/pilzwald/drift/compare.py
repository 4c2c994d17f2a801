"""Whether new rows still look like those of training. No labels are needed."""

import numpy as np

from pilzwald.arrays import Array
from pilzwald.drift.counting import LEAST_WATCHED, Counts, watched_bins
from pilzwald.drift.result import ColumnDrift, Drift, ScoreDrift, share_words
from pilzwald.drift.stability import PSI_THAT_MATTERS, pooled, significant, stability
from pilzwald.errors import PilzwaldError
from pilzwald.explain.words import condition_words, number_words, value_words
from pilzwald.model.conditions import Range
from pilzwald.model.features import FIRST_CATEGORY, MISSING, Category, Feature
from pilzwald.model.forest import Forest, ScoreHistogram
from pilzwald.model.terms import Bins
from pilzwald.objectives import NumberLoss
from pilzwald.scoring.unseen import expected_new_share

FALSE_ALARMS = 0.001  # The probability of one, for each kind of test, over all columns and scores.
LEAST_UNSEEN = 0.01  # Share of the rows: new categories, or missing values where training had none.
LEAST_MISSING_CHANGE = 0.05
CATEGORY_GROUPS = 20
RARE_ROWS = 10
MOST_FOR_OVERFIT = 0.15


def compare(forest: Forest, counted: Counts) -> Drift:
    if not counted.rows:
        raise PilzwaldError("There are no rows to compare with those of training.")
    alpha = FALSE_ALARMS / max(1, len(counted.columns) + len(counted.scores))
    columns = [
        _column_drift(forest.features[bins.feature], bins, now, new, alpha)
        for bins, now, new in zip(watched_bins(forest), counted.columns, counted.new, strict=True)
    ]
    scores = [
        _score_drift(forest, *own, alpha)
        for own in zip(range(len(forest.intercepts)), forest.histograms, counted.scores, strict=False)
    ]
    columns.sort(key=lambda column: (not column.findings, -column.psi))
    return Drift(counted.rows, sum(forest.summary.class_rows), scores, columns)


def _score_drift(forest: Forest, target: int, histogram: ScoreHistogram, now: Array, alpha: float) -> ScoreDrift:
    before = np.array(histogram.counts)
    psi, limit = stability(before, now, alpha)
    # A model is surer of the rows it learnt from than of fresh ones, the more so the fewer there are for each spore.
    spores = sum(len(term.as_tree().points) for term in forest.terms_of(target))
    limit += min(MOST_FOR_OVERFIT, spores / sum(forest.summary.class_rows))
    findings = []
    if psi > limit:
        edge, old, new = _widest_gap(before, now)
        findings.append(f"{_above_words(forest, histogram.edges[edge])} {_change(old, new)}")
    return ScoreDrift(forest.subjects[target], psi, limit, findings)


def _above_words(forest: Forest, points: int) -> str:
    if not isinstance(loss := forest.objective, NumberLoss):
        return f"score > {points * forest.scale:.3g}"
    rate = float(loss.predict(np.array([points]), forest.scale))
    return f"{'rate' if loss.exposure else 'prediction'} > {number_words(rate, loss.unit)}"


def _column_drift(
    feature: Feature, bins: Bins, now: Array, new: list[tuple[Category, int]], alpha: float
) -> ColumnDrift:
    before = np.bincount(bins.array(), feature.counts, bins.size)
    n_before, n_now = before.sum(), now.sum()
    findings, new_share, vanished = [], 0.0, []
    if feature.kind.categorical:
        new_share, expected = float(now[-2] / n_now), expected_new_share(feature)
        if new_share >= expected + LEAST_UNSEEN and significant(expected * n_before, n_before, now[-2], n_now, alpha):
            names = ", ".join(value_words(feature, name) for name, _ in new)
            more = ", ..." * int(sum(rows for _, rows in new) < now[-2])
            findings.append(f"new in {share_words(new_share)} of rows: {names}{more}")
        gone = _vanished(feature, bins, now, alpha)
        vanished = [feature.categories[code - FIRST_CATEGORY] for code in gone]
        findings += [
            f"vanished: {value_words(feature, name)}, once {share_words(feature.counts[code] / n_before)} of rows"
            for code, name in zip(gone, vanished, strict=True)
        ]
        groups = _category_groups(feature, before)
        psi, limit = stability(np.bincount(groups, before), np.bincount(groups, now), alpha)
    else:
        psi, limit = stability(before, now, alpha)

    missing_before, missing = float(before[-1] / n_before), float(now[-1] / n_now)
    matters = LEAST_MISSING_CHANGE if feature.counts[MISSING] else LEAST_UNSEEN
    if abs(missing - missing_before) >= matters and significant(before[-1], n_before, now[-1], n_now, alpha):
        findings.append(f"missing {_change(missing_before, missing)}")
    if psi > limit:
        findings += _largest_shift(feature, bins, before, now, explained=bool(findings))
    return ColumnDrift(feature.name, psi, limit, findings, missing_before, missing, new_share, dict(new), vanished)


def _category_groups(feature: Feature, before: Array) -> Array:
    """For each watched bin, its group in the stability index."""
    groups, counts = pooled(before[:-1], CATEGORY_GROUPS), np.array(feature.counts[FIRST_CATEGORY:])
    # Fresh rows of the same source lack some rare categories and bring others. So rare and new ones are one group.
    first_rare = np.cumsum(before[:-1]).searchsorted(counts[counts >= RARE_ROWS].sum(), "right")
    groups[first_rare:] = groups[min(first_rare, len(groups) - 1)]
    return np.append(groups, groups[-1] + 1)


def _vanished(feature: Feature, bins: Bins, now: Array, alpha: float) -> list[int]:
    """The codes of the common categories that so many rows would hardly lack by chance."""
    counts = np.array(feature.counts)
    absent = np.flatnonzero((counts >= LEAST_WATCHED * counts.sum()) & (now[bins.array()] == 0))
    return [
        code
        for code in absent[absent >= FIRST_CATEGORY].tolist()
        if significant(counts[code], counts.sum(), 0, now.sum(), alpha / bins.size)
    ]


def _largest_shift(feature: Feature, bins: Bins, before: Array, now: Array, explained: bool) -> list[str]:
    """Where rows moved most. A small shift beside another finding is not worth a line."""
    if not feature.kind.categorical and bins.size > 2 and now[:-1].any():
        edge, old, new = _widest_gap(before[:-1], now[:-1])
        what = condition_words(Range(feature, feature.cuts[bins.cut_numbers()[edge]], None, False))
        small = abs(new - old) < PSI_THAT_MATTERS
    elif feature.kind.categorical and not explained:
        moved = np.abs(now / now.sum() - before / before.sum())[:-2].argmax()
        codes = np.flatnonzero(bins.array() == moved)
        name = value_words(feature, feature.categories[codes[0] - FIRST_CATEGORY])
        what = name + f" and {len(codes) - 1:,} more rare categories" * (len(codes) > 1)
        old, new, small = before[moved] / before.sum(), now[moved] / now.sum(), False
    else:
        return [] if explained else [f"missing {_change(before[-1] / before.sum(), now[-1] / now.sum())}"]
    return [] if explained and small else [f"{what} {_change(old, new)}"]


def _widest_gap(before: Array, now: Array) -> tuple[int, float, float]:
    """The edge between two ranges above which the share of rows changed most, and that share before and now."""
    old, new = (1 - np.cumsum(counts)[:-1] / counts.sum() for counts in (before, now))
    edge = int(np.abs(new - old).argmax())
    return edge, float(old[edge]), float(new[edge])


def _change(before: float, now: float) -> str:
    return f"in {share_words(now)} of rows, against {share_words(before)} in training"
