"""Finding rows that repeat one entity in a table that has no id.

Columns that never change, such as a birth date and an income, may stand in for one. Where all columns drift, as
running totals do, the entities cannot be told apart. Then whole regions of similar rows are held back, which keeps
most rows of an entity on one side.
"""

import math
from collections.abc import Callable

import numpy as np

from pilzwald.arrays import Array
from pilzwald.compiling import kernel
from pilzwald.holdout.pairs import Space, label_excess
from pilzwald.holdout.probe import Probe
from pilzwald.holdout.rows import MIX, Grouping, Rows, code_keys

FEWEST_ROWS = 400
KEY_ROWS = 12_000
SEARCHED_ROWS = 150_000
REGION_COLUMNS = 8


def find_constant_columns(space: Space) -> Grouping | None:
    """A few columns whose values come together far more often than by chance, and hardly ever just once."""
    by_chance = np.array([own @ own for own in space.shares])
    for start in np.argsort(by_chance, kind="stable")[:4].tolist():
        if chosen := _grow_key(space, by_chance, start):
            columns = tuple(space.names[place] for place in sorted(chosen))
            by = f"{', '.join(columns[:-1])} and {columns[-1]}"
            return Grouping(by, "their values repeat together, as if for one id", columns, _keys_of(columns), True)
    return None


def _keys_of(columns: tuple[str, ...]) -> Callable[[Rows], Array]:
    return lambda rows: code_keys((rows.codes[name] for name in columns), rows.data.n_rows)


def _grow_key(space: Space, by_chance: Array, start: int) -> list[int]:
    """Add the column on which rows of an equal key most often agree, until the key is rare."""
    data, rng = space.data, np.random.default_rng(start)
    # Rows are sampled by their first column, which keeps entities whole.
    taken = rng.random(len(space.shares[start])) * data.n_rows < KEY_ROWS
    rows = rng.permutation(np.flatnonzero(taken.take(data.codes[space.features[start]])))[: 3 * KEY_ROWS]
    chosen, keys = [start], code_keys([data.codes[space.features[start]].take(rows)], len(rows))
    while len(chosen) < 12:
        first, second, n_keys, n_single = pair_up(keys, rows)
        if len(first) < 50 or n_single > 0.3 * n_keys:
            return []
        if len(chosen) > 1 and data.n_rows * by_chance[chosen].prod() < 0.02 * len(rows) / n_keys:
            is_fine = len(rows) / n_keys <= math.sqrt(data.n_rows) / 2
            return chosen if is_fine and label_excess(data.labels, first, second, np.roll(second, 1)) > 0.2 else []
        agree = share_agreeing(data.codes, space.features, first[:4000], second[:4000])
        excess = (agree - by_chance) / (1 - by_chance + 1e-9)
        is_clear = agree - by_chance > 5 * np.sqrt((by_chance + 1e-3) / len(first[:4000]))
        # A column that follows from the others adds nothing, unless the key is all but rare already.
        is_new = (agree < 0.999) | (data.n_rows * by_chance[chosen].prod() < 0.5 * len(rows) / n_keys)
        is_new[chosen] = False
        if not (is_clear & is_new).any():
            return []
        chosen.append(int(np.where(is_clear & is_new, excess - 0.2 * excess * by_chance, -1).argmax()))
        keys = (keys + data.codes[space.features[chosen[-1]]].take(rows)) * MIX
    return []


def find_regions(probe: Probe, space: Space) -> Grouping | None:
    pairs = _equal_amounts(probe, space) or _close_neighbours(space)
    return _regions(probe.rows, space, pairs) if pairs else None


def suspect_regions(rows: Rows, space: Space) -> Grouping | None:
    """If a row's label is that of its nearest neighbour, but hardly that of the next few. A model must confirm it."""
    if not space.names or space.data.n_rows < FEWEST_ROWS:
        return None
    own, nearest, farther, _ = _neighbours(space, 200)
    anyone = np.random.default_rng(0).integers(space.data.n_rows, size=farther.size).reshape(farther.shape)
    near, far = (label_excess(space.data.labels, own, others, anyone) for others in (nearest, farther))
    return _regions(rows, space, (own[0], nearest[0])) if near > 0.35 and far < 0.4 * near else None


def _regions(rows: Rows, space: Space, pairs: tuple[Array, Array]) -> Grouping:
    # Regions are laid out along the columns in which the rows of one entity differ least.
    weights = (space.distances(*pairs) + 0.05) ** -3 / space.usual
    chosen = np.argsort(-weights * space.usual, kind="stable")[:REGION_COLUMNS].tolist()
    columns, (positions, starts) = tuple(space.names[place] for place in chosen), space.positions
    n_rows = space.data.n_rows
    centres = np.random.default_rng(0).choice(n_rows, int(np.clip(math.sqrt(n_rows) / 3, 25, 256)), replace=False)
    own_positions = [positions[starts[place] : starts[place + 1]] for place in chosen]
    of_centres = np.array([own[rows.codes[name][centres]] for own, name in zip(own_positions, columns, strict=True)])

    def keys(rows: Rows) -> Array:
        found = np.empty(rows.data.n_rows, np.uint64)
        for start in range(0, len(found), 65_536):
            codes = (rows.codes[name][start : start + 65_536] for name in columns)
            points = np.array([own[part] for own, part in zip(own_positions, codes, strict=True)])
            nearest_centres(points, of_centres, weights[chosen].astype(np.float32), found[start : start + 65_536])
        return found

    why = f"rows that are nearly equal in {', '.join(columns[:3])} seem to be of one entity, though there is no id"
    return Grouping("similar rows", why, columns, keys)


def _equal_amounts(probe: Probe, space: Space) -> tuple[Array, Array] | None:
    """Rows that have the very same amount, if their labels agree more than where the amounts are only close."""
    best, most = None, 0.0
    for name in probe.fine:
        if name in space.names and not probe.rows.features[name].kind.categorical:
            repeats = probe.repeats(name)
            common = repeats.share > 0.25 * len(probe.picked) / probe.rows.n_table_rows
            is_fine = repeats.n_values**2 >= 4 * len(probe.picked)
            excess = label_excess(space.data.labels, *repeats[:3]) if common and is_fine else 0.0
            if excess > max(most, 0.2 if repeats.share > 0.6 else 0.3):
                best, most = (repeats.first, repeats.second), excess
    return best


def _close_neighbours(space: Space) -> tuple[Array, Array] | None:
    """Rows and their nearest neighbours, if these are much nearer than the other rows would lead one to expect.

    Among rows that are spread evenly, closeness falls by the same amount each time that the number of neighbours
    doubles. Among entities, it falls faster at first.
    """
    if sum(len(own) > 40 for own in space.shares) < 3 or space.data.n_rows < FEWEST_ROWS:
        return None
    for count, least in ((12, 1.1), (40, 1.25), (160, 1.4)):  # A few rows clear most tables.
        own, nearest, farther, (inner, outer) = _neighbours(space, count)
        if inner <= least * outer or not outer:
            return None
    return (own[0], nearest[0]) if label_excess(space.data.labels, own[0], nearest[0], farther[0]) else None


def _neighbours(space: Space, count: int) -> tuple[Array, Array, Array, Array]:
    """Thrice [repeat, row]: some rows, their nearest neighbours, and farther ones. Then how fast closeness falls."""
    n_rows, shares = min(space.data.n_rows, SEARCHED_ROWS), np.concatenate(space.shares)
    many, slopes, found = max(20, int(math.sqrt(n_rows) / 2)), [], []
    for row in np.random.default_rng(count).choice(n_rows, count, replace=False).tolist():
        scores = -closeness(space.data.codes, space.features, *space.positions, shares, row, n_rows)
        near = np.argpartition(scores, 8 * many)[: 8 * many + 1]
        near = near[scores[near].argsort(kind="stable")]
        slopes.append(np.diff(scores[near[[0, many, -1]]]) / np.log([many, 8]))
        found.append([[row] * 8, [near[0]] * 8, near[many : many + 8]])
    own, nearest, farther = np.array(found).transpose(1, 2, 0)
    return own, nearest, farther, np.median(slopes, axis=0)


@kernel
def pair_up(keys: Array, rows: Array) -> tuple[Array, Array, int, int]:
    """Each row with the last earlier one of its key. Also the number of keys, and of those that have one row."""
    bits = 4
    while 1 << bits < 2 * len(keys):
        bits += 1
    last, paired = np.zeros(1 << bits, np.int32), np.zeros(1 << bits, np.bool_)
    first, second = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
    n_pairs, n_repeated = 0, 0
    for i in range(len(keys)):
        slot = np.int64(keys[i] * MIX >> np.uint64(64 - bits))
        while last[slot] and keys[last[slot] - 1] != keys[i]:
            slot = (slot + 1) & (len(last) - 1)
        if last[slot]:
            first[n_pairs], second[n_pairs] = rows[last[slot] - 1], rows[i]
            n_pairs, n_repeated = n_pairs + 1, n_repeated + (not paired[slot])
            paired[slot] = True
        last[slot] = i + 1
    return first[:n_pairs], second[:n_pairs], len(keys) - n_pairs, len(keys) - n_pairs - n_repeated


@kernel
def share_agreeing(codes: Array, features: Array, first: Array, second: Array) -> Array:
    shares = np.zeros(len(features))
    for place in range(len(features)):
        column, count = codes[features[place]], 0
        for pair in range(len(first)):
            count += column[first[pair]] == column[second[pair]]
        shares[place] = count / len(first)
    return shares


@kernel
def closeness(
    codes: Array, features: Array, positions: Array, starts: Array, shares: Array, row: int, n_rows: int
) -> Array:
    """Of each of the first rows to this one: minus the log of the chance to be so close, summed over the features."""
    scores, of_code = np.zeros(n_rows, np.float32), np.empty(len(positions), np.float32)
    for place in range(len(features)):
        column, start = codes[features[place]], starts[place]
        own = start + column[row]
        for code in range(starts[place + 1] - start):
            chance = 2 * abs(positions[start + code] - positions[own]) + shares[own] + 1e-9
            of_code[code] = -math.log(chance) if chance < 1 else 0
        for other in range(n_rows):
            scores[other] += of_code[column[other]]
    scores[row] = 0
    return scores


@kernel
def nearest_centres(points: Array, centres: Array, weights: Array, out: Array) -> None:
    """For `points[feature, row]` and `centres[feature, centre]`, counted from 1."""
    least, distances = np.empty(len(out), np.float32), np.empty(len(out), np.float32)
    for centre in range(centres.shape[1]):
        distances[:] = 0
        for feature in range(len(weights)):
            own, middle, weight = points[feature], centres[feature, centre], weights[feature]
            for row in range(len(out)):
                distances[row] += weight * min(np.float32(1), abs(own[row] - middle))
        for row in range(len(out)):
            if not centre or distances[row] < least[row]:
                least[row], out[row] = distances[row], centre + 1
