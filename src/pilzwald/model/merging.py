"""Merging tables into as few as give the same sum."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.model.features import MISSING
from pilzwald.model.terms import Bins, TableTerm

MOST_TRIED = 4  # Hosts for each table, so that export stays linear.
CELLS_OF_A_TERM = 16  # An index costs about as many bytes as so many cells.


class PointsTable(NamedTuple):
    axes: tuple[Bins, ...]
    points: Array  # With one axis for each of `axes`.


def points_table(term: TableTerm) -> PointsTable:
    """For one output, with its features in order."""
    order = sorted(range(len(term.bins)), key=term.bins.__getitem__)
    return PointsTable(tuple(term.bins[axis] for axis in order), term.points.reshape(term.shape).transpose(order))


def merged(tables: Iterable[PointsTable]) -> list[PointsTable]:
    """Add each table into one that has all its features, wherever the sum is no longer than the two."""
    hosts: list[PointsTable] = []
    holders: dict[int, int] = {}  # For a feature, a bit for each host that has it.
    for table in sorted(tables, key=lambda table: -len(table.axes)):
        able = -1
        for bins in table.axes:
            able &= holders.get(bins.feature, 0)
        for _ in range(min(MOST_TRIED, able.bit_count())):
            place = able.bit_length() - 1
            able ^= 1 << place
            if joint := _joint(hosts[place], table):
                hosts[place] = joint
                break
        else:
            for bins in table.axes:
                holders[bins.feature] = holders.get(bins.feature, 0) | 1 << len(hosts)
            hosts.append(table)
    return hosts


def _joint(host: PointsTable, guest: PointsTable) -> PointsTable | None:
    own = {bins.feature: bins for bins in guest.axes}
    finer = {axis: _refined(bins, own[bins.feature]) for axis, bins in enumerate(host.axes) if bins.feature in own}
    axes, cells = list(host.axes), host.points.size
    for axis, (bins, _, _) in finer.items():
        cells = cells // axes[axis].size * bins.size
        axes[axis] = bins
    if cells > host.points.size + guest.points.size + CELLS_OF_A_TERM or any(bins.size > 255 for bins in axes):
        return None
    first, second = host.points, guest.points
    for place, (axis, (_, of_host, of_guest)) in enumerate(finer.items()):
        first, second = first.take(of_host, axis), second.take(of_guest, place)
    spread = [bins.size if axis in finer else 1 for axis, bins in enumerate(axes)]
    return PointsTable(tuple(axes), first + second.reshape(spread))


@lru_cache(maxsize=1024)
def _refined(first: Bins, second: Bins) -> tuple[Bins, Array, Array]:
    """The bins that part what either parts, and for each of them its bin in the first and in the second."""
    pairs = first.array().astype(np.intp) * second.size + second.array()
    found = np.flatnonzero(np.bincount(pairs[1:]))
    if pairs[MISSING] not in found:
        found = np.append(found, pairs[MISSING])
    numbers = np.zeros(first.size * second.size, np.uint8)
    numbers[found] = np.arange(len(found))
    return Bins(first.feature, len(found), numbers[pairs].tobytes()), found // second.size, found % second.size
