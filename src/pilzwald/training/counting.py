"""Counting all rows of a large table in each cell or spore.

A server does that in SQL, so that no row travels. DuckDB's rows are in this process already, and
there the kernels that score count them several times as fast as its SQL would.
"""

from collections.abc import Sequence

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.encoding import Encoder, encode_table
from pilzwald.data.table import Table
from pilzwald.data.training_set import TrainingSet
from pilzwald.learners.supply import Counted
from pilzwald.model.forest import Forest
from pilzwald.model.terms import Statistics, Term, leaf_numbers
from pilzwald.scoring.adding import Adder, LeafCounter
from pilzwald.scoring.routing import BLOCK
from pilzwald.sql.dialects import DUCKDB
from pilzwald.sql.points import Sum
from pilzwald.sql.training import PROBABILITY_BITS, Cells
from pilzwald.threads import Threads, spans
from pilzwald.training.passes import CLASS, WEIGHT, Passes

SPAN_SCORES = 500_000  # Rows times classes that one thread holds.


def count_rows(passes: Passes, forest: Forest, terms: Sequence[Term], threads: Threads) -> list[Counted]:
    """For each leaf of `terms`, its statistics, and the sum of the gradients under `forest`."""
    counter = LeafCounter(terms, len(forest.features))
    in_process = passes.rows.dialect is DUCKDB
    sums = count_locally(passes, forest, counter, threads) if in_process else count_in_engine(passes, forest, terms)
    # The order of a sum may change its last digits.
    return [Counted(Statistics(w, t), t - expected) for w, t, expected in counter.by_term(sums.round(3))]


def count_in_engine(passes: Passes, forest: Forest, terms: Sequence[Term]) -> Array:
    """[leaf of all terms, its weight or its sum of targets or its sum of means]"""
    counted, first = [], 0
    for term in terms:
        counted.append(Cells(Sum(first, [leaf_numbers(term)]), forest.classifier.output_classes[term.output or 0]))
        first += len(term.points)
    sums = np.zeros((first, 3))
    for part in spans(len(counted), passes.rows.dialect.max_columns // 3):
        sql = passes.rows.counting_query(forest, counted[slice(*part)])
        sides, masses, expected = (np.array(own, float) for own in passes.ask("counting all rows", sql))
        leaves, is_target = np.divmod(sides.astype(np.intp), 2)
        np.add.at(sums, leaves, np.column_stack([masses, masses * is_target, expected / 2**PROBABILITY_BITS]))
    return sums


def count_locally(passes: Passes, forest: Forest, counter: LeafCounter, threads: Threads) -> Array:
    """Likewise."""
    encoders, objective = [Encoder(feature) for feature in forest.features], forest.objective
    adder = Adder.of_points(forest.terms, objective.n_outputs, range(len(encoders)))

    def count(table: Table) -> Array:
        labels, weights = (table.column(name).values.to_numpy() for name in (CLASS, WEIGHT))
        rows = TrainingSet(forest.features, encode_table(encoders, table), labels, weights, objective)
        means = objective.means((adder.totals(rows.codes) + np.array(forest.intercepts)[:, None]) * forest.scale)
        return counter.sums(rows.codes, weights, [objective.targets(rows), means])

    total, span_rows = np.zeros(()), min(4 * BLOCK, SPAN_SCORES // objective.n_strata)
    for batch in passes.all_rows("counting all rows", [feature.name for feature in forest.features]):
        total = total + sum(threads.map(count, [batch.rows(*span) for span in spans(batch.n_rows, span_rows)]))
    return total
