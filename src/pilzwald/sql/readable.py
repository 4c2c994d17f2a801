"""The same points for people to review: one commented CASE for each tree, on named values."""

import re
from collections.abc import Mapping, Sequence

from pilzwald.model.conditions import branch_conds
from pilzwald.model.features import Feature
from pilzwald.model.terms import Node
from pilzwald.sql.conditions import alternatives_sql
from pilzwald.sql.dialect import Dialect, grouped_sum
from pilzwald.sql.layers import Layer, column_sql
from pilzwald.sql.literals import comment_text
from pilzwald.sql.points import Sum
from pilzwald.sql.trees import TreeWriter
from pilzwald.sql.values import value_sql


def readable_layers(features: Sequence[Feature], sums: Mapping[str, Sum], dialect: Dialect) -> list[Layer]:
    """Gives what `points_layers` gives."""
    nodes = [axes for sum_ in sums.values() for term in sum_.terms for axes in term.combinations]
    values = Layer("pilz_values", "each column, read once; NaN becomes NULL, and a time its seconds since 1970")
    aliases: dict[str, str] = {}
    for number in sorted({bins.feature for axes in nodes for bins in axes}):
        feature = features[number]
        aliases[feature.name] = f"x{number}_{re.sub('[^a-z0-9]', '_', feature.name.lower())[:40] or '_'}"
        values.columns[aliases[feature.name]] = value_sql(feature, column_sql(feature.name, dialect), dialect)

    def write_node(node: Node, branches: list[str], nesting: int) -> str:
        tests = [
            alternatives_sql(cond, lambda f: aliases[f.name], dialect, never_null=False)
            for cond in branch_conds(features, node)
        ]
        # The branch that takes longest to say is left to ELSE.
        *first, last = sorted(range(len(branches)), key=lambda branch: sum(map(len, tests[branch])))
        indent = "\n    " + "  " * nesting
        arms = "".join(
            f"{indent}WHEN {f'{indent}  OR '.join(tests[branch])} THEN {branches[branch]}" for branch in first
        )
        return f"CASE{arms}{indent}ELSE {branches[last]} END" if first else branches[last]

    writer = TreeWriter(write_node, dialect.max_nesting)
    points = Layer("pilz_points", "whole points: the intercept, then one CASE for each tree")
    for alias, sum_ in sums.items():
        terms = [str(sum_.constant)]
        for number, tree in enumerate((term.as_tree() for term in sum_.terms), 1):
            names = dict.fromkeys(features[bins.feature].name for node in tree.nodes for bins in node.bins)
            about = ", ".join(map(comment_text, names)) or "no column"
            terms.append(f" -- tree {number} of {alias}, on {about}\n  {writer.points(tree)}")
        points.columns[alias] = dialect.whole.format(grouped_sum(terms, "\n +", dialect.group))
    return [values, *writer.layers, points]
