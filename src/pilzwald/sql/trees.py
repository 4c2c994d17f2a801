"""Trees as expressions for their points."""

from pilzwald.model.tree import Node, Tree
from pilzwald.sql.codes import Codes, lookup
from pilzwald.sql.layers import Layer

MOST_NESTED = 5  # Nodes inside one another. What lies deeper is computed in a layer below.


class TreeWriter:
    """Aliases: `n` the points of a subtree."""

    def __init__(self, codes: Codes) -> None:
        self.codes = codes
        self._subtrees: dict[int, Layer] = {}
        self._count = 0

    @property
    def layers(self) -> list[Layer]:
        return [self._subtrees[depth] for depth in sorted(self._subtrees, reverse=True)]

    def points(self, tree: Tree) -> str:
        return self._child(tree, 0 if tree.nodes else ~0, 0)

    def _child(self, tree: Tree, child: int, depth: int) -> str:
        if child < 0:
            return str(tree.points[~child])
        sql = self._node(tree, tree.nodes[child], depth)
        if depth == 0 or depth % MOST_NESTED:
            return sql
        layer = self._subtrees.setdefault(depth, Layer(f"pilz_depth_{depth}", f"points of subtrees {depth} nodes down"))
        self._count += 1
        layer.columns[f"n{self._count}"] = sql
        return f"n{self._count}"

    def _node(self, tree: Tree, node: Node, depth: int) -> str:
        dialect = self.codes.dialect
        if (node.children < 0).all():
            return lookup(tree.points[~node.children][node.branch_of_cell].tolist(), self._cell(node), dialect)
        *first, last = (self._child(tree, child, depth + 1) for child in node.children.tolist())
        indent = "\n" + " " * (5 + depth % MOST_NESTED)
        arms = "".join(f"{indent}WHEN {branch} THEN {sql}" for branch, sql in enumerate(first))
        branch = lookup(node.branch_of_cell.tolist(), self._cell(node), dialect)
        return f"CASE {branch}{arms}{indent}ELSE {last} END" if first else last

    def _cell(self, node: Node) -> str:
        """The cell's number, counted from 1."""
        terms, stride = ["1"], 1
        for bins in reversed(node.bins):
            terms.append(self.codes.bin_of(bins) + (f"*{stride}" if stride > 1 else ""))
            stride *= bins.size
        return "+".join(terms)
