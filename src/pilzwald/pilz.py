"""A tree and its spores as users see them: views of the model's plain data, made on demand."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pilzwald.model.conditions import Cond, Conds
from pilzwald.model.forest import Forest
from pilzwald.model.terms import Path, Tree, spore_score
from pilzwald.objectives import LogLoss
from pilzwald.objectives.base import Label
from pilzwald.sql.conditions import cond_sql
from pilzwald.sql.dialects import get_dialect


@dataclass(frozen=True, eq=False, repr=False)
class Spore:
    """A leaf. `t` and `u` are its training rows of the target class and of all others, by weight.

    For a number, `t` is the sum of their targets, and `u` is their weight.
    """

    score: float
    points: int
    t: float
    u: float
    _forest: Forest
    _path: Path
    _conds: Conds

    @cached_property
    def cond(self) -> list[Cond]:
        """The path: one structured condition for each node."""
        return self._conds.along(self._path)

    @property
    def depth(self) -> str:
        """The names of the path's branches, joined by dots."""
        return ".".join(node.branch_names[branch] for node, branch in self._path)

    @property
    def feature_names(self) -> list[str]:
        """The combination of the node above."""
        return [self._forest.features[bins.feature].name for node, _ in self._path[-1:] for bins in node.bins]

    def get_cuts(self, dialect: str = "duckdb") -> list[str]:
        """The path as SQL, one condition for each node. A row reaches this spore if all are true."""
        return [cond_sql(cond, get_dialect(dialect)) for cond in self.cond]

    def __repr__(self) -> str:
        return f"Spore(depth={self.depth!r}, score={self.score:.4g}, t={self.t:g}, u={self.u:g})"


@dataclass(frozen=True, eq=False, repr=False)
class Pilz:
    """One tree."""

    _forest: Forest
    _tree: Tree

    @property
    def target(self) -> Label:
        """The class that this tree's scores speak for, or the name of a numeric target."""
        return self._forest.subjects[self._tree.output]

    @cached_property
    def spores(self) -> list[Spore]:
        """From left to right. Any row reaches exactly one."""
        weights, sums = self._tree.statistics
        others = np.maximum(weights - sums, 0) if isinstance(self._forest.objective, LogLoss) else weights
        points, t, u = (values.tolist() for values in (self._tree.points, sums, others))
        all_t, all_u = sum(t), sum(u)

        def score(spore: int) -> float:
            if self._forest.settings.get("method") == "classic" and "max_rules" not in self._forest.settings:
                return spore_score(t[spore], u[spore], all_t, all_u)
            return float(points[spore] * self._forest.point_size)

        conds = Conds(self._forest.features)
        return [Spore(score(i), points[i], t[i], u[i], self._forest, path, conds) for i, path in self._tree.paths()]

    def get_sql(self, dialect: str = "duckdb") -> str:
        """A SQL expression for the score of the spore that a row reaches."""
        double = get_dialect(dialect).typed_double
        *first, last = self.spores
        arms = [f"WHEN {' AND '.join(spore.get_cuts(dialect))} THEN {double(spore.score)}" for spore in first]
        return "\n".join(["CASE", *arms, f"ELSE {double(last.score)} END"]) if first else double(last.score)

    def __repr__(self) -> str:
        return f"Pilz(target={self.target!r}, {len(self._tree.nodes)} nodes, {len(self._tree.points)} spores)"
