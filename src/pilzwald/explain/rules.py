"""The model as rules: for each class, a base and the scores of all rules that a row meets add up to its score.

For a number they add up to the prediction or, under a log link, are factors that multiply up to it.
"""

from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from pilzwald.arrays import Array
from pilzwald.errors import PilzwaldError
from pilzwald.explain.rule_list import ANY, RuleList, rule_list
from pilzwald.explain.words import condition_words, number_words, path_words, text_words
from pilzwald.model.conditions import Conds, condition
from pilzwald.model.forest import Forest
from pilzwald.model.terms import Path, Tree
from pilzwald.objectives import LogLoss, NumberLoss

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
    if isinstance(forest.objective, LogLoss):
        return pa.table(columns | {"class": pa.array(forest.subjects).take(columns["class"])})
    return pa.table({name.replace("_rate", "_mean"): own for name, own in columns.items() if name != "class"})


def bases(forest: Forest) -> list[float]:
    """For each scored class, or for a number, what a row gets that meets no rule."""
    if isinstance(forest.objective, LogLoss):
        return [_effect(forest, intercept) for intercept in forest.intercepts]
    return [float(forest.objective.predict(np.array(forest.intercepts)[:, None], forest.scale)[0])]


def rules_text(forest: Forest, most: int | None = None) -> str:
    """The bases and the rules, a line each, with every digit that adding up by hand needs."""
    own, used, columns = forest.objective, forest.summary.class_totals, _columns(forest, most)
    rates = (
        [used[k] / sum(used) for k in own.output_classes] if isinstance(own, LogLoss) else [forest.summary.mean or 0]
    )
    lines = [(base, sum(used), rates[output], output, BASE) for output, base in enumerate(bases(forest))]
    lines += zip(*(columns[name] for name in ("score", "rows", "target_rate", "class", "rule")), strict=True)
    names, is_factor = [text_words(str(subject)) for subject in forest.subjects], has_factors(forest)
    table = [
        (
            f"{'×' if words != BASE else ''}{score:.6g}" if is_factor else f"{score:+.{_digits(forest)}f}",
            f"{rows:,.0f}",
            f"mean {number_words(rate or 0, own.unit)}" if isinstance(own, NumberLoss) else f"{rate or 0:>4.0%}",
            names[output],
            words,
        )
        for score, rows, rate, output, words in lines
    ]
    a, b, c, d = (max(len(line[place]) for line in table) for place in range(4))
    a *= not isinstance(own, LogLoss)
    return "\n".join(
        f"{score:>{a}}  {rows:>{b}} {forest.summary.unit}, {rate:<{c}} {name:<{d}}  {words}"
        for score, rows, rate, name, words in table
    )


def with_bases(forest: Forest, rules: "pa.Table") -> "pa.Table":
    """For a file, which must be enough to score with: first a row for each base."""
    import pyarrow as pa

    first = [
        {"rule": BASE, "class": subject, "score": base, "points": points}
        for subject, base, points in zip(forest.subjects, bases(forest), forest.intercepts, strict=False)
    ]
    return pa.concat_tables([pa.Table.from_pylist(first, rules.schema), rules])


def has_factors(forest: Forest) -> bool:
    return isinstance(forest.objective, NumberLoss) and forest.objective.has_log_link


def _digits(forest: Forest) -> int:
    return max(0, -int(Decimal(repr(forest.point_size)).normalize().as_tuple().exponent))


def _effect(forest: Forest, points: int) -> float:
    effect = float(forest.objective.effects(np.array(points), forest.scale))
    return effect if has_factors(forest) else round(effect, _digits(forest))


def _columns(forest: Forest, most: int | None) -> dict[str, list[Any]]:
    """Those of `rules_table`, with the number of each rule's output in place of its class."""
    if most is not None and most < 0:
        raise PilzwaldError(f"Cannot list {most} rules.")
    rules, terms = rule_list(forest), forest.explained_terms
    shares = rules.weights / np.array([term.statistics.weights.sum() or 1.0 for term in terms])[rules.terms]
    chosen = np.argsort(-(rules.points**2 * shares * (1 - shares)), kind="stable")[:most]
    trees, points, t, rows = (own[chosen].tolist() for own in (rules.terms, rules.points, rules.sums, rules.weights))
    scores = {own: _effect(forest, own) for own in set(points)}
    paths = {number: dict(terms[number].as_tree().paths()) for number in set(trees)}
    own_paths = [paths[number][spore] for number, spore in zip(trees, rules.spores[chosen].tolist(), strict=True)]
    return {
        "rule": _words(forest, rules, chosen, own_paths),
        "class": [terms[number].output or 0 for number in trees],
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
