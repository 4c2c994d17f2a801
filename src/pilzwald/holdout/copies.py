"""Telling copies of a row from rows that are equal by chance.

On a few discrete columns most rows have equals. Holding those back together would hide all that their cell has to
teach. So rows count as copies only if chance would hardly have brought their values together twice.
"""

import math

import numpy as np

from pilzwald.arrays import Array
from pilzwald.compiling import kernel
from pilzwald.data.training_set import TrainingSet
from pilzwald.holdout.pairs import MOST_COMPARED
from pilzwald.holdout.rows import ALONE, MIX, Grouping, code_keys

UNLIKELY = 0.02  # The most rows that chance may lead one to expect, for each row found.
FEWEST_DISTINCT = 50


def row_keys(data: TrainingSet, with_labels: bool = False) -> Array:
    if not with_labels:
        return code_keys(data.codes, data.n_rows)
    targets = data.labels if data.values is None else data.standardised
    return code_keys([*data.codes, *targets[:, None].view(np.uint16).T.copy()], data.n_rows)


def find_copies(data: TrainingSet) -> Grouping | None:
    ordered = row_keys(data)
    ordered.sort()
    if not (ordered[1:] == ordered[:-1]).any():
        return None
    del ordered
    _, count = _copy_keys(data)
    rows = "sampled rows" if data.population else "rows"
    why = f"{count:,} {rows} are copies or near copies, and each stays with its original"
    return Grouping("distinct row", why, (), lambda rows: _copy_keys(rows.data)[0]) if count else None


def expected_rows(data: TrainingSet, codes: Array) -> Array:
    """How many of the rows of `data` chance would give just the values of each `codes[feature, row]`."""
    finest = sorted(range(len(codes)), key=lambda place: -data.features[place].n_codes)[: 4 * MOST_COMPARED]
    some = data.codes[finest, :: -(-data.n_rows // 2000)].copy()
    distinct = some.take(np.sort(np.unique(code_keys(some, some.shape[1]), return_index=True)[1]), axis=1)
    logs = np.full(codes.shape[1], math.log(data.n_rows), np.float32)
    for place in np.array(finest, int)[~follow_from_earlier(distinct)].tolist():
        counts = np.array(data.features[place].counts, np.float32) + 0.5
        logs += np.log(counts / counts.sum()).take(codes[place])
    return np.exp(logs)


def _copy_keys(data: TrainingSet) -> tuple[Array, int]:
    """Each row's key, and the number of rows that are copies."""
    keys = row_keys(data)
    order = keys.argsort()
    bounds = np.flatnonzero(np.concatenate(([True], np.diff(keys[order]) != 0, [True])))
    sizes = np.diff(bounds)
    repeated = np.flatnonzero(sizes > 1)
    if len(sizes) < FEWEST_DISTINCT or not len(repeated):
        return np.full_like(keys, ALONE), 0
    counts, expected = sizes[repeated], expected_rows(data, data.codes.take(order[bounds[repeated]], axis=1))
    # A very common row, such as one of all zeros, is no copy, though its values do go together.
    is_copy = (expected < UNLIKELY * counts) & (counts <= max(math.sqrt(data.n_rows), 5 * np.median(sizes)))
    if counts[~is_copy].sum() > data.n_rows / 2 and (repeats := _whole_repeats(data)):
        return repeats
    by_chance = np.zeros(len(sizes), bool)
    by_chance[repeated[~is_copy]] = True
    keys[order[np.repeat(by_chance, sizes)]] = ALONE
    n_copies, likely = int((counts[is_copy] - 1).sum()), expected[is_copy].mean() * len(sizes) if is_copy.any() else 0
    return keys, n_copies if _beyond_chance(n_copies, likely / 3) and n_copies > data.n_rows / 1000 else 0


def _beyond_chance(found: int, expected: float) -> bool:
    """Among very many rows, even unlikely things happen now and then, and more so where columns go together."""
    return found > 3 * expected + 4


def _whole_repeats(data: TrainingSet) -> tuple[Array, int] | None:
    """Where all counts of a class's equal rows are multiples of a number, each row was written so many times."""
    keys = row_keys(data, with_labels=True)
    order = keys.argsort(kind="stable")
    _, starts, sizes = np.unique(keys[order], return_index=True, return_counts=True)
    factors = np.ones(len(sizes), np.int64)
    for label in range(data.n_classes):
        own = data.labels[order[starts]] == label
        if own.sum() >= FEWEST_DISTINCT and np.ptp(sizes[own]):  # Equal counts are those of a planned experiment.
            factors[own] = np.gcd.reduce(sizes[own])
    if factors.max() == 1:
        return None
    ranks = (np.arange(len(keys)) - np.repeat(starts, sizes)) // np.repeat(factors, sizes)
    keys[order] += ranks.astype(np.uint64) * MIX
    return keys, int((sizes - sizes // factors).sum())


def shared_rows(data: TrainingSet, validation: TrainingSet, times: tuple[Array, Array] | None) -> Array:
    """Marks the training rows that are validation rows too. Rows of different `times` are not the same row."""
    own, other = row_keys(data, with_labels=True), row_keys(validation, with_labels=True)
    if times:
        own, other = (keys + (time + 0.0).view(np.uint64) * MIX for keys, time in zip((own, other), times, strict=True))
    distinct, sizes = np.unique(own, return_counts=True)
    is_known = np.isin(other, distinct)
    # New rows are unlike all training rows about as often as a training row is unlike all others.
    likely_new = np.count_nonzero(sizes == 1) / data.n_rows * validation.n_rows
    expected = expected_rows(data, validation.codes)
    is_rare = expected < UNLIKELY / 2
    if likely_new < 10 or np.count_nonzero(~is_known) >= likely_new / 2:
        is_known[is_known] = sizes[distinct.searchsorted(other[is_known])] <= math.sqrt(data.n_rows)
        is_shared = is_known & is_rare
        return np.isin(own, other[is_shared if _beyond_chance(is_shared.sum(), expected[is_rare].sum()) else []])
    # One training row goes for each validation row, so that those which are equal by chance stay.
    wanted, counts = np.unique(other, return_counts=True)
    order, places = own.argsort(kind="stable"), wanted.searchsorted(distinct).clip(max=len(wanted) - 1)
    most = np.where(wanted[places] == distinct, counts[places], 0)
    shared = np.empty(data.n_rows, bool)
    shared[order] = np.arange(data.n_rows) - np.repeat(sizes.cumsum() - sizes, sizes) < np.repeat(most, sizes)
    return shared | np.isin(own, other[is_rare])


@kernel
def follow_from_earlier(codes: Array) -> Array:
    """For each feature of the distinct rows `codes[feature, row]`, whether an earlier one determines it."""
    follows, seen = np.zeros(len(codes), np.bool_), np.zeros(65_536, np.int32)
    for earlier in range(len(codes)):
        for later in range(earlier + 1, len(codes)):
            row, n_values = 0, 0
            while row < codes.shape[1] and not follows[earlier] and not follows[later]:
                known = seen[codes[earlier, row]]
                if known and known != codes[later, row] + 1:
                    break
                seen[codes[earlier, row]], n_values, row = codes[later, row] + 1, n_values + (known == 0), row + 1
            follows[later] |= row == codes.shape[1] and row >= 1.5 * n_values
            for done in range(row):
                seen[codes[earlier, done]] = 0
    return follows
