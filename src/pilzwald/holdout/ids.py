"""Finding the column that names the entity, and those that only count the rows."""

import math
from collections.abc import Collection, Sequence
from functools import reduce

import numpy as np

from pilzwald.data.values import read_numbers
from pilzwald.holdout import names
from pilzwald.holdout.pairs import Space, label_excess
from pilzwald.holdout.probe import FEWEST_VALUES, Probe
from pilzwald.holdout.rows import ALONE, MIX, Grouping, Rows, value_keys
from pilzwald.model.features import FIRST_CATEGORY, Kind


def id_grouping(columns: Sequence[str], why: str) -> Grouping:
    def keys(rows: Rows) -> np.ndarray:
        each = [value_keys(rows.column(name)) for name in columns]
        joined = reduce(lambda one, other: one * MIX + other, each)
        joined[np.logical_or.reduce([own == ALONE for own in each])] = ALONE
        return joined

    return Grouping(" and ".join(columns), why, tuple(columns), keys)


def find_id(probe: Probe, space: Space, times: Sequence[str], insisted: Collection[str]) -> Grouping | None:
    """`times` may be the time. The user has `insisted` on learning from some columns."""
    found = [
        (evidence[0], probe.repeats(name).share, evidence[1], name)
        for name in [*probe.unused, *probe.fine]
        if name not in insisted and name not in times and (evidence := _evidence(probe, space, name, times))
    ]
    if not found:
        return None
    *_, why, name = max(found)
    return id_grouping([name], why)


def _evidence(probe: Probe, space: Space, name: str, times: Sequence[str]) -> tuple[int, str] | None:
    """How strong it is, and in words. A feature needs more of it, since as the id it is no longer learnt from."""
    feature = probe.rows.features.get(name)
    if not probe.is_whole(name) or (feature and names.is_category(name)):
        return None
    repeats, root = probe.repeats(name), math.sqrt(probe.rows.n_table_rows)
    # With more rows for each value than there are values, it is a category such as a shop.
    enough = max(FEWEST_VALUES, min(root, len(probe.picked) / 4) / (4 if names.is_id(name) else 1))
    if repeats.n_values < enough or len(repeats.first) < 5:
        return None
    if names.is_entity(name):
        return 4, "it is named like an id, and its values repeat"
    for time in times:
        by_chance = probe.share_equal(time, repeats.first, repeats.neighbour)
        if by_chance * len(repeats.first) >= 10 and probe.share_equal(time, *repeats[:2]) <= by_chance / 10:
            return 3, f"its values repeat, once for each {time}"
    excess = label_excess(probe.rows.data.labels, *repeats[:3])
    if feature is None:
        if excess or names.is_id(name) or space.likeness(name, repeats) > 0.15:
            return 1, "its values repeat in rows that are alike"
        return None
    repeated = repeats.share > 0.7 or len(probe.picked) < probe.rows.n_table_rows / 4
    if excess > 0.12 and repeated and not _is_amount(space, probe, name) and space.likeness(name, repeats) > 0.12:
        return 2, "its values repeat in rows that are alike"
    counts = np.array(feature.counts[FIRST_CATEGORY:], float)
    if feature.kind is Kind.TEXT and repeats.n_values >= 50 and counts @ counts <= 4 * counts.sum():
        return 0, "each of its values has just a few rows"
    return None


def _is_amount(space: Space, probe: Probe, name: str) -> bool:
    """Ids are handed out one after another, so they lie about evenly. Amounts thin out, and go with other columns."""
    if probe.rows.features[name].kind.categorical:
        return False
    repeats, others = probe.repeats(name), np.array(space.names) != name
    low, middle, high = np.nanquantile(probe.values(name), [0.05, 0.5, 0.95])
    is_skewed = not names.is_id(name) and not 0.3 < (middle - low) / (high - low + 1e-9) < 0.7
    return is_skewed or bool(space.distances(repeats.first, repeats.neighbour)[others].min(initial=1) < 0.3)


def counts_rows(probe: Probe, name: str) -> bool:
    """Whole numbers that are all different, though they lie so close that chance would have repeated some."""
    feature = probe.rows.features[name]
    if feature.kind is not Kind.NUMBER or max(feature.counts[1:]) > 3 * sum(feature.counts) / feature.n_codes:
        return False
    if probe.repeats(name).n_values < 0.95 * len(probe.picked):
        return False
    if not probe.is_whole(name):
        return False
    values = read_numbers(probe.rows.column(name))
    values = np.sort(values[~np.isnan(values)])
    steps = np.diff(values)
    by_chance = len(values) / max(1, np.median(steps)) / 2
    return bool(by_chance >= 25 and np.count_nonzero(steps == 0) <= by_chance / 50)
