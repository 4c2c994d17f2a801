"""How much each column, and each combination of columns, moves the score.

The model keeps no training rows, so these are measured on made-up ones, in which each column has its
training distribution and is independent of the others. They are the same rows in every call.
"""

from collections import Counter
from functools import lru_cache, partial
from itertools import combinations

import numpy as np
import pyarrow as pa

from pilzwald.arrays import Array
from pilzwald.errors import PilzwaldError, closest
from pilzwald.explain.reasons import forest_phrases
from pilzwald.explain.words import text_words
from pilzwald.model.contributions import OutputContributions, forest_contributions
from pilzwald.model.forest import Forest
from pilzwald.scoring.adding import Adder

ROWS = 4096
ROWS_OF_A_VALUE = 256
MOST_PAIRS, MOST_TRIPLES = 45, 10  # That are measured.
STRONG_PAIRS = 12  # A triple is measured if its three pairs are among so many.

_SCHEMA = pa.schema(
    {"name": pa.string(), "kind": pa.string(), "importance": pa.float64(), "columns": pa.list_(pa.string())}
)


def importance_table(forest: Forest) -> pa.Table:
    """Columns, then combinations, the most important first. An importance is a root mean square of scores.

    For a column it is that of its contribution. For a combination it is that of the interaction: of what
    its columns do together beyond what fewer of them do.
    """
    rng = np.random.default_rng(0)
    codes, others = _made_up_rows(forest, ROWS, rng), _made_up_rows(forest, ROWS, rng)
    squares = [
        np.square(Adder.of_contributions(score, forest.used_features).totals(codes), dtype=float).mean(axis=1)
        for score in forest_contributions(forest)[: len(forest.subjects)]
    ]
    columns: dict[tuple[int, ...], float] = dict(
        zip(zip(forest.used_features), np.sqrt(np.mean(squares, axis=0)), strict=True)
    )
    explained = {bins.feature for term in forest.explained_terms for axes in term.combinations for bins in axes}
    columns = {key: size for key, size in columns.items() if key[0] in explained}
    rows = []
    for kind, sizes in (("column", columns), ("combination", _combinations(forest, codes, others))):
        for features in sorted(sizes, key=lambda features: -sizes[features]):
            names = [forest.features[feature].name for feature in features]
            name = " × ".join(map(text_words, names)) if names[1:] else names[0]
            rows.append(
                {"name": name, "kind": kind, "importance": sizes[features] * forest.point_size, "columns": names}
            )
    return pa.Table.from_pylist(rows, _SCHEMA)


def column_effect(forest: Forest, feature: int | str) -> pa.Table:
    """A used column's mean contribution in each of its ranges or categories that training saw.

    `feature` is its name or its number. The columns are `value` (in words), `rows` (of training), `class`, and
    `score`, which counts towards that class.
    """
    numbers = {forest.features[number].name: number for number in forest.used_features}
    number = numbers.get(feature) if isinstance(feature, str) else feature
    if number not in forest.used_features:
        raise PilzwaldError(f'The model does not use a column "{feature}". {closest(str(feature), numbers)}')
    row = forest.used_features.index(number)
    bins, words = forest_phrases(forest)[row]
    counts = np.array(forest.features[bins.feature].counts)
    rows = np.bincount(bins.array(), counts, bins.size).astype(int)
    seen, rng = np.flatnonzero(rows), np.random.default_rng(0)
    codes = np.tile(_made_up_rows(forest, ROWS_OF_A_VALUE, rng), len(seen))
    codes[row] = np.concatenate([_drawn(counts * (bins.array() == bin_), ROWS_OF_A_VALUE, rng) for bin_ in seen])
    effects = []
    for subject, score in zip(forest.subjects, forest_contributions(forest), strict=False):
        own = OutputContributions(0, [term for term in score.terms if number in term.parts])
        means = Adder.of_contributions(own, forest.used_features).totals(codes)[row].reshape(len(seen), -1).mean(axis=1)
        effects += [
            {"value": words[bin_], "rows": rows[bin_], "class": subject, "score": mean * forest.point_size}
            for bin_, mean in zip(seen, means, strict=True)
        ]
    return pa.Table.from_pylist(effects)


def _made_up_rows(forest: Forest, n_rows: int, rng: np.random.Generator) -> Array:
    """uint16 [used feature, row]"""
    drawn = [_drawn(np.array(forest.features[number].counts), n_rows, rng) for number in forest.used_features]
    return np.array(drawn, np.uint16).reshape(-1, n_rows)


def _drawn(counts: Array, n_rows: int, rng: np.random.Generator) -> Array:
    """Codes at even quantiles, shuffled."""
    return rng.permutation(np.cumsum(counts).searchsorted((np.arange(n_rows) + 0.5) / n_rows * counts.sum()))


def _combinations(forest: Forest, codes: Array, others: Array) -> dict[tuple[int, ...], float]:
    """Only columns that meet in a tree can interact. Those that meet where most is at stake are measured."""
    row_of_feature = {feature: row for row, feature in enumerate(forest.used_features)}
    terms = forest.explained_terms
    held = [{bins.feature for axes in term.combinations for bins in axes} for term in terms]
    stakes: Counter[tuple[int, ...]] = Counter()
    for term in terms:
        stake = int(np.ptp(term.points))
        for axes in term.combinations:
            # The branches of a deep tree also combine a node's columns with those of the root.
            met = sorted({bins.feature for bins in (*axes, *term.combinations[0])})
            stakes.update(dict.fromkeys(combinations(met, 2), stake))

    whole = Adder.of_points(terms, len(forest.subjects), row_of_feature)

    def totals(adder: Adder, swapped: tuple[int, ...]) -> Array:
        mixed, rows = codes.copy(), [row_of_feature[feature] for feature in swapped]
        mixed[rows] = others[rows]
        return adder.totals(mixed)

    whole_totals = lru_cache(16)(partial(totals, whole))

    def interaction(features: tuple[int, ...]) -> float:
        """Swap each subset of the columns for those of another row. With alternating signs, all else cancels."""
        trees = np.flatnonzero([own.issuperset(features) for own in held])
        # The other trees cancel too. If they are few, it pays to keep them and reuse the totals of all.
        add = whole_totals if 2 * len(trees) > len(held) else partial(totals, whole.only(trees))
        subsets = (swapped for size in range(len(features) + 1) for swapped in combinations(features, size))
        difference = sum((-1) ** len(swapped) * add(swapped) for swapped in subsets)
        return float(np.sqrt(np.mean(np.square(difference, dtype=float)) / 2 ** len(features)))

    sizes = {pair: interaction(pair) for pair, _ in stakes.most_common(MOST_PAIRS)}
    strong = sorted(sizes, key=lambda pair: -sizes[pair])[:STRONG_PAIRS]
    triples = [
        triple
        for triple in combinations(sorted({feature for pair in strong for feature in pair}), 3)
        if all(pair in strong for pair in combinations(triple, 2))
    ]
    triples.sort(key=lambda triple: -min(sizes[pair] for pair in combinations(triple, 2)))
    sizes |= {triple: interaction(triple) for triple in triples[:MOST_TRIPLES]}
    return {features: size for features, size in sizes.items() if size}
