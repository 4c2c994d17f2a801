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

FEWEST_NAMED = 8  # Codes of a column that is named like an id. Fewer could not fill the folds.
MOST_ROWS_EACH = 40  # With more, a value that only sways the label is taken for a category.


def id_grouping(columns: Sequence[str], why: str) -> Grouping:
    def keys(rows: Rows) -> np.ndarray:
        each = [value_keys(rows.column(name)) for name in columns]
        joined = reduce(lambda one, other: one * MIX + other, each)
        joined[np.logical_or.reduce([own == ALONE for own in each])] = ALONE
        return joined

    return Grouping(" and ".join(columns), why, tuple(columns), keys, is_exact=True)


def find_id(probe: Probe, space: Space, times: Sequence[str], insisted: Collection[str]) -> Grouping | None:
    """`times` may be the time. The user has `insisted` on learning from some columns."""
    few = (
        name for name, own in probe.rows.features.items() if own.n_codes >= FEWEST_NAMED and names.is_entity_id(name)
    )
    found = [
        (evidence[0], probe.repeats(name).share, evidence[1], name)
        for name in dict.fromkeys([*probe.unused, *probe.fine, *few])
        if name not in insisted and name not in times and (evidence := _evidence(probe, space, name, times))
    ]
    if not found:
        return None
    *_, why, name = max(found)
    return id_grouping([name], why)


def _evidence(probe: Probe, space: Space, name: str, times: Sequence[str]) -> tuple[int, str] | None:
    """How strong it is, and in words. A feature needs more of it, since as the id it is no longer learnt from."""
    feature = probe.rows.features.get(name)
    if not probe.is_whole(name) or len((repeats := probe.repeats(name)).first) < 5:
        return None
    if names.is_entity_id(name):
        return 4, "it is named like an id, and its values repeat"
    # With more rows for each value than there are values, it is a category such as a shop, unless the label lasts.
    n_rows, excess = probe.rows.n_table_rows, label_excess(probe.rows.data.labels, *repeats[:3])
    is_fine = repeats.n_values >= max(FEWEST_VALUES, min(math.sqrt(n_rows), len(probe.picked) / 4))
    may_be_id, label_lasts = is_fine and not (feature and names.is_category(name)), excess > 0.6
    for time in times if may_be_id or label_lasts else ():
        if probe.is_once_for_each(time, name):
            return 3, f"its values repeat, once for each {time}"
    if not may_be_id:
        return None
    if names.is_entity(name):
        return 4, "it is named like an id, and its values repeat"
    if feature is None:
        is_like = excess or names.is_id(name) or space.likeness(name, repeats) > 0.15
        return (1, "its values repeat in rows that are alike") if is_like else None
    repeated = repeats.share > 0.7 or len(probe.picked) < n_rows / 4
    is_telling = label_lasts or (excess > 0.12 and n_rows <= MOST_ROWS_EACH * repeats.n_values)
    if is_telling and repeated and not _is_amount(space, probe, name) and space.likeness(name, repeats) > 0.12:
        return 2, "its values repeat in rows that are alike"
    counts = np.array(feature.counts[FIRST_CATEGORY:], float)
    if feature.kind is Kind.TEXT and (counts == 1).sum() >= 0.3 * counts.sum() and counts @ counts <= 4 * counts.sum():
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
    """Whole numbers that rise steadily from row to row, or that all differ where chance would have repeated some."""
    feature = probe.rows.features[name]
    if feature.kind is not Kind.NUMBER or max(feature.counts[1:]) > 4 * sum(feature.counts) / feature.n_codes:
        return False
    if probe.repeats(name).n_values < 0.5 * len(probe.picked) or not probe.is_whole(name) or names.is_rank(name):
        return False
    values = read_numbers(probe.rows.column(name))
    values = values[~np.isnan(values)]
    rises = np.diff(values)[np.diff(values) > 0]
    if len(rises) >= 0.8 * len(values) and np.quantile(rises, 0.99) <= 10 * np.median(rises):
        return True
    steps = np.diff(np.sort(values))
    by_chance = len(values) / max(1, np.median(steps)) / 2
    return bool(by_chance >= 25 and np.count_nonzero(steps == 0) <= by_chance / 50)
