"""What a table's rows are: of which entities, and of what time. The user may say, and else the table must show."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.errors import PilzwaldError
from pilzwald.holdout import names, times
from pilzwald.holdout.copies import find_copies
from pilzwald.holdout.counts import regrouped
from pilzwald.holdout.ids import counts_rows, find_id, id_grouping
from pilzwald.holdout.pairs import Space
from pilzwald.holdout.probe import FEWEST_ROWS, Probe
from pilzwald.holdout.rows import ALONE, Grouping, Rows, entity_numbers
from pilzwald.holdout.similar import find_constant_columns, find_regions
from pilzwald.holdout.times import Time
from pilzwald.model.features import Kind
from pilzwald.model.forest import NAMED_ID

THE_ID, THE_TIME, ROW_NUMBER = "the id", "the time", "it only counts the rows"


class Asked(NamedTuple):
    """None leaves it to the table, and False says that there is none."""

    id: tuple[str, ...] | bool | None = None
    time: str | bool | None = None
    gap: Any = None
    weight: str = ""  # The name of the weights.

    @property
    def columns(self) -> dict[str, str]:
        """Those that were named, with their part."""
        ids = dict.fromkeys(self.id, THE_ID) if isinstance(self.id, tuple) else {}
        return ids | ({self.time: THE_TIME} if isinstance(self.time, str) else {})


class Structure(NamedTuple):
    rows: Rows  # With their entities, and without the features that are left out.
    grouping: Grouping | None
    time: Time | None
    left_out: dict[str, str]
    keys: Array | None  # The grouping's, for each row.
    may_hide_entities: Collection[str] = ()  # Where none were found, the features in which they still may be.

    def regrouped(self, grouping: Grouping) -> "Structure":
        keys = grouping.keys(self.rows)
        return self._replace(rows=with_entities(self.rows, keys), grouping=grouping, keys=keys, may_hide_entities=())


def find_structure(
    rows: Rows, asked: Asked, unused: Collection[str], kinds: Mapping[str, Kind], insisted: Collection[str]
) -> Structure:
    """`unused` columns are in the table, but no features. The user has `insisted` on learning from some others."""
    probe, searched = (
        Probe(rows, [name for name in unused if name not in asked.columns]),
        rows.data.n_rows >= FEWEST_ROWS,
    )
    time = times.named_time(rows, asked.time, kinds.get(asked.time)) if isinstance(asked.time, str) else None
    options = [time.name] if time else times.candidates(probe) if searched else []
    counters = [name for name in probe.fine if searched and name not in insisted and counts_rows(probe, name)]
    left_out = dict.fromkeys(counters if len(counters) < len(rows.features) else [], ROW_NUMBER)
    space = Space.of(
        rows.data, rows.features.keys() - left_out.keys() - {*(name for name in options if names.is_time(name))}
    )

    grouping = _named_id(rows, asked.id) if isinstance(asked.id, tuple) else None
    groups = None if grouping else regrouped(_copy_without(rows, left_out) if left_out else rows, asked.weight)
    is_open = searched and not groups and asked.id is not False
    if is_open and asked.id is None and (grouping := find_id(probe, space, options, insisted)):
        left_out |= {name: THE_ID for name in grouping.columns if name in rows.features}
    has_id, exact, free = grouping is not None, grouping, []
    if is_open and not grouping:
        space = Space.of(rows.data, set(space.names) - _of_categories(probe, space))
        free, exact = space.names, find_constant_columns(space) if space.names else None
        # Columns that are only constant for a while would cut an entity in pieces, so regions are safer.
        grouping = (find_regions(probe, space) if space.names else None) or exact
    keys = exact.keys(rows) if exact else None
    if asked.time is None:
        options = [
            name for name in options if name not in insisted and name not in (grouping.columns if grouping else ())
        ]
        time = times.find_time(probe, options, keys, has_id, grouping is not None)
        if time and not time.is_feature and time.name in rows.features:
            left_out[time.name] = THE_TIME

    rows, grouping = groups or (rows, grouping)
    rows, free = rows.without(left_out), [] if grouping else free
    if not grouping and not groups and asked.id is not False and rows.features:
        grouping = (times.find_spells(rows, time) if time and searched else None) or find_copies(rows.data)
    keys = keys if grouping is exact else grouping.keys(rows) if grouping else None
    return Structure(with_entities(rows, keys), grouping, time, left_out, keys, free)


def _copy_without(rows: Rows, names: Collection[str]) -> Rows:
    """Only a table with weights can be one of groups."""
    return rows if rows.data.weights is None else rows.take(np.arange(rows.data.n_rows)).without(names)


def with_entities(rows: Rows, keys: Array | None) -> Rows:
    return rows if keys is None else replace(rows, data=replace(rows.data, entities=entity_numbers(keys.copy())))


def _named_id(rows: Rows, columns: tuple[str, ...]) -> Grouping | None:
    """None if no value repeats. The rows may then still be copies of one another."""
    grouping = id_grouping(columns, NAMED_ID)
    keys = grouping.keys(rows)
    known = keys[keys != ALONE]
    if not len(known):
        raise PilzwaldError(f'The id "{grouping.by}" is missing in every row.')
    n_ids = len(np.unique(known))
    if n_ids == 1 and len(known) == len(keys):
        raise PilzwaldError(f'The id "{grouping.by}" is the same in every row, so no rows can be held back.')
    if len(known) < 0.95 * len(keys):
        grouping = grouping._replace(
            why=f"{NAMED_ID}, but {1 - len(known) / len(keys):.0%} of the rows lack it and stand alone"
        )
    return grouping if n_ids < len(known) or rows.data.population else None


def _of_categories(probe: Probe, space: Space) -> set[str]:
    """A shop's own columns, such as its size, repeat together because the shop does. They are no sign of an entity."""
    found: set[str] = set()
    for name in probe.fine:
        if not (names.is_category(name) or probe.rows.features[name].kind.categorical):
            continue
        first, second, *_ = repeats = probe.repeats(name)
        if len(first) and probe.is_whole(name) and repeats.share > 0.5:
            found.update(np.array(space.names)[space.distances(first, second) < 0.02].tolist())
    return found
