"""Counting all rows of a large table in each cell or spore.

A server does that in SQL, so that no row travels. Rows that are in this process already are counted by the kernels.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.encoding import Encoder, encode_table
from pilzwald.data.table import Table
from pilzwald.execution.aggregate import EXPECTED, HITS, WEIGHT, Aggregate, Scored
from pilzwald.learners.supply import Counted
from pilzwald.model.forest import Forest
from pilzwald.model.terms import Statistics, Term
from pilzwald.scoring.adding import Adder
from pilzwald.scoring.routing import BLOCK
from pilzwald.sql.aggregates import aggregate_query
from pilzwald.threads import Threads, spans
from pilzwald.training.passes import GIVEN, Passes

SPAN_SCORES = 500_000  # Rows times classes that one thread holds.


def count_rows(passes: Passes, forest: Forest, terms: Sequence[Term], threads: Threads) -> list[Counted]:
    """For each leaf of `terms`, its statistics, and the sum of the gradients under `forest`."""
    asked = Aggregate([WEIGHT, HITS, EXPECTED], terms, classes=forest.classifier.output_classes)
    in_process = passes.rows.dialect.in_process
    sums = _count_locally(passes, forest, asked, threads) if in_process else _count_in_engine(passes, forest, asked)
    # The order of a sum may change its last digits.
    return [Counted(Statistics(w, t), t - expected) for _, w, t, expected in asked.by_term(sums.round(3))]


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

    def count(table: Table) -> Array:
        codes = encode_table(encoders, table)
        given = {name: table.column(column).values.to_numpy() for name, column in GIVEN.items()}
        return add(Scored(forest, adder.totals(codes) + np.array(forest.intercepts)[:, None], given), codes).leaves

    total, span_rows = np.zeros(()), min(4 * BLOCK, SPAN_SCORES // objective.n_strata)
    for batch in passes.all_rows("counting all rows", [feature.name for feature in forest.features]):
        total = total + sum(threads.map(count, [batch.rows(*span) for span in spans(batch.n_rows, span_rows)]))
    return total
