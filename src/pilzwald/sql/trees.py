"""Trees of several nodes, with no CASE nested deeper than the engine allows."""

from collections.abc import Callable

from pilzwald.model.terms import Node, Tree
from pilzwald.sql.layers import Layer

# Given a node, the expression of each branch, and the number of nodes around it.
NodeWriter = Callable[[Node, list[str], int], str]


class TreeWriter:
    """Aliases: `n` the points of a subtree, computed in one of `layers`."""

    def __init__(self, write_node: NodeWriter, max_nesting: int) -> None:
        self._write_node, self._max_nesting = write_node, max_nesting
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
        node, nesting = tree.nodes[child], depth % self._max_nesting
        sql = self._write_node(node, [self._child(tree, below, depth + 1) for below in node.children.tolist()], nesting)
        if depth == 0 or nesting:
            return sql
        layer = self._subtrees.setdefault(depth, Layer(f"pilz_depth_{depth}", f"points of subtrees {depth} nodes down"))
        self._count += 1
        layer.columns[f"n{self._count}"] = sql
        return f"n{self._count}"
