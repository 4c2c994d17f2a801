"""Counting new rows for `drift`, in Python or inside a database. Both count in the same bins."""

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.encoding import Encoder, count_codes
from pilzwald.data.table import Table
from pilzwald.drift.stability import pooled
from pilzwald.model.features import FIRST_CATEGORY, MISSING, OTHER, Category, Feature
from pilzwald.model.forest import Forest
from pilzwald.model.terms import Bins
from pilzwald.scoring.scorer import Batch, Scorer
from pilzwald.sources.local import LocalRows
from pilzwald.sql.counting import counting_query, new_categories_query

if TYPE_CHECKING:
    from pilzwald.sources.engines.matching import Matched

RANGES = 10
LEAST_WATCHED = 0.005  # A category with this share of the training rows has a bin to itself.
RARE_BINS = 20
MOST_NEW = 5
MOST_FOLLOWED = 20_000  # New categories of a column. Of more, the rarest so far are forgotten.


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


def tally_here(scorer: Scorer, rows: LocalRows, n_jobs: int | None) -> Tally:
    forest, watched = scorer.forest, watched_bins(scorer.forest)

    def count(batch: Batch) -> tuple[list[Array], list[Counter[Category]]]:
        columns = [
            np.bincount(bins.array(), count_codes(own, len(bins.of_code)), bins.size).astype(int)
            for bins, own in zip(watched, batch.codes, strict=True)
        ]
        scores = [
            np.bincount(np.searchsorted(spread.edges, points), minlength=len(spread.counts))
            for spread, points in zip(forest.histograms, scorer.points(batch.codes), strict=False)
        ]
        new = [
            _new_categories(batch.table, forest.features[bins.feature]) if _has_new(forest, bins, own) else Counter()
            for bins, own in zip(watched, columns, strict=True)
        ]
        return [np.array([batch.table.n_rows]), *columns, *scores], new

    everything, new = _no_counts(forest, watched), [Counter[Category]() for _ in watched]
    for counts, found in scorer.stream(count, rows.tables("Counting", forest), n_jobs, warn=False):
        for total, own in zip(everything, counts, strict=True):
            total += own
        for place, more in enumerate(found):
            new[place].update(more)
            if len(new[place]) > 2 * MOST_FOLLOWED:
                new[place] = Counter(dict(new[place].most_common(MOST_FOLLOWED)))
    return _tally(everything, list(map(_commonest, new)))


def tally_there(rows: "Matched") -> Tally:
    forest, source = rows.forest, rows.relation.sql
    watched = watched_bins(forest)
    everything = _no_counts(forest, watched)
    answer = rows.ask("Counting", counting_query(forest, watched, source, rows.dialect))
    for number, bin_, count in zip(*answer.columns, strict=True):
        everything[int(number)][int(bin_)] = count
    new: list[list[tuple[Category, int]]] = [[] for _ in watched]
    for bins, own, found in zip(watched, everything[1:], new, strict=False):
        if _has_new(forest, bins, own):
            query = new_categories_query(forest.features, bins, MOST_NEW, source, rows.dialect)
            names, counts = rows.ask("Finding new categories", query).columns
            found += _commonest(dict(zip(names, map(int, counts), strict=True)))
    return _tally(everything, new)


def _no_counts(forest: Forest, watched: list[Bins]) -> list[Array]:
    """The first count has one bin, which holds every row."""
    sizes = [1, *(bins.size for bins in watched), *(len(spread.counts) for spread in forest.histograms)]
    return [np.zeros(size, int) for size in sizes]


def _tally(everything: list[Array], new: list[list[tuple[Category, int]]]) -> Tally:
    total, *counts = everything
    return Tally(int(total[0]), counts[: len(new)], counts[len(new) :], new)


def _has_new(forest: Forest, bins: Bins, counts: Array) -> bool:
    return forest.features[bins.feature].kind.categorical and bool(counts[bins.of_code[OTHER]])


def _new_categories(table: Table, feature: Feature) -> Counter[Category]:
    known, found = {None, *feature.categories}, Counter[Category]()
    places, listed = Encoder(feature).categories(table.column(feature.name))
    for name, rows in zip(listed, np.bincount(places).tolist(), strict=False):
        if rows and name not in known:
            found[name] += rows
    return found


def _commonest(rows: dict[Category, int]) -> list[tuple[Category, int]]:
    return sorted(rows.items(), key=lambda entry: (-entry[1], entry[0]))[:MOST_NEW]
