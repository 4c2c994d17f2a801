"""The same points for people to review: one commented CASE for each tree, on named values."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pilzwald.model.conditions import branch_conds
from pilzwald.model.features import Feature
from pilzwald.model.terms import Node
from pilzwald.sql.builder import Query, column_sql
from pilzwald.sql.conditions import alternatives_sql
from pilzwald.sql.dialect import grouped_sum
from pilzwald.sql.literals import comment_text
from pilzwald.sql.points import Sum
from pilzwald.sql.trees import TreeWriter
from pilzwald.sql.values import value_sql


def with_readable_points(query: Query, features: Sequence[Feature], sums: Mapping[str, Sum]) -> Query:
    """Gives what `with_points` gives."""
    nodes = [axes for sum_ in sums.values() for term in sum_.terms for axes in term.combinations]
    dialect, aliases, values, points = query.dialect, {}, {}, {}
    for number in sorted({bins.feature for axes in nodes for bins in axes}):
        feature = features[number]
        aliases[feature.name] = f"x{number}_{re.sub('[^a-z0-9]', '_', feature.name.lower())[:40] or '_'}"
        values[aliases[feature.name]] = value_sql(feature, column_sql(feature.name, dialect), dialect)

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

    writer = TreeWriter(write_node, lambda bins: [aliases[features[bins.feature].name]], dialect.max_nesting)
    for alias, sum_ in sums.items():
        terms = [str(sum_.constant)]
        for number, tree in enumerate((term.as_tree() for term in sum_.terms), 1):
            names = dict.fromkeys(features[bins.feature].name for node in tree.nodes for bins in node.bins)
            about = ", ".join(map(comment_text, names)) or "no column"
            terms.append(f" -- tree {number} of {alias}, on {about}\n  {writer.points(tree)}")
        points[alias] = dialect.whole.format(grouped_sum(terms, "\n +", dialect.group))
    purpose = "each column, read once; NaN becomes NULL, and a time its seconds since 1970"
    adding = writer.layers("whole points: the intercept, then one CASE for each tree", points)
    return replace(query.reading(values), purpose=purpose).then(*adding)
