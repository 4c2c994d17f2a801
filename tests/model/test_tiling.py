"""Tiles are checked against the cells that they stand for."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from pilzwald.model.features import Kind
from pilzwald.model.terms import Bins, Node
from pilzwald.model.tiling import tile

FEATURES = [SimpleNamespace(kind=kind) for kind in (Kind.NUMBER, Kind.TEXT, Kind.NUMBER)]


def node_of(branch_of_cell):
    """On each axis, the missing code has the last bin to itself."""
    bins = tuple(
        Bins(axis, size, bytes([size - 1, *range(size - 1)])) for axis, size in enumerate(branch_of_cell.shape)
    )
    return Node(bins, branch_of_cell.ravel(), ~np.arange(3), ("0", "1", "2"))


@pytest.mark.parametrize("shapes", [[(5,), (3, 4, 6), (4, 2)], [(70, 3), (2, 2, 3)]], ids=["narrow", "past 64 bits"])
def test_each_cell_lies_in_one_tile_of_its_branch_and_no_range_has_a_hole(shapes):
    tables = [np.random.default_rng(0).choice(3, shape, p=[0.7, 0.2, 0.1]) for shape in shapes]
    tiles = tile(FEATURES, [node_of(table) for table in tables])
    covered = [np.full(shape, -1) for shape in shapes]
    for number, (node, branch, masks) in enumerate(zip(tiles.nodes, tiles.branches, tiles.bins.tolist(), strict=True)):
        inside = [[b for b in range(size) if mask >> b & 1] for size, mask in zip(shapes[node], masks, strict=False)]
        for cell in itertools.product(*inside):
            assert (tables[node][cell], covered[node][cell]) == (branch, -1)
            covered[node][cell] = number
        for bins, size in zip(inside[::2], shapes[node][::2], strict=True):
            assert set(np.diff([b for b in bins if b < size - 1])) <= {1}
    assert tiles.of_cell.tolist() == np.concatenate([own.ravel() for own in covered]).tolist()


def test_categories_and_the_missing_bin_join_across_a_gap_but_ranges_do_not():
    line = np.array([0, 1, 0, 1, 0])
    assert tile(FEATURES, [node_of(line)]).bins.tolist() == [[0b00001], [0b00010], [0b10100], [0b01000]]
    assert tile(FEATURES[1:], [node_of(line)]).bins.tolist() == [[0b10101], [0b01010]]
