"""The layers that add up whole points, in the form that runs fastest."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pilzwald.model.features import Feature
from pilzwald.model.forest import Forest
from pilzwald.model.merging import PointsTable, merged, points_table
from pilzwald.model.terms import Bins, Node, TableTerm, Term, Tree
from pilzwald.sql.builder import Query
from pilzwald.sql.codes import Codes
from pilzwald.sql.dialect import grouped_sum
from pilzwald.sql.lookups import shortest_offset
from pilzwald.sql.nesting import Nester, is_shallow
from pilzwald.sql.trees import TreeWriter


class Sum(NamedTuple):
    """A constant and the points of some terms."""

    constant: int
    terms: Sequence[Term]


def points_aliases(forest: Forest) -> list[str]:
    return [f"s{output}" for output in range(len(forest.intercepts))]


def output_sums(forest: Forest) -> dict[str, Sum]:
    return {alias: Sum(forest.intercepts[n], forest.terms_of(n)) for n, alias in enumerate(points_aliases(forest))}


def bin_sum(bins: Bins) -> Sum:
    """A sum whose value is the number of the row's bin."""
    return Sum(0, [TableTerm(0, (bins,), np.arange(bins.size))])


def with_points(query: Query, features: Sequence[Feature], sums: Mapping[str, Sum]) -> Query:
    """From the table's columns up to one column for each of `sums`, under its alias. All share their bins."""
    dialect = query.dialect
    nested: dict[str, list[PointsTable]] = {alias: [] for alias in sums}
    looked_up: dict[str, list[PointsTable]] = {alias: [] for alias in sums}
    for alias, sum_ in sums.items():
        for table in merged(points_table(term) for term in sum_.terms if isinstance(term, TableTerm) and term.bins):
            (nested if dialect.nests_tables and is_shallow(table) else looked_up)[alias].append(table)
    others = {
        alias: [term.as_tree() for term in sum_.terms if isinstance(term, Tree) or not term.bins]
        for alias, sum_ in sums.items()
    }
    indices, tested = ([bins for own in of.values() for one in own for bins in one.axes] for of in (looked_up, nested))
    in_nodes = [bins for own in others.values() for tree in own for node in tree.nodes for bins in node.bins]
    if any(others.values()):  # Few rows reach a deep node, and for them a short CASE is faster than arithmetic.
        dialect = replace(dialect, indicator=None)
    codes = Codes(features, dialect, indices + in_nodes, tested)
    nester, points = Nester(codes), {}
    writer = TreeWriter(lambda *node: _node_sql(codes, *node), codes.bin_reads, dialect.max_nesting)
    for alias, sum_ in sums.items():
        constant, terms = sum_.constant, nester.terms(nested[alias])
        for table in looked_up[alias]:
            offset = shortest_offset(table.points)
            constant += offset
            terms.append(codes.cell_value(table.axes, (table.points - offset).ravel().tolist()))
        terms += map(writer.points, others[alias])
        points[alias] = dialect.whole.format(grouped_sum([str(constant), *terms], "\n +", dialect.group))
    reads = set[str]().union(*map(codes.bin_reads, set(indices)), *map(codes.test_reads, set(tested)))
    adding = writer.layers("whole points: a constant, and one term for each table or tree", points, reads)
    return codes.added_to(query).then(*adding)


def _node_sql(codes: Codes, node: Node, branches: list[str], nesting: int) -> str:
    cells = node.branch_of_cell.tolist()
    if node.children.max() < 0:
        points = list(map(int, branches))
        return codes.cell_value(node.bins, [points[branch] for branch in cells])
    *first, last = branches
    indent = "\n  " + " " * nesting
    arms = "".join(f"{indent}WHEN {branch} THEN {sql}" for branch, sql in enumerate(first))
    return f"CASE {codes.cell_value(node.bins, cells)}{arms}{indent}ELSE {last} END" if first else last
