"""The model as rules: for each class, a base and the scores of all rules that a row meets add up to its score."""

from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from pilzwald.arrays import Array
from pilzwald.errors import PilzwaldError
from pilzwald.explain.rule_list import ANY, RuleList, rule_list
from pilzwald.explain.words import condition_words, path_words, text_words
from pilzwald.model.conditions import Conds, condition
from pilzwald.model.forest import Forest
from pilzwald.model.terms import Path, Tree

if TYPE_CHECKING:
    import pyarrow as pa

BASE = "every row starts here"


def count_rules(forest: Forest) -> int:
    return len(rule_list(forest).points)


def rules_table(forest: Forest, most: int | None = None) -> "pa.Table":
    """Most important first: by how far a rule moves the training rows apart."""
    import pyarrow as pa

    types = {"rule": pa.string(), "depth": pa.string()} | dict.fromkeys(("class", "points", "tree"), pa.int64())
    columns = {name: pa.array(values, types.get(name, pa.float64())) for name, values in _columns(forest, most).items()}
    return pa.table(columns | {"class": pa.array(forest.classes).take(columns["class"])})


def bases(forest: Forest) -> list[float]:
    """For each scored class, the score of a row that meets no rule."""
    return [round(intercept * forest.scale, _digits(forest)) for intercept in forest.intercepts]


def rules_text(forest: Forest, most: int | None = None) -> str:
    """The bases and the rules, a line each, with every digit that adding up by hand needs."""
    digits, used, columns = _digits(forest), forest.summary.class_totals, _columns(forest, most)
    lines = [
        (base, sum(used), used[target] / sum(used), target, BASE)
        for target, base in zip(forest.classifier.output_classes, bases(forest), strict=True)
    ]
    lines += zip(*(columns[name] for name in ("score", "rows", "target_rate", "class", "rule")), strict=True)
    names = {target: text_words(str(forest.classes[target])) for target in forest.classifier.output_classes}
    name_width, rows_width = max(map(len, names.values())), len(f"{max(line[1] for line in lines):,.0f}")
    return "\n".join(
        f"{score:+.{digits}f}  {rows:>{rows_width},.0f} {forest.summary.unit}, {rate or 0:>4.0%} "
        f"{names[target]:<{name_width}}  {words}"
        for score, rows, rate, target, words in lines
    )


def with_bases(forest: Forest, rules: "pa.Table") -> "pa.Table":
    """For a file, which must be enough to score with: first a row for each base."""
    import pyarrow as pa

    first = [
        {"rule": BASE, "class": forest.classes[target], "score": base, "points": points}
        for target, base, points in zip(forest.classifier.output_classes, bases(forest), forest.intercepts, strict=True)
    ]
    return pa.concat_tables([pa.Table.from_pylist(first, rules.schema), rules])


def _digits(forest: Forest) -> int:
    return max(0, -int(Decimal(repr(forest.scale)).as_tuple().exponent))


def _columns(forest: Forest, most: int | None) -> dict[str, list[Any]]:
    """Those of `rules_table`, with the classes as numbers."""
    if most is not None and most < 0:
        raise PilzwaldError(f"Cannot list {most} rules.")
    rules, digits = rule_list(forest), _digits(forest)
    terms, classes = forest.single_terms, forest.classifier.output_classes
    shares = rules.weights / np.array([term.statistics.weights.sum() or 1.0 for term in terms])[rules.terms]
    chosen = np.argsort(-(rules.points**2 * shares * (1 - shares)), kind="stable")[:most]
    trees, points, t, rows = (own[chosen].tolist() for own in (rules.terms, rules.points, rules.sums, rules.weights))
    scores = {own: round(own * forest.scale, digits) for own in set(points)}
    paths = {number: dict(terms[number].as_tree().paths()) for number in set(trees)}
    own_paths = [paths[number][spore] for number, spore in zip(trees, rules.spores[chosen].tolist(), strict=True)]
    return {
        "rule": _words(forest, rules, chosen, own_paths),
        "class": [classes[terms[number].output or 0] for number in trees],
        "score": [scores[own] for own in points],
        "points": points,
        "rows": rows,
        "target_rate": [part / whole if whole else None for part, whole in zip(t, rows, strict=True)],
        "tree": trees,
        "depth": [".".join([node.branch_names[branch] for node, branch in path]) for path in own_paths],
    }


def _words(forest: Forest, rules: RuleList, chosen: Array, paths: list[Path]) -> list[str]:
    @cache
    def one(number: int) -> str | None:
        """None if no value passes."""
        feature, passes = rules.conditions[number]
        return (
            condition_words(condition(forest.features[feature], np.frombuffer(passes, bool))) if 1 in passes else None
        )

    def words(tree: int, box: list[int], path: Path) -> str:
        if isinstance(forest.single_terms[tree], Tree):
            return path_words(conds.along(path))
        parts: list[Any] = [one(number) for number in box if number != ANY]
        return "never" if None in parts else " and ".join(parts) or "always"

    conds = Conds(forest.features)
    return list(map(words, rules.terms[chosen].tolist(), rules.boxes[chosen].tolist(), paths))
