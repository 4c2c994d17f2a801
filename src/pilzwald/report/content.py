"""What the report and the notebook summary show, as plain data. Every list is capped, to keep the file small."""

import math
from collections.abc import Sequence
from typing import Any

from pilzwald.evaluation import result as text
from pilzwald.evaluation.number_result import NumberEvaluation
from pilzwald.evaluation.result import Evaluation
from pilzwald.evaluation.totals import Totals
from pilzwald.execution.aggregate import ScoredRows
from pilzwald.explain.importance import column_effect, importance_table
from pilzwald.explain.rules import bases, count_rules, has_factors, rules_table
from pilzwald.explain.summary import summary_lines
from pilzwald.explain.words import class_words, number_words, text_words
from pilzwald.model.forest import Forest
from pilzwald.objectives import NumberLoss
from pilzwald.report.curves import class_curves
from pilzwald.report.drawing import drawn_tree, strongest_first
from pilzwald.report.examples import class_examples, number_examples
from pilzwald.report.heat import heat_maps
from pilzwald.report.html import clip
from pilzwald.scoring.scorer import Scorer
from pilzwald.sql.dialects import get_dialect
from pilzwald.sql.forms import deployable_sql

MOST_RULES = 20
MOST_EFFECTS = 6
MOST_CATEGORIES = 10
MOST_COLUMNS = 8


def report_content(
    scorer: Scorer, scored: ScoredRows, totals: Any, found: Evaluation | NumberEvaluation, keep: Sequence[str]
) -> dict[str, Any]:
    """`totals` are the sums that `found` came from."""
    forest, many = scored.forest, len(scored.forest.subjects) > 1
    importance = importance_table(forest).to_pylist()
    columns = [row for row in importance if row["kind"] == "column"]
    if isinstance(found, Evaluation):
        target, unit = forest.classes.index(found.positive), totals.unit
        own, examples = _of_classes(totals, found, target), class_examples(scorer, scored, totals, target, keep)
    else:
        target, unit = 0, 1.0
        own, examples = _of_number(forest, found, columns), number_examples(scorer, scored, totals, keep)
    output, total = target * many, sum(row["importance"] for row in columns) or 1
    own["charts"]["effects"] = [
        _effect(forest, row["name"], output) | {"share": row["importance"] / total} for row in columns[:MOST_EFFECTS]
    ]
    pairs = (row["columns"] for row in importance if len(row["columns"]) == 2)
    tree = next((tree for tree in strongest_first(forest) if tree.output == output and tree.nodes), None)
    return {
        **own,
        **_wording(forest),
        "target": text_words(forest.target),
        "many": many,
        "headline": found.headline,
        "basis": found.basis(),
        "warnings": found.warnings,
        "n_rules": count_rules(forest),
        "bases": [(base, text_words(str(name))) for base, name in zip(bases(forest), forest.subjects, strict=True)],
        "rules": _rules(forest, MOST_RULES),
        "heat_maps": heat_maps(scored, unit, pairs, target),
        "tree": tree and drawn_tree(forest, tree),
        "examples": examples,
        "sql": deployable_sql(forest, "input_rows", get_dialect("duckdb"), keep),
    }


def _of_classes(totals: Totals, found: Evaluation, target: int) -> dict[str, Any]:
    forest, many = totals.forest, len(found.classes) > 2
    return {
        "sought": class_words(forest.target, forest.subjects[target * many]),  # What the model's points count for.
        "unit": found.unit,
        "tables": [
            [text.overall(found), text.confusion(found)],
            [text.by_decile(found)] + [text.by_band(found)] * many,
        ],
        "by_class": text.by_class(found),
        "charts": {"unit": found.unit, "curves": class_curves(totals, target)},
    }


def _of_number(forest: Forest, found: NumberEvaluation, columns: list[dict[str, Any]]) -> dict[str, Any]:
    unit = "exposure" if found.exposure else "rows" if found.weight == found.rows else "weight"
    factors, (overall, by_decile) = has_factors(forest), found.tables()
    sizes = [
        (text_words(row["name"]), f"×{math.exp(size):.3g}" if factors else number_words(size))
        for row in columns[:MOST_COLUMNS]
        for size in [row["importance"]]
    ]
    importance = text.TextTable("Importance", [("column", "typical effect on the prediction"), *sizes])
    deciles = [(own.predicted, own.actual) for own in found.deciles]
    return {
        "sought": text_words(forest.target) + (f" per unit of {text_words(found.exposure)}" if found.exposure else ""),
        "unit": unit,
        "quantile": found.quantile,
        "tables": [[overall, *[importance] * bool(sizes)], [by_decile]],
        "charts": {"unit": unit, "factors": factors, "lorenz": found.lorenz, "deciles": deciles},
    }


def notebook_content(forest: Forest) -> dict[str, Any]:
    lines = summary_lines(forest, count_rules(forest))
    if cutoff := forest.cutoff:
        lines.append(f"Flags {class_words(forest.target, forest.classes[cutoff.target])}, for {cutoff.chosen_by}.")
    return {"lines": lines, "rules": _rules(forest, 5), **_wording(forest)}


def _wording(forest: Forest) -> dict[str, Any]:
    """How the templates write a score, and the mean target of some rows."""
    own, factors = forest.objective, has_factors(forest)

    def score_words(score: float) -> str:
        if factors:
            return f"×{score:.3g}" if abs(score - 1) > 0.05 else f"×{score:.4g}"
        size = number_words(abs(score)) if isinstance(own, NumberLoss) else f"{abs(score):.2f}"
        return f"{'−' if score < 0 else '+'}{size}"

    def rate_words(rate: float | None) -> str:
        return "–" if rate is None else number_words(rate, own.unit) if isinstance(own, NumberLoss) else f"{rate:.0%}"

    facts = {"is_number": isinstance(own, NumberLoss), "factors": factors, "training_unit": forest.summary.unit}
    return facts | {"score_words": score_words, "rate_words": rate_words}


def _rules(forest: Forest, most: int) -> list[dict[str, Any]]:
    rules = rules_table(forest, most).to_pylist()
    return [rule | {"rate": rule.get("target_rate", rule.get("target_mean"))} for rule in rules]


def _effect(forest: Forest, name: str, output: int) -> dict[str, Any]:
    ordered = not next(feature for feature in forest.features if feature.name == name).kind.categorical
    bars = [bar for bar in column_effect(forest, name).to_pylist() if bar["class"] == forest.subjects[output]]
    title = text_words(name)
    # The column's name stands above the chart, and a range starts where the bar before it ends.
    for bar in bars:
        bar["value"] = bar["value"].split(f"{title} ", 1)[-1].removeprefix("is ")
    note = ""
    if not ordered:
        note = f", its {MOST_CATEGORIES} commonest values" * (len(bars) > MOST_CATEGORIES)
        bars = sorted(sorted(bars, key=lambda bar: -bar["rows"])[:MOST_CATEGORIES], key=lambda bar: -bar["score"])
    return {
        "column": clip(title, 60),
        "note": note,
        "ordered": ordered,
        "labels": [clip(bar["value"], 80) for bar in bars],
        "values": [float(f"{bar['score']:.4g}") for bar in bars],
    }
