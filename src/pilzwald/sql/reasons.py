"""Reasons as extra columns: each column's contribution, the strongest few, and their words.

Aliases: `a` a contribution to a class, `d` the part of it from tables, `p` the spore of a tree,
`g` a column's phrase and `v` its words, `o1` the class or the sign to explain, `q` a push towards it, `h` a top push.
"""

from pilzwald.model.contributions import Reasons
from pilzwald.model.forest import Forest
from pilzwald.model.terms import Term, Tree, leaf_numbers, lookup_table
from pilzwald.objectives import LogLoss
from pilzwald.sql.builder import Layer, Query, chosen
from pilzwald.sql.dialect import Dialect, grouped_sum
from pilzwald.sql.lookups import lookup
from pilzwald.sql.outputs import flag_test
from pilzwald.sql.points import Sum, bin_sum, points_aliases


def contribution_sums(forest: Forest, reasons: Reasons, dialect: Dialect) -> tuple[dict[str, Sum], list[Layer]]:
    """What to add up in place of the points, and the layers that make contributions and then points of it."""
    sums = {f"g{bins.feature}": bin_sum(bins) for bins, _ in reasons.phrases}
    deep, points, deep_reads = {}, {}, []
    for target, output in enumerate(reasons.outputs):
        tables: dict[int, list[Term]] = {feature: [] for feature in forest.used_features}
        lookups: dict[int, list[str]] = {feature: [] for feature in forest.used_features}
        for term, parts in output.terms:
            if isinstance(term, Tree):
                sums[spore := f"p{len(sums)}"] = Sum(0, [leaf_numbers(term)])
            for feature, part in parts.items():
                if isinstance(term, Tree):
                    lookups[feature].append(lookup(part.tolist(), spore, dialect))
                    deep_reads.append(spore)
                elif part.any():
                    tables[feature].append(lookup_table(term.bins, part))
        for feature, own in lookups.items():
            alias = f"{'d' if own else 'a'}{target}_{feature}"
            sums[alias] = Sum(0, tables[feature])
            if own:
                total = grouped_sum([alias, *own], "\n +", dialect.group)
                deep_reads.append(alias)
                deep[f"a{target}_{feature}"] = dialect.whole.format(total)
        terms = [str(output.base), *(f"a{target}_{feature}" for feature in tables)]
        points[f"s{target}"] = dialect.whole.format(grouped_sum(terms, group=dialect.group))
    about = "whole points: those of the average training row, and the contributions"
    return sums, [
        Layer("pilz_parts", "each column's contribution, with its shares of the deeper trees", deep, deep_reads),
        Layer("pilz_scores", about, points, _contributions(forest)),
    ]


def with_reasons(query: Query, forest: Forest, reasons: Reasons) -> tuple[Query, list[str], list[str]]:
    """Above the results. Also expressions for the words and the score of each reason, and the aliases they read."""
    dialect, used, n_subjects = query.dialect, forest.used_features, len(forest.subjects)
    is_number, binary = not isinstance(forest.objective, LogLoss), n_subjects == 1
    pushes = {}
    for place, feature in enumerate(used):
        arms = " ".join(f"WHEN o1={target} THEN a{target}_{feature}" for target in range(n_subjects))
        push = f"abs(a0_{feature})" if is_number else f"a0_{feature}*o1" if binary else f"CASE {arms} ELSE 0 END"
        # A fraction that falls from column to column settles ties, and tells which column a top push came from.
        fraction = (len(used) - place) / 10 ** len(str(len(used)))
        pushes[f"q{feature}"] = f"{push}+{dialect.typed_double(fraction)}"
    layers = [] if is_number else [_side(forest, dialect)]
    layers.append(Layer("pilz_pushes", "each column's push", pushes, ["o1", *_contributions(forest)]))

    results = []
    for rank in range(reasons.top):
        left = [dialect.choice.format(f"{push}<h{rank - 1}", push, 0) if rank else push for push in pushes]
        strongest, reads = {f"h{rank}": dialect.greatest_of(left)}, [*pushes, f"h{rank - 1}"]
        layers.append(Layer(f"pilz_rank_{rank + 1}", "the next strongest push", strongest, reads))
        arms = "".join(f" WHEN h{rank}=q{feature} THEN v{feature}" for feature in used)
        signed = "".join(f" WHEN h{rank}=q{feature} THEN a0_{feature}" for feature in used)
        points = (
            f"CASE{signed} ELSE 0 END" if is_number and used else f"floor(h{rank}){'*o1' * (binary and not is_number)}"
        )
        size = forest.objective.effect_sql(points, forest.scale, dialect)
        results.append(f"CASE WHEN h{rank}<1 THEN NULL{arms} ELSE {dialect.string('')} END")
        results.append(f"CASE WHEN h{rank}>=1 THEN {size} END")
    words = {f"v{bins.feature}": _words_sql(f"g{bins.feature}", own, dialect) for bins, own in reasons.phrases}
    phrases = [f"g{bins.feature}" for bins, _ in reasons.phrases]
    layers.append(Layer("pilz_phrases", "what each column holds, in words", words, phrases))
    reads = [*pushes, *words, *(f"h{rank}" for rank in range(reasons.top)), *["o1"] * binary]
    reads += [f"a0_{feature}" for feature in used] * is_number
    return query.then(*layers), results, reads if results else []


def _side(forest: Forest, dialect: Dialect) -> Layer:
    positive, binary = forest.classifier.positive, len(forest.subjects) == 1
    side = f"CASE WHEN s0{'>' if positive else '>='}0 THEN 1 ELSE -1 END" if binary else "o0"
    if forest.cutoff:
        flagged = (1 if forest.cutoff.target == positive else -1) if binary else forest.cutoff.target
        side = f"CASE WHEN {flag_test(forest, forest.cutoff, dialect)} THEN {flagged} ELSE {side} END"
    reads = ["o0", *(points_aliases(forest) if binary or forest.cutoff else ())]
    return Layer("pilz_side", "what the reasons speak for", {"o1": side}, reads)


def contribution_columns(forest: Forest, reasons: Reasons) -> tuple[list[str], list[str]]:
    """The points, the base and each contribution of the explained class, and the aliases that they read."""
    of_class = [
        [f"s{target}", str(score.base), *(f"a{target}_{feature}" for feature in forest.used_features)]
        for target, score in enumerate(reasons.outputs[: len(forest.subjects)])
    ]
    columns = [chosen("o1", own) for own in zip(*of_class, strict=True)]
    return columns, [*points_aliases(forest), *_contributions(forest), *["o1"] * (len(of_class) > 1)]


def _contributions(forest: Forest) -> list[str]:
    return [f"a{target}_{feature}" for target in range(len(forest.intercepts)) for feature in forest.used_features]


def _words_sql(phrase: str, words: tuple[str, ...], dialect: Dialect) -> str:
    *first, last = map(dialect.string, words)
    return f"CASE {phrase} {' '.join(f'WHEN {place} THEN {text}' for place, text in enumerate(first))} ELSE {last} END"
