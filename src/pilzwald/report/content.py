"""What the report and the notebook summary show, as plain data. Every list is capped, to keep the file small."""

from collections.abc import Sequence
from typing import Any

from pilzwald.evaluation import result as text
from pilzwald.evaluation.result import Evaluation
from pilzwald.evaluation.totals import Totals
from pilzwald.execution.aggregate import ScoredRows
from pilzwald.explain.importance import column_effect, importance_table
from pilzwald.explain.rules import bases, count_rules, rules_table
from pilzwald.explain.summary import summary_lines
from pilzwald.explain.words import class_words, text_words
from pilzwald.model.forest import Forest
from pilzwald.report.curves import class_curves
from pilzwald.report.drawing import drawn_tree, strongest_first
from pilzwald.report.examples import example_rows
from pilzwald.report.heat import heat_maps
from pilzwald.report.html import clip
from pilzwald.scoring.scorer import Scorer
from pilzwald.sql.dialects import get_dialect
from pilzwald.sql.forms import deployable_sql

MOST_RULES = 20
MOST_EFFECTS = 6
MOST_CATEGORIES = 10


def report_content(
    scorer: Scorer, scored: ScoredRows, totals: Totals, found: Evaluation, keep: Sequence[str]
) -> dict[str, Any]:
    forest = scored.forest
    target, many = forest.classes.index(found.positive), len(forest.classes) > 2
    scored_class = (
        target if many else forest.classifier.output_classes[0]
    )  # The class that the model's points count for.
    importance = importance_table(forest).to_pylist()
    columns = [row for row in importance if row["kind"] == "column"]
    total = sum(row["importance"] for row in columns) or 1
    effects = [
        _effect(forest, row["name"], scored_class) | {"share": row["importance"] / total}
        for row in columns[:MOST_EFFECTS]
    ]
    pairs = (row["columns"] for row in importance if len(row["columns"]) == 2)
    tree = next((tree for tree in strongest_first(forest) if tree.output == target * many and tree.nodes), None)
    return {
        "target": text_words(forest.target),
        "sought": class_words(forest.target, forest.classes[scored_class]),
        "many": many,
        "unit": found.unit,
        "training_unit": forest.summary.unit,
        "headline": found.headline,
        "basis": text.rows_words(found),
        "warnings": found.warnings,
        "tables": [
            [text.overall(found), text.confusion(found)],
            [text.by_decile(found)] + [text.by_band(found)] * many,
        ],
        "by_class": text.by_class(found),
        "n_rules": count_rules(forest),
        "bases": list(
            zip(
                bases(forest),
                (text_words(str(forest.classes[k])) for k in forest.classifier.output_classes),
                strict=True,
            )
        ),
        "rules": rules_table(forest, MOST_RULES).to_pylist(),
        "charts": {"unit": found.unit, "curves": class_curves(totals, target), "effects": effects},
        "heat_maps": heat_maps(scored, totals.unit, pairs, target),
        "tree": tree and drawn_tree(forest, tree),
        "examples": example_rows(scorer, scored, totals, target, keep),
        "sql": deployable_sql(forest, "input_rows", get_dialect("duckdb"), keep),
    }


def notebook_content(forest: Forest) -> dict[str, Any]:
    lines = summary_lines(forest, count_rules(forest))
    if cutoff := forest.cutoff:
        lines.append(f"Flags {class_words(forest.target, forest.classes[cutoff.target])}, for {cutoff.chosen_by}.")
    return {"lines": lines, "training_unit": forest.summary.unit, "rules": rules_table(forest, 5).to_pylist()}


def _effect(forest: Forest, name: str, target: int) -> dict[str, Any]:
    ordered = not next(feature for feature in forest.features if feature.name == name).kind.categorical
    bars = [bar for bar in column_effect(forest, name).to_pylist() if bar["class"] == forest.classes[target]]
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
        "values": [round(bar["score"], 3) for bar in bars],
    }
