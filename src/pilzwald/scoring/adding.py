"""Looking up and adding, for encoded rows: points, contributions, and the sums of each leaf."""

from collections.abc import Iterable, Sequence
from copy import copy
from itertools import pairwise
from typing import Self

import numpy as np

from pilzwald.arrays import Array
from pilzwald.model.contributions import OutputContributions
from pilzwald.model.terms import TableTerm, Term
from pilzwald.scoring.routing import add_lookups, lay_out, sum_by_leaf

RowOfFeature = Sequence[int] | dict[int, int]


class Adder:
    """`values` has for each term some pairs of a row of the result, and what each leaf adds to it."""

    def __init__(
        self, terms: Sequence[Term], values: Iterable[Iterable[tuple[int, Array]]], size: int, rows: RowOfFeature
    ) -> None:
        self._routes, self._size = lay_out(terms, rows), size
        lookups, flat, start = [], [np.empty(0, np.int32)], 0
        for number, own in enumerate(values):
            for row, of_leaf in own:
                lookups.append((number, row, start))
                flat.append(of_leaf)
                start += len(of_leaf)
        self._lookups, self._values = np.array(lookups, np.int64).reshape(-1, 3), np.concatenate(flat, dtype=np.int32)

    @classmethod
    def of_points(cls, terms: Sequence[Term], n_outputs: int, rows: RowOfFeature) -> Self:
        """Its totals are [output, row]."""
        values = (enumerate(term.points) if term.output is None else [(term.output, term.points)] for term in terms)
        return cls(terms, values, n_outputs, rows)

    @classmethod
    def of_contributions(cls, output: OutputContributions, used_features: Sequence[int]) -> Self:
        """Its totals are [used feature, row]."""
        rows = {feature: row for row, feature in enumerate(used_features)}
        values = (
            [
                (rows[feature], np.broadcast_to(part, term.shape).ravel() if isinstance(term, TableTerm) else part)
                for feature, part in parts.items()
            ]
            for term, parts in output.terms
        )
        return cls([term for term, _ in output.terms], values, len(rows), rows)

    def only(self, terms: Array) -> Self:
        """For some of the terms, by their numbers, without laying them out again."""
        part = copy(self)
        part._lookups = self._lookups[np.isin(self._lookups[:, 0], terms)]
        return part

    def totals(self, codes: Array) -> Array:
        totals = np.zeros((self._size, codes.shape[1]), np.int32)
        add_lookups(self._routes, self._lookups, self._values, np.ascontiguousarray(codes), totals)
        return totals


class LeafCounter:
    """For terms of one output each."""

    def __init__(self, terms: Sequence[Term], rows: RowOfFeature) -> None:
        self._routes = lay_out(terms, rows)
        self._starts = np.cumsum([0, *(len(term.points) for term in terms)])
        self._places = np.column_stack([np.array([term.output for term in terms], np.int64), self._starts[:-1]])

    def sums(self, codes: Array, weights: Array, amounts: Array | Sequence[Array]) -> Array:
        """[leaf of all terms, the weight and then the weighted sum of each of `amounts[output, row]`]"""
        sums = np.zeros((self._starts[-1], 1 + len(amounts)))
        sum_by_leaf(self._routes, self._places, codes, np.asarray(weights, float), np.asarray(amounts, float), sums)
        return sums

    def by_term(self, sums: Array) -> list[Array]:
        """For each term, [figure, leaf]."""
        return [sums[start:stop].T.copy() for start, stop in pairwise(self._starts.tolist())]
