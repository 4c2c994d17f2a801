"""The one query: values, bins, points, probabilities."""

import json
from collections.abc import Sequence

from pilzwald.errors import PilzwaldError
from pilzwald.model.forest import Forest, label_text
from pilzwald.sql.codes import Codes
from pilzwald.sql.dialects import Dialect
from pilzwald.sql.layers import Layer, grouped_sum, render
from pilzwald.sql.trees import TreeWriter


def output_names(forest: Forest, keep: Sequence[str]) -> list[str]:
    names = [*keep, "prediction", *(f"p_{label_text(label)}" for label in forest.classes)]
    for name in keep:
        if names.count(name) > 1:
            raise PilzwaldError(f'Cannot keep "{name}": the result has a column of that name already.')
    return names


def scoring_query(forest: Forest, table: str, dialect: Dialect, keep: Sequence[str]) -> str:
    """Aliases: `k` a kept column, `s` a class's points, `e` its share before dividing, `o` the prediction."""
    codes = Codes(forest, dialect)
    codes.values.columns = {f"k{place}": dialect.name(name) for place, name in enumerate(keep)} | codes.values.columns
    writer = TreeWriter(codes)
    terms = {target: [str(base)] for target, base in zip(forest.scored_classes, forest.intercepts, strict=True)}
    for tree in forest.trees:
        terms[tree.target].append(writer.points(tree))
    sums = {f"s{target}": grouped_sum(own, "\n  + ") for target, own in terms.items()}
    points = Layer("pilz_points", "whole points: the intercept, then one term for each tree", sums)
    finish = _sigmoid if len(forest.classes) == 2 else _softmax
    layers, results = finish(forest, dialect)
    outputs = dict(
        zip(output_names(forest, keep), [*(f"k{place}" for place in range(len(keep))), *results], strict=True)
    )
    query = render(
        [codes.values, codes.shared, *writer.layers, points, *layers], outputs, dialect.table(table), dialect
    )
    return f"{_header(forest)}\n{query}"


def _header(forest: Forest) -> str:
    """JSON's quoting keeps a name with a line break inside its comment."""
    used = [forest.features[number] for number in forest.used_features]
    lines = [f"pilzwald model of {json.dumps(forest.target)}, {len(forest.trees):,} trees. It reads:"]
    lines += [f"  {json.dumps(feature.name)} ({feature.kind})" for feature in used]
    return "\n".join(f"-- {line}" for line in lines)


def _sigmoid(forest: Forest, dialect: Dialect) -> tuple[list[Layer], list[str]]:
    score = f"{dialect.greatest}(-700, {dialect.least}(700, s1 * {dialect.double(forest.scale)}))"
    first, second = map(dialect.label, forest.classes)
    return [], [
        f"CASE WHEN s1 > 0 THEN {second} ELSE {first} END",
        f"1 / (1 + exp({score}))",
        f"1 / (1 + exp(-{score}))",
    ]


def _softmax(forest: Forest, dialect: Dialect) -> tuple[list[Layer], list[str]]:
    classes, scale = forest.scored_classes, dialect.double(forest.scale)
    highest = [f"s{k}" for k in classes]
    while len(highest) > 1:  # SQLite's functions take at most 127 arguments.
        groups = [highest[start : start + 100] for start in range(0, len(highest), 100)]
        highest = [f"{dialect.greatest}({', '.join(group)})" if group[1:] else group[0] for group in groups]
    top = Layer("pilz_top", "the highest points", {"m0": highest[0]})
    arms = " ".join(f"WHEN s{k} THEN {k}" for k in classes)
    powers = {f"e{k}": f"exp({dialect.greatest}((s{k} - m0) * {scale}, -700))" for k in classes}
    shares = Layer(
        "pilz_shares",
        "the first class with those points, and each class's share",
        {"o0": f"CASE m0 {arms} END"} | powers,
    )
    total = Layer("pilz_total", "the sum of the shares", {"m1": grouped_sum(list(powers))})
    labels = " ".join(f"WHEN {k} THEN {dialect.label(label)}" for k, label in enumerate(forest.classes))
    return [top, shares, total], [f"CASE o0 {labels} END", *(f"e{k} / m1" for k in classes)]
