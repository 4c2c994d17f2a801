"""Sending encoded rows through terms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.compiling import kernel
from pilzwald.model.terms import TableTerm, Term

BLOCK = 4096  # Rows whose codes stay in the cache while all terms read them.
FEW_ROWS = 32  # Fewer go one by one, since sending them together takes longer to set up.


class Routes(NamedTuple):
    """Terms laid end to end in flat arrays. A table is one node. A link is a node's number, or `~leaf` in its term."""

    roots: Array  # [term] its first link
    nodes: Array  # [node] first axis, stop axis, first cell
    axes: Array  # [axis] row of the codes, number of bins, start and stop in `of_code`
    of_code: Array
    links: Array  # [cell]


def lay_out(terms: Sequence[Term], row_of_feature: Sequence[int] | dict[int, int]) -> Routes:
    roots, links = [], [np.empty(0, np.int32)]
    nodes: list[tuple[int, ...]] = []
    axes: list[tuple[int, ...]] = []
    starts: dict[bytes, int] = {}
    n_bytes = n_cells = 0
    for term in terms:
        first = len(nodes)
        roots.append(first if term.combinations else ~0)
        for number, combination in enumerate(term.combinations):
            nodes.append((len(axes), len(axes) + len(combination), n_cells))
            for feature, size, of_code in combination:
                if of_code not in starts:
                    starts[of_code] = n_bytes
                    n_bytes += len(of_code)
                axes.append((row_of_feature[feature], size, starts[of_code], starts[of_code] + len(of_code)))
            if isinstance(term, TableTerm):
                links.append(~np.arange(term.points.shape[-1], dtype=np.int32))
            else:
                _, branch_of_cell, children, _ = term.nodes[number]
                links.append(np.where(children < 0, children, children + first)[branch_of_cell])
            n_cells += len(links[-1])
    return Routes(
        np.array(roots, np.int32),
        np.array(nodes, np.int32).reshape(-1, 3),
        np.array(axes, np.int32).reshape(-1, 4),
        np.frombuffer(bytearray().join(starts), np.uint8),
        np.concatenate(links, dtype=np.int32),
    )


@kernel
def add_axis(cells: Array, codes: Array, of_code: Array, size: int) -> None:
    """`cells = cells * size + of_code[codes]`, on uint16 rows."""
    factor = np.uint16(size)
    steps = 0
    if len(codes) > 2 * len(of_code):
        for code in range(len(of_code) - 1):
            steps += of_code[code + 1] != of_code[code]
    if not 0 < steps <= 10:
        for i in range(len(codes)):
            cells[i] = cells[i] * factor + of_code[codes[i]]
        return
    # Comparisons run on vectors and look-ups do not, so a few steps are faster than one look-up.
    base = np.uint16(of_code[0])
    for code in range(len(of_code) - 1):
        if of_code[code + 1] != of_code[code]:
            edge, raised = np.uint16(code), np.uint16(base + of_code[code + 1] - of_code[code])
            for i in range(len(codes)):
                cells[i] = cells[i] * factor + (raised if codes[i] > edge else base)
            factor, base = np.uint16(1), np.uint16(0)


@kernel
def find_cells(axes: Array, of_code: Array, codes: Array, start: int, cells: Array) -> None:
    """The cell of one node for `len(cells)` rows of `codes[feature, row]`, from `start` on."""
    cells[:] = 0
    for axis in range(len(axes)):
        bins = of_code[axes[axis, 2] : axes[axis, 3]]
        add_axis(cells, codes[axes[axis, 0], start : start + len(cells)], bins, axes[axis, 1])


@kernel
def next_link(routes: Routes, node: np.uint32, codes: Array, row: int) -> int:
    """Where a node sends one row. Unsigned indices spare the test for a negative one."""
    _, nodes, axes, of_code, links = routes
    cell = 0
    for axis in range(np.uint32(nodes[node, 0]), np.uint32(nodes[node, 1])):
        code = codes[np.uint32(axes[axis, 0]), np.uint64(row)]
        cell = cell * axes[axis, 1] + of_code[np.uint64(axes[axis, 2] + code)]
    return links[np.uint64(nodes[node, 2] + cell)]


@kernel
def descend(routes: Routes, codes: Array, start: int, leaves: Array) -> None:
    """Follow the links that `leaves` holds as `~link`. Rows take each step together, so that none waits for another."""
    waiting, count = np.empty(len(leaves) + 1, np.uint32), np.uint64(0)
    for i in range(len(leaves)):
        waiting[count] = i
        count += np.uint64(np.int32(leaves[i]) < 0)
    while count:
        walking, count = count, np.uint64(0)
        for place in range(walking):
            row = waiting[place]
            link = next_link(routes, np.uint32(~leaves[row]), codes, start + row)
            leaves[row], waiting[count] = ~link, row
            count += np.uint64(link >= 0)


@kernel
def find_leaves(routes: Routes, term: int, codes: Array, start: int, leaves: Array) -> None:
    """The leaf that each of `len(leaves)` rows reaches, from `start` on."""
    root = routes.roots[term]
    if root < 0:
        leaves[:] = ~root
        return
    cells, axes = np.empty(len(leaves), np.uint16), routes.axes[routes.nodes[root, 0] : routes.nodes[root, 1]]
    find_cells(axes, routes.of_code, codes, start, cells)
    root_links, signs = routes.links[routes.nodes[root, 2] :], np.int32(0)
    for i in range(len(leaves)):
        leaves[i] = ~root_links[cells[i]]
        signs = np.int32(signs | np.int32(leaves[i]))
    if signs < 0:
        descend(routes, codes, start, leaves)


@kernel
def add_lookups(routes: Routes, lookups: Array, values: Array, codes: Array, totals: Array) -> None:
    """Each of `lookups` is a term, a row of `totals`, and where its leaves start in `values`. Terms rise."""
    if totals.shape[1] < FEW_ROWS:
        for place in range(len(lookups)):
            for row in range(totals.shape[1]):
                link = routes.roots[lookups[place, 0]]
                while link >= 0:
                    link = next_link(routes, np.uint32(link), codes, row)
                totals[lookups[place, 1], row] += values[lookups[place, 2] + ~link]
        return
    for start in range(0, totals.shape[1], BLOCK):
        leaves = np.empty(min(BLOCK, totals.shape[1] - start), np.uint32)
        for place in range(len(lookups)):
            if place == 0 or lookups[place, 0] != lookups[place - 1, 0]:
                find_leaves(routes, lookups[place, 0], codes, start, leaves)
            own, of_leaf = totals[lookups[place, 1], start : start + BLOCK], values[lookups[place, 2] :]
            for i in range(len(leaves)):
                own[i] += of_leaf[leaves[i]]


@kernel
def sum_by_leaf(routes: Routes, places: Array, codes: Array, weights: Array, amounts: Array, sums: Array) -> None:
    """Add each row's weight, and that times `amounts[amount, output, row]`, to `sums[leaf]`.

    `places[term]` is its output, and the row of `sums` of its first leaf.
    """
    for start in range(0, len(weights), BLOCK):
        leaves = np.empty(min(BLOCK, len(weights) - start), np.uint32)
        for term in range(len(places)):
            find_leaves(routes, term, codes, start, leaves)
            own = sums[places[term, 1] :]
            for i in range(len(leaves)):
                own[leaves[i], 0] += weights[start + i]
                for amount in range(len(amounts)):
                    own[leaves[i], amount + 1] += weights[start + i] * amounts[amount, places[term, 0], start + i]
