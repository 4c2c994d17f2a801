"""Counting all rows of a large table in each cell or spore.

A server does that in SQL, so that no row travels. Rows that are in this process already are counted by the kernels.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.encoding import Encoder, encode_table
from pilzwald.data.table import Table
from pilzwald.execution.aggregate import EXPECTED, HITS, WEIGHT, Aggregate, Formula, Scored
from pilzwald.learners.supply import Counted
from pilzwald.model.forest import Forest
from pilzwald.model.terms import Statistics, TableTerm, Term
from pilzwald.objectives import NumberLoss
from pilzwald.scoring.adding import Adder
from pilzwald.scoring.routing import BLOCK
from pilzwald.sql.aggregates import aggregate_query
from pilzwald.sql.dialect import Dialect
from pilzwald.threads import Threads, spans
from pilzwald.training.passes import CLASS, VALUE, Passes
from pilzwald.training.passes import WEIGHT as WEIGHT_COLUMN

SPAN_SCORES = 500_000  # Rows times classes that one thread holds.


def count_rows(passes: Passes, forest: Forest, terms: Sequence[Term], threads: Threads) -> list[Counted]:
    """For each leaf of `terms`, its statistics, and the sum of the gradients under `forest`."""
    if isinstance(loss := forest.objective, NumberLoss):
        sums = _sums(passes, forest, Aggregate([WEIGHT, _values(loss), _gradients(loss)], terms), threads)
        return [Counted(Statistics(w, w * loss.zero + t * loss.unit), gradients) for _, w, t, gradients in sums]
    asked = Aggregate([WEIGHT, HITS, EXPECTED], terms, classes=forest.classifier.output_classes)
    return [Counted(Statistics(w, t), t - expected) for _, w, t, expected in _sums(passes, forest, asked, threads)]


def averages(passes: Passes, forest: Forest, loss: NumberLoss, threads: Threads) -> tuple[float, float]:
    """Of all rows' targets, and of their rates under `forest`."""
    rates = Formula(
        ("weight", "mean"),
        lambda w, mean: w * loss.in_units(mean),
        lambda sql, w, mean: f"{w}*{loss.in_units_sql(mean, sql)}",
    )
    asked = Aggregate([WEIGHT, _values(loss), rates], [TableTerm(0, (), np.zeros(1, np.int32))])
    _, weight, actual, predicted = _sums(passes, forest, asked, threads)[0][:, 0].tolist()
    return loss.zero + loss.unit * actual / weight, loss.zero + loss.unit * predicted / weight


def _values(loss: NumberLoss) -> Formula:
    """Standardised, like the gradients, so that sums can be rounded whatever the target's scale."""
    return Formula(
        ("weight", "target"),
        lambda w, target: w * loss.in_units(loss.capped(target)),
        lambda sql, w, target: f"{w}*{loss.standardised_sql(target, sql)}",
    )


def _gradients(loss: NumberLoss) -> Formula:
    def in_sql(sql: Dialect, weight: str, target: str, mean: str) -> str:
        return f"{weight}*{loss.gradient_sql(loss.standardised_sql(target, sql), loss.in_units_sql(mean, sql), sql)}"

    def in_numpy(weights: Array, targets: Array, means: Array) -> Array:
        return weights * loss.derivatives(loss.in_units(loss.capped(targets)), loss.in_units(means), 1.0)[0]

    return Formula(("weight", "target", "mean"), in_numpy, in_sql)


def _sums(passes: Passes, forest: Forest, asked: Aggregate, threads: Threads) -> list[Array]:
    in_process = passes.rows.dialect.in_process
    sums = _count_locally(passes, forest, asked, threads) if in_process else _count_in_engine(passes, forest, asked)
    return asked.by_term(sums.round(3))  # The order of a sum may change its last digits.


def _count_in_engine(passes: Passes, forest: Forest, asked: Aggregate) -> Array:
    (rows, forest), sums = passes.rows.to_aggregate(forest), [np.zeros((0, 1 + len(asked.measures)))]
    for span in spans(len(asked.terms), rows.dialect.max_columns // 3):
        part = replace(asked, terms=asked.terms[slice(*span)])
        sql = aggregate_query(rows, forest, part.measures, part.terms, (), part.classes)
        sums.append(part.answer(passes.ask("counting all rows", sql)).leaves)
    return np.concatenate(sums)


def _count_locally(passes: Passes, forest: Forest, asked: Aggregate, threads: Threads) -> Array:
    encoders, objective = [Encoder(feature) for feature in forest.features], forest.objective
    adder = Adder.of_points(forest.terms, objective.n_outputs, range(len(encoders)))
    add = asked.adding(range(len(encoders)))
    sides = {"target": VALUE if isinstance(objective, NumberLoss) else CLASS, "weight": WEIGHT_COLUMN}

    def count(table: Table) -> Array:
        codes = encode_table(encoders, table)
        given = {name: table.column(column).values.to_numpy() for name, column in sides.items()}
        return add(Scored(forest, adder.totals(codes) + np.array(forest.intercepts)[:, None], given), codes).leaves

    total, span_rows = np.zeros(()), min(4 * BLOCK, SPAN_SCORES // objective.n_strata)
    for batch in passes.all_rows("counting all rows", [feature.name for feature in forest.features]):
        total = total + sum(threads.map(count, [batch.rows(*span) for span in spans(batch.n_rows, span_rows)]))
    return total
