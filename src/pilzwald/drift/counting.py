"""Counting new rows for `drift`, in Python or inside a database. Both count in the same bins."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.drift.stability import pooled
from pilzwald.execution.aggregate import POINTS, Aggregate
from pilzwald.execution.local import LocalRows
from pilzwald.model.features import FIRST_CATEGORY, MISSING, OTHER, Category
from pilzwald.model.forest import Forest
from pilzwald.model.terms import Bins, TableTerm
from pilzwald.objectives import LogLoss

if TYPE_CHECKING:
    from pilzwald.execution.in_engine import EngineRows

RANGES = 10
LEAST_WATCHED = 0.005  # A category with this share of the training rows has a bin to itself.
RARE_BINS = 20
MOST_NEW = 5


class Counts(NamedTuple):
    """The lists have an entry for each used feature, or for each of the forest's score histograms."""

    rows: int
    columns: list[Array]  # Rows in each of the watched bins.
    scores: list[Array]
    new: list[list[tuple[Category, int]]]  # The commonest categories that training never saw, with their rows.


def watched_bins(forest: Forest) -> list[Bins]:
    """Deciles, or categories from the commonest on and then a bin for new ones. The last bin is for missing values."""
    watched = []
    for number in forest.used_features:
        feature = forest.features[number]
        counts, of_code = np.array(feature.counts), np.zeros(feature.n_codes, np.uint8)
        if feature.kind.categorical:
            order = np.argsort(-counts[FIRST_CATEGORY:], kind="stable") + FIRST_CATEGORY
            common = np.count_nonzero(counts[order] >= LEAST_WATCHED * counts.sum())
            of_code[order] = [*range(common), *(common + pooled(counts[order[common:]], RARE_BINS))]
            of_code[OTHER] = of_code.max() + 1
        else:
            of_code[1:] = pooled(counts[1:], RANGES)
        of_code[MISSING] = of_code.max() + 1
        watched.append(Bins(number, int(of_code[MISSING]) + 1, of_code.tobytes()))
    return watched


def count_rows(rows: "LocalRows | EngineRows", forest: Forest) -> Counts:
    watched = watched_bins(forest)
    classes = forest.objective.output_classes if isinstance(forest.objective, LogLoss) else range(1)
    terms = [TableTerm(0, (bins,), np.zeros(bins.size)) for bins in watched]
    asked = Aggregate(terms=terms, keys=[POINTS], classes=classes)
    leaves, groups = rows.aggregate("Counting", asked)
    columns = [own[0].astype(int) for own in asked.by_term(leaves)]
    scores = [
        np.bincount(np.searchsorted(histogram.edges, points[0]), counts[0], len(histogram.counts)).astype(int)
        for histogram, (points, counts) in zip(forest.histograms, groups.values(), strict=False)
    ]
    with_new = [
        bins
        for bins, counts in zip(watched, columns, strict=True)
        if forest.features[bins.feature].kind.categorical and counts[bins.of_code[OTHER]]
    ]
    found = dict(zip(with_new, rows.new_categories(with_new, MOST_NEW), strict=True))
    new = [sorted(found.get(bins, {}).items(), key=lambda own: (-own[1], own[0]))[:MOST_NEW] for bins in watched]
    return Counts(int(groups[classes[0], 0].sums.sum()), columns, scores, new)
