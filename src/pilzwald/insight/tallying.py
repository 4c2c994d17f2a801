"""Counting new rows for `drift`, in Python or inside a database. Both count in the same bins."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.encoding import count_codes, with_names
from pilzwald.data.table import Table
from pilzwald.data.values import read_categories
from pilzwald.insight.stability import pooled
from pilzwald.model.forest import Forest
from pilzwald.model.schema import FIRST_CATEGORY, MISSING, OTHER, Category, Feature
from pilzwald.model.tree import Bins
from pilzwald.scoring.scorer import Scorer
from pilzwald.sources.database import Database
from pilzwald.sql.counting import counting_query, new_categories_query

RANGES = 10
LEAST_WATCHED = 0.005  # A category with this share of the training rows has a bin to itself.
RARE_BINS = 20
MOST_NEW = 5


class Tally(NamedTuple):
    """The lists have an entry for each used feature, or for each of the forest's spreads."""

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


def tally_table(scorer: Scorer, table: Table, n_jobs: int | None) -> Tally:
    forest, watched = scorer.forest, watched_bins(scorer.forest)

    def count(_: slice, codes: Array) -> list[Array]:
        columns = [
            np.bincount(bins.array(), count_codes(own, len(bins.of_code)), bins.size).astype(int)
            for bins, own in zip(watched, codes, strict=True)
        ]
        return columns + [
            np.bincount(np.searchsorted(spread.edges, points), minlength=len(spread.counts))
            for spread, points in zip(forest.spreads, scorer.points(codes), strict=False)
        ]

    counts = [np.sum(own, axis=0) for own in zip(*scorer.map(count, table, n_jobs, warn=False), strict=True)]
    table = with_names(table, forest.columns)
    new = [
        _new_categories(table, forest.features[bins.feature]) if _has_new(forest, bins, own) else []
        for bins, own in zip(watched, counts, strict=False)
    ]
    return Tally(table.n_rows, counts[: len(watched)], counts[len(watched) :], new)


def tally_database(forest: Forest, database: Database, source: str) -> Tally:
    watched = watched_bins(forest)
    # The first count has one bin, which holds every row.
    sizes = [1, *(bins.size for bins in watched), *(len(spread.counts) for spread in forest.spreads)]
    total, *counts = everything = [np.zeros(size, int) for size in sizes]
    answer = database.ask(counting_query(forest, watched, source, database.dialect))
    for number, bin_, rows in zip(*answer.columns, strict=True):
        everything[int(number)][int(bin_)] = rows
    new: list[list[tuple[Category, int]]] = [[] for _ in watched]
    for bins, own, found in zip(watched, counts, new, strict=False):
        if _has_new(forest, bins, own):
            query = new_categories_query(forest.features, bins, MOST_NEW, source, database.dialect)
            found += _commonest({name: int(rows) for name, rows in zip(*database.ask(query).columns, strict=True)})
    return Tally(int(total[0]), counts[: len(watched)], counts[len(watched) :], new)


def _has_new(forest: Forest, bins: Bins, counts: Array) -> bool:
    return forest.features[bins.feature].kind.categorical and bool(counts[bins.of_code[OTHER]])


def _new_categories(table: Table, feature: Feature) -> list[tuple[Category, int]]:
    known, found = {None, *feature.categories}, Counter[Category]()
    places, listed = read_categories(table.column(feature.name), feature.kind)
    for name, rows in zip(listed, np.bincount(places).tolist(), strict=False):
        if rows and name not in known:
            found[name] += rows
    return _commonest(found)


def _commonest(rows: dict[Category, int]) -> list[tuple[Category, int]]:
    return sorted(rows.items(), key=lambda entry: (-entry[1], entry[0]))[:MOST_NEW]
