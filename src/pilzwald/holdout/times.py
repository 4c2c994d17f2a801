"""The column that says when each row was, and the split into earlier and latest rows."""

import re
from dataclasses import replace
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.dates import SECONDS_A_DAY
from pilzwald.data.kinds import infer_kind
from pilzwald.data.values import read_ordered
from pilzwald.errors import PilzwaldError
from pilzwald.holdout import names
from pilzwald.holdout.pairs import find_repeats, label_excess
from pilzwald.holdout.probe import Probe
from pilzwald.holdout.rows import ALONE, Grouping, Rows
from pilzwald.model.features import Kind
from pilzwald.model.forest import NAMED_TIME

LATEST_SHARE = 0.2
GAP_SHARE = 0.1  # Of the rows. A label looks ahead, so those just before the latest dates already tell of them.
SPELLS = 40
NEVER = 10**11  # Seconds since 1970: the year 5138.
_DAYS = {"hour": 1 / 24, "h": 1 / 24, "day": 1, "d": 1, "week": 7, "w": 7, "month": 30, "year": 365}


class Time(NamedTuple):
    name: str
    kind: Kind
    why: str
    is_feature: bool = False  # It only may be the time, so it is still learnt from.


class Split(NamedTuple):
    earlier: Array
    latest: Array
    last_earlier: float
    first_latest: float


def named_time(rows: Rows, name: str, kind: Kind | None) -> Time:
    column = rows.column(name)
    kind = kind or infer_kind(column._replace(table=replace(column.table, typed=False)))
    if kind is None or kind.categorical:
        raise PilzwaldError(
            f'The time "{name}" should hold dates, times or numbers, but holds {kind or column.values.type}.'
        )
    return Time(name, kind, NAMED_TIME)


def candidates(probe: Probe) -> list[str]:
    """Dates, and numbers that are named like a time. Those with a fitting name come first, then the coarsest."""
    found = [
        name
        for name in [*probe.rows.features, *probe.unused]
        if (kind := probe.kind(name))
        and (kind.temporal or (kind is Kind.NUMBER and names.is_time(name) and probe.is_whole(name)))
    ]
    found = [name for name in sorted(found, key=lambda name: not names.is_time(name))[:8] if _n_values(probe, name) > 1]
    return sorted(found, key=lambda name: (not names.is_time(name), _n_values(probe, name)))


def find_time(probe: Probe, options: list[str], keys: Array | None, has_id: bool, rows_repeat: bool) -> Time | None:
    """`keys` are those of true entities. If `rows_repeat`, there are entities, though they may have no keys."""
    own = np.zeros(len(probe.picked), np.uint64) if keys is None else keys[probe.picked]
    first, second, *_ = find_repeats(np.where(own == ALONE, np.nan, entity_ranks(own)), probe.picked)
    for name in options:
        kind, values = _kind(probe, name), probe.values(name)
        is_coarse, is_named = 10 * _n_values(probe, name) <= len(values), names.is_time(name)
        if names.is_snapshot(name):
            return Time(name, kind, "it is named like the date of a snapshot")
        if len(first) and (is_named or is_coarse):
            equal, by_chance = (probe.share_equal(name, first, rows) for rows in (second, np.roll(second, 1)))
            if equal <= (0.25 if is_named and kind.temporal else by_chance / 10) and (
                is_named or by_chance * len(first) >= 3
            ):
                # A month or a week of the year comes again, and may be learnt from.
                is_sure = kind.temporal or (has_id and (np.nanmax(values) > 53 or "period" in name.lower()))
                return Time(
                    name, kind, "the rows of one entity differ in it", not is_sure and name in probe.rows.features
                )
        if kind.temporal and rows_repeat and is_coarse and is_named:
            return Time(name, kind, "it is named like the date of a snapshot")
    for name in options:
        values, kind = probe.values(name)[probe.picked.argsort()], _kind(probe, name)
        if kind.temporal and _n_values(probe, name) > 2:
            if names.is_time(name):
                return Time(name, kind, "it is named like the date of each row", name in probe.rows.features)
            if (np.diff(values) >= 0).all():
                return Time(name, kind, "the rows are in its order", name in probe.rows.features)
    return None


def find_spells(rows: Rows, time: Time) -> Grouping | None:
    """Stretches of time, if rows that follow each other closely have the same label far more often than others."""
    times, labels = _times(rows, time), rows.data.labels
    known = np.random.default_rng(0).permutation(np.flatnonzero(np.isfinite(times)))
    order = known[times[known].argsort(kind="stable")]
    edges, lag = np.unique(times[order[len(order) // SPELLS :: max(1, len(order) // SPELLS)]]), len(order) // 10
    if len(edges) < SPELLS / 4 or label_excess(labels, order[:-lag], order[1 : 1 - lag], order[lag:]) < 0.15:
        return None

    def keys(own: Rows) -> Array:
        return edges.searchsorted(_times(own, time), "right").astype(np.uint64) + np.uint64(1)

    return Grouping(f"stretches of {time.name}", "rows that are close in time have the same label", (time.name,), keys)


def _times(rows: Rows, time: Time) -> Array:
    """NaN also for dates such as 9999-12-31, which stand for none."""
    times = read_ordered(rows.column(time.name), time.kind)
    return np.where((times < NEVER) | (not time.kind.temporal), times, np.nan)


def entity_ranks(keys: Array) -> Array:
    return np.unique(keys, return_inverse=True)[1]


def _kind(probe: Probe, name: str) -> Kind:
    return probe.kind(name) or Kind.NUMBER


def _n_values(probe: Probe, name: str) -> int:
    return probe.repeats(name).n_values


def read_gap(gap: Any, time: Time) -> float | None:
    """In seconds, or in the units of a time that is a number. A plain number beside dates counts days."""
    if gap is None:
        return None
    text = f"{gap.total_seconds() / SECONDS_A_DAY:f} days" if isinstance(gap, timedelta) else str(gap)
    match = re.fullmatch(rf"(\d+\.?\d*) *(?:({'|'.join(_DAYS)})s?)?", text.strip().lower())
    if match and time.kind.temporal:
        return float(match[1]) * _DAYS[match[2] or "day"] * SECONDS_A_DAY
    if match and not match[2]:
        return float(match[1])
    like = 'a length of time such as "28 days"' if time.kind.temporal else f'a plain number, as "{time.name}" is'
    raise PilzwaldError(f"The gap is {gap!r:.60}, but should be {like}.")


def split_by_time(rows: Rows, time: Time, gap: float | None) -> Split:
    """The latest dates are whole dates, with about a fifth of the rows. Rows without a time are on neither side."""
    times = _times(rows, time)
    known = np.flatnonzero(np.isfinite(times))
    if not len(known):
        raise PilzwaldError(f'The time "{time.name}" is missing in every row.')
    dates, of_row = np.unique(times[known], return_inverse=True)
    if len(dates) < 2:
        raise PilzwaldError(f'The time "{time.name}" is the same in every row, so no later rows can be held back.')
    # A sample's weights undo its draw.
    masses = np.bincount(of_row, rows.data.row_weights[known] if rows.data.population else None)
    before = (masses.cumsum() - masses) / masses.sum()
    first = max(1, int(np.abs(before - (1 - LATEST_SHARE)).argmin()))
    if gap is None:
        last = max(0, int(np.abs(before[: first + 1] - (before[first] - GAP_SHARE)).argmin()) - 1)
    else:
        last = min(first, int(dates.searchsorted(dates[first] - gap, "right"))) - 1
    earlier, latest = known[of_row <= last], known[of_row >= first]
    if last < 0:
        raise PilzwaldError(f'The gap leaves no rows before the latest dates of "{time.name}". Choose a shorter one.')
    if not rows.data.varies(earlier):
        raise PilzwaldError(f'The rows before the latest dates of "{time.name}" all have the same target.')
    return Split(earlier, latest, float(dates[last]), float(dates[first]))
