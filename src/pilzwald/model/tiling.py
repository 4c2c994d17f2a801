"""Covering each branch of a node with a few tiles, which do not overlap.

A *tile* is a set of cells that one AND of conditions describes. A model of many classes has
hundreds of thousands of cells, so all its nodes are tiled at once.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.model.features import Feature
from pilzwald.model.terms import Node


class Tiles(NamedTuple):
    """In the order of their first cells. Cells are counted over all nodes."""

    nodes: Array  # [tile]
    branches: Array  # [tile]
    bins: Array  # [tile, axis] a bit for each bin inside. Past a node's own axes it means nothing.
    of_cell: Array  # [cell]


def tile(features: Sequence[Feature], nodes: Sequence[Node]) -> Tiles:
    """Start with a tile for each cell, and join them along one axis after another, the last first."""
    sizes, ordered = _axes(features, nodes)
    owners = np.repeat(np.arange(len(nodes)), sizes.prod(axis=1))
    branches = np.concatenate([node.branch_of_cell for node in nodes])
    keys, n_bits = _cell_keys(sizes, owners, branches)
    widths = sizes.max(axis=0).tolist()
    of_cell = firsts = np.arange(len(keys))
    for axis, width in reversed(list(enumerate(widths))):
        order = keys.argsort()
        keys, firsts = keys[order], firsts[order]
        rest, own = keys >> width, keys & (1 << width) - 1
        # A range must have no hole. Categories and the missing bin go with anything.
        is_range = own >> ordered[owners[firsts], axis] == 0
        is_new = np.append(True, (rest[1:] != rest[:-1]) | (is_range[1:] & (own[1:] >> 1 != own[:-1])))
        starts, joined = np.flatnonzero(is_new), np.empty_like(order)
        joined[order] = is_new.cumsum() - 1
        # This axis moves to the top of the key, which leaves the next one at the bottom.
        keys = np.bitwise_or.reduceat(own, starts) << n_bits - width | rest[starts]
        of_cell, firsts = joined[of_cell], firsts[starts]
    order = firsts.argsort()
    keys, firsts = keys[order], firsts[order]
    bins = [keys >> n_bits - sum(widths[: axis + 1]) & (1 << width) - 1 for axis, width in enumerate(widths)]
    return Tiles(owners[firsts], branches[firsts], np.column_stack(bins), order.argsort()[of_cell])


def _axes(features: Sequence[Feature], nodes: Sequence[Node]) -> Array:
    """Twice [node, axis]: the number of bins, and how many of them are ranges."""
    most = max(len(node.bins) for node in nodes)
    axes = [
        [(size, 0 if features[feature].kind.categorical else of_code[-1] + 1) for feature, size, of_code in node.bins]
        + [(1, 0)] * (most - len(node.bins))
        for node in nodes
    ]
    return np.array(axes).transpose(2, 0, 1)


def _cell_keys(sizes: Array, owners: Array, branches: Array) -> tuple[Array, int]:
    """One number for each cell, and its length in bits: its node and branch, then for each axis the bit of its bin."""
    n_cells, widths = sizes.prod(axis=1), sizes.max(axis=0).tolist()
    keys = owners * (int(branches.max()) + 1) + branches
    n_bits = int(keys.max()).bit_length() + sum(widths)
    keys = keys.astype(np.int64 if n_bits < 64 else object)  # Python's own integers have no end.
    places, strides = (
        np.arange(len(owners)) - (n_cells.cumsum() - n_cells)[owners],
        n_cells[:, None] // sizes.cumprod(1),
    )
    for axis, width in enumerate(widths):
        bins, places = np.divmod(places, strides[owners, axis])
        keys = keys << width | 1 << bins.astype(keys.dtype)
    return keys, n_bits
