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


def find_structure(
    rows: Rows, asked: Asked, unused: Collection[str], kinds: Mapping[str, Kind], insisted: Collection[str]
) -> Structure:
    """`unused` columns are in the table, but no features. The user has `insisted` on learning from some others."""
    probe = Probe(rows, [name for name in unused if name not in asked.columns])
    time = times.named_time(rows, asked.time, kinds.get(asked.time)) if isinstance(asked.time, str) else None
    grouping = _named_id(rows, asked.id) if isinstance(asked.id, tuple) else None
    left_out, searched = {}, rows.data.n_rows >= FEWEST_ROWS
    options = [time.name] if time else [name for name in times.candidates(probe) if searched]
    if searched:
        counters = [name for name in probe.fine if name not in insisted and counts_rows(probe, name)]
        left_out = dict.fromkeys(counters if len(counters) < len(rows.features) else [], ROW_NUMBER)
    space = Space.of(
        rows.data, rows.features.keys() - left_out.keys() - {name for name in options if names.is_time(name)}
    )
    if searched and asked.id is None and (grouping := find_id(probe, space, options, insisted)):
        left_out |= {name: THE_ID for name in grouping.columns if name in rows.features}
    groups = None if grouping else regrouped(rows)
    has_id, keys = grouping is not None, grouping.keys(rows) if grouping else None
    entity_keys = keys
    if searched and not grouping and not groups and asked.id is not False:
        space = Space.of(rows.data, set(space.names) - _of_categories(probe, space))
        if space.names and (grouping := find_constant_columns(space)):
            entity_keys = keys = grouping.keys(rows)
        # Columns that are only constant for a while would cut an entity in pieces, so regions are safer.
        if space.names and (regions := find_regions(probe, space)):
            grouping, keys = regions, regions.keys(rows)

    if asked.time is None:
        taken = grouping.columns if grouping else ()
        options = [name for name in options if name not in insisted and name not in taken]
        time = times.find_time(probe, options, entity_keys, has_id, grouping is not None)
        if time and not time.is_feature and time.name in rows.features:
            left_out[time.name] = THE_TIME
    if groups:
        rows, grouping = groups
    rows = rows.without(left_out)
    if keys is None and asked.id is not False and rows.features:
        grouping = grouping if groups else find_copies(rows.data)
        keys = grouping.keys(rows) if grouping else None
    return Structure(with_entities(rows, keys), grouping if keys is not None else None, time, left_out, keys)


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
    return grouping if n_ids < len(known) or rows.data.whole else None


def _of_categories(probe: Probe, space: Space) -> set[str]:
    """A shop's own columns, such as its size, repeat together because the shop does. They are no sign of an entity."""
    found: set[str] = set()
    for name in filter(names.is_category, probe.fine):
        first, second, *_ = repeats = probe.repeats(name)
        if len(first) and probe.is_whole(name) and repeats.share > 0.5:
            found.update(np.array(space.names)[space.distances(first, second) < 0.02].tolist())
    return found
