"""Reasons as extra columns: each column's contribution, the strongest few, and their words.

Aliases: `a` a contribution to a class, `d` the part of it from tables, `p` the spore of a tree,
`g` a column's phrase and `v` its words, `o1` the class or the sign to explain, `q` a push towards it, `h` a top push.
"""

from pilzwald.model.contributions import Reasons
from pilzwald.model.forest import Forest
from pilzwald.model.terms import Term, Tree, leaf_numbers, lookup_table
from pilzwald.sql.dialect import Dialect, grouped_sum
from pilzwald.sql.layers import Layer
from pilzwald.sql.lookups import lookup
from pilzwald.sql.outputs import flag_test
from pilzwald.sql.points import Sum, bin_sum


def contribution_sums(forest: Forest, reasons: Reasons, dialect: Dialect) -> tuple[dict[str, Sum], list[Layer]]:
    """What to add up in place of the points, and the layers that make contributions and then points of it."""
    sums = {f"g{bins.feature}": bin_sum(bins) for bins, _ in reasons.phrases}
    deep = Layer("pilz_parts", "each column's contribution, with its shares of the deeper trees")
    points = Layer("pilz_scores", "whole points: those of the average training row, and the contributions")
    for target, output in enumerate(reasons.outputs):
        tables: dict[int, list[Term]] = {feature: [] for feature in forest.used_features}
        lookups: dict[int, list[str]] = {feature: [] for feature in forest.used_features}
        for term, parts in output.terms:
            if isinstance(term, Tree):
                sums[spore := f"p{len(sums)}"] = Sum(0, [leaf_numbers(term)])
            for feature, part in parts.items():
                if isinstance(term, Tree):
                    lookups[feature].append(lookup(part.tolist(), spore, dialect))
                elif part.any():
                    tables[feature].append(lookup_table(term.bins, part))
        for feature, own in lookups.items():
            alias = f"{'d' if own else 'a'}{target}_{feature}"
            sums[alias] = Sum(0, tables[feature])
            if own:
                total = grouped_sum([alias, *own], "\n +", dialect.group)
                deep.columns[f"a{target}_{feature}"] = dialect.whole.format(total)
        terms = [str(output.base), *(f"a{target}_{feature}" for feature in tables)]
        points.columns[f"s{target}"] = dialect.whole.format(grouped_sum(terms, group=dialect.group))
    return sums, [deep, points]


def reason_layers(forest: Forest, reasons: Reasons, dialect: Dialect) -> tuple[list[Layer], list[str]]:
    """Layers above the result's, and expressions for the words and the score of each reason."""
    binary, used, classifier = len(forest.intercepts) == 1, forest.used_features, forest.classifier
    side = f"CASE WHEN s0{'>' if classifier.positive else '>='}0 THEN 1 ELSE -1 END" if binary else "o0"
    if forest.cutoff:
        flagged = (1 if forest.cutoff.target == classifier.positive else -1) if binary else forest.cutoff.target
        side = f"CASE WHEN {flag_test(forest, forest.cutoff, dialect)} THEN {flagged} ELSE {side} END"

    pushes = {}
    for place, feature in enumerate(used):
        arms = " ".join(f"WHEN o1={target} THEN a{target}_{feature}" for target in range(len(forest.intercepts)))
        push = f"a0_{feature}*o1" if binary else f"CASE {arms} ELSE 0 END"
        # A fraction that falls from column to column settles ties, and tells which column a top push came from.
        fraction = (len(used) - place) / 10 ** len(str(len(used)))
        pushes[f"q{feature}"] = f"{push}+{dialect.typed_double(fraction)}"
    layers = [
        Layer("pilz_side", "what the reasons speak for", {"o1": side}),
        Layer("pilz_pushes", "each column's push towards that", pushes),
    ]

    results = []
    for rank in range(reasons.top):
        left = [dialect.choice.format(f"{push}<h{rank - 1}", push, 0) if rank else push for push in pushes]
        layers.append(
            Layer(f"pilz_rank_{rank + 1}", "the next strongest push", {f"h{rank}": dialect.greatest_of(left)})
        )
        arms = "".join(f" WHEN h{rank}=q{feature} THEN v{feature}" for feature in used)
        size = f"floor(h{rank}){'*o1' * binary}/{dialect.typed_double(1 / forest.scale)}"
        results.append(f"CASE WHEN h{rank}<1 THEN NULL{arms} ELSE {dialect.string('')} END")
        results.append(f"CASE WHEN h{rank}>=1 THEN {size} END")
    words = {f"v{bins.feature}": _words_sql(f"g{bins.feature}", own, dialect) for bins, own in reasons.phrases}
    return [*layers, Layer("pilz_phrases", "what each column holds, in words", words)], results


def _words_sql(phrase: str, words: tuple[str, ...], dialect: Dialect) -> str:
    *first, last = map(dialect.string, words)
    return f"CASE {phrase} {' '.join(f'WHEN {place} THEN {text}' for place, text in enumerate(first))} ELSE {last} END"
