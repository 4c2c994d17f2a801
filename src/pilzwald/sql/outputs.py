"""From each class's points to the prediction and the probabilities, and the names of these columns."""

import re
from collections.abc import Sequence

from pilzwald.errors import PilzwaldError
from pilzwald.model.forest import Cutoff, Forest, label_text
from pilzwald.sql.dialect import Dialect
from pilzwald.sql.layers import Layer, grouped_sum

MOST_ARGUMENTS = 100  # SQLite's functions take at most 127.


def output_names(forest: Forest, keep: Sequence[str], dialect: Dialect | None = None, reasons: int = 0) -> list[str]:
    """The kept columns, `prediction`, `p_<class>` for each class, `flagged` if there is a cut-off, and the reasons.

    Most engines ignore letter case in names, so of the classes `A` and `a` the second gets `p_a_2`.
    """
    taken = {"prediction": "prediction"}
    for label in forest.classes:
        name, number = _fitted(f"p_{label_text(label)}", "", dialect), 1
        while name.casefold() in taken:
            number += 1
            name = _fitted(f"p_{label_text(label)}", f"_{number}", dialect)
        taken[name.casefold()] = name
    more = [f"reason_{rank + 1}{suffix}" for rank in range(reasons) for suffix in ("", "_score")]
    taken |= {name: name for name in ["flagged"] * bool(forest.cutoff) + more}
    results = list(taken.values())
    for name in keep:
        if name.casefold() in taken:
            raise PilzwaldError(f'Cannot keep "{name}": the result has a column of that name already.')
        taken[name.casefold()] = name
    return [*keep, *results]


def _fitted(name: str, suffix: str, dialect: Dialect | None) -> str:
    if dialect:
        name = name.encode()[: dialect.name_bytes - len(suffix)].decode(errors="ignore")
        name = re.sub(dialect.unfit_in_names, "_", name)
    return name + suffix


def result_layers(forest: Forest, dialect: Dialect) -> tuple[list[Layer], list[str]]:
    """Layers above the points, and expressions for the prediction, each probability and any `flagged`."""
    layers, results = (_sigmoid if len(forest.classes) == 2 else _softmax)(forest, dialect)
    if forest.cutoff:
        results.append(f"CASE WHEN {flag_test(forest, forest.cutoff, dialect)} THEN 1 ELSE 0 END")
    return layers, results


def flag_test(forest: Forest, cutoff: Cutoff, dialect: Dialect) -> str:
    if len(forest.classes) == 2:
        points = f"s{forest.positive}"
        return f"{points}>={cutoff.lead}" if cutoff.target == forest.positive else f"{points}<={-cutoff.lead}"
    others = [f"s{k}" for k in forest.scored_classes if k != cutoff.target]
    return f"s{cutoff.target}-{greatest(others, dialect)}>={cutoff.lead}"


def greatest(terms: list[str], dialect: Dialect) -> str:
    """0 if there is no term."""
    while len(terms) > 1:
        groups = [terms[start : start + MOST_ARGUMENTS] for start in range(0, len(terms), MOST_ARGUMENTS)]
        terms = [f"{dialect.greatest}({','.join(group)})" if group[1:] else group[0] for group in groups]
    return terms[0] if terms else "0"


def _sigmoid(forest: Forest, dialect: Dialect) -> tuple[list[Layer], list[str]]:
    # Beyond 700, exp() is an error on some engines.
    score = f"{dialect.greatest}(-700,{dialect.least}(700,s{forest.positive}*{dialect.typed_double(forest.scale)}))"
    first, second = map(dialect.label, forest.classes)
    chances = [f"1/(1+exp({score}))", f"1/(1+exp(-{score}))"][:: forest.sign]
    return [], [f"CASE WHEN {'s1>0' if forest.positive else 's0<0'} THEN {second} ELSE {first} END", *chances]


def _softmax(forest: Forest, dialect: Dialect) -> tuple[list[Layer], list[str]]:
    """Aliases: `m` the highest points and the sum of the shares, `e` a class's share, `o` the winner's number."""
    classes, scale = forest.scored_classes, dialect.typed_double(forest.scale)
    winner = "CASE " + " ".join(f"WHEN s{k}=m0 THEN {k}" for k in classes[:-1]) + f" ELSE {classes[-1]} END"
    shares = {f"e{k}": f"exp({dialect.greatest}((s{k}-m0)*{scale},-700))" for k in classes}
    layers = [
        Layer("pilz_top", "the highest points", {"m0": greatest([f"s{k}" for k in classes], dialect)}),
        Layer("pilz_shares", "the first class with those points, and each class's share", {"o0": winner} | shares),
        Layer("pilz_total", "the sum of the shares", {"m1": grouped_sum(list(shares))}),
    ]
    *first, last = map(dialect.label, forest.classes)
    labels = " ".join(f"WHEN o0={k} THEN {label}" for k, label in enumerate(first))
    return layers, [f"CASE {labels} ELSE {last} END", *(f"e{k}/m1" for k in classes)]
