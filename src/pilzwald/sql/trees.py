"""Trees of several nodes, with no CASE nested deeper than the engine allows."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from pilzwald.model.terms import Bins, Node, Tree
from pilzwald.sql.builder import Layer

# Given a node, the expression of each branch, and the number of nodes around it.
NodeWriter = Callable[[Node, list[str], int], str]


class TreeWriter:
    """Aliases: `n` the points of a subtree. `reads_of` gives those that `write_node` reads for some bins."""

    def __init__(self, write_node: NodeWriter, reads_of: Callable[[Bins], Iterable[str]], max_nesting: int) -> None:
        self._write_node, self._reads_of, self._max_nesting = write_node, reads_of, max_nesting
        self._subtrees: dict[int, dict[str, str]] = defaultdict(dict)  # By the depth at which they start.
        self._reads: dict[int, set[str]] = defaultdict(set)
        self._count = 0

    def points(self, tree: Tree) -> str:
        return self._child(tree, 0 if tree.nodes else ~0, 0)

    def layers(self, purpose: str, sums: dict[str, str], reads: Iterable[str] = ()) -> list[Layer]:
        """The subtrees, and above them `sums` of what `points` gave, and of other terms that have these `reads`."""
        below = [
            Layer(f"pilz_depth_{depth}", f"points of subtrees {depth} nodes down", columns, self._reads[depth])
            for depth, columns in sorted(self._subtrees.items(), reverse=True)
        ]
        return [*below, Layer("pilz_points", purpose, sums, self._reads[0].union(reads))]

    def _child(self, tree: Tree, child: int, depth: int) -> str:
        if child < 0:
            return str(tree.points[~child])
        node, nesting = tree.nodes[child], depth % self._max_nesting
        sql = self._write_node(node, [self._child(tree, below, depth + 1) for below in node.children.tolist()], nesting)
        self._reads[depth - nesting].update(*map(self._reads_of, node.bins))
        if depth == 0 or nesting:
            return sql
        self._count += 1
        self._subtrees[depth][alias := f"n{self._count}"] = sql
        self._reads[depth - self._max_nesting].add(alias)
        return alias
