"""The lowest layers: each column read once, and the bins that nodes share."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from pilzwald.model.features import MISSING, Feature
from pilzwald.model.terms import Bins
from pilzwald.sql.builder import Layer, Query, column_sql
from pilzwald.sql.categories import numbering
from pilzwald.sql.dialect import Dialect, grouped_sum
from pilzwald.sql.lookups import bit_lookup, grid_lookup, lookup, mask, strides
from pilzwald.sql.values import value_sql

MOST_SHARED = 800


class Test(NamedTuple):
    """Parts a bin from the next."""

    sql: str
    high: bool  # The higher bins pass, not the lower.


class Codes:
    """Expressions for bins. Aliases: `x` a value, `c` a category's number, `w` its bins as bits, `b` a shared bin.

    `uses` holds bins once for each use, and `tested` those of which only `tests` will be asked.
    """

    def __init__(
        self, features: Sequence[Feature], dialect: Dialect, uses: Iterable[Bins], tested: Iterable[Bins] = ()
    ) -> None:
        self.features, self.dialect = features, dialect
        self._values: dict[str, str] = {}
        self._places = dict[str, str]() if dialect.repeats_operand else self._values
        self._words: dict[str, str] = {}
        self._word_reads: set[str] = set()
        self._reads: dict[Bins, set[str]] = defaultdict(set)
        self._categorical: dict[Bins, str] = {}
        self._tests: dict[Bins, list[Test]] = {}
        counts = Counter(uses)
        own: dict[int, list[Bins]] = {}
        for bins in dict.fromkeys([*counts, *tested]):
            own.setdefault(bins.feature, []).append(bins)
        for feature in sorted(own):
            self._read(feature, own[feature])
        room = min(MOST_SHARED, max(0, dialect.max_columns // 2 - len(own)))
        often = [bins for bins, count in counts.most_common(room) if count > 1]
        self._aliases = {bins: f"b{number}" for number, bins in enumerate(often)}
        self._shared = {self._aliases[bins]: self._bin_sql(bins, 1) for bins in sorted(often)}

    def added_to(self, query: Query) -> Query:
        """With all that the expressions given so far read."""
        places = self._places if self.dialect.repeats_operand else {}
        shared_reads = set[str]().union(*map(self.test_reads, self._aliases))
        return query.reading(self._values).then(
            Layer("pilz_places", "the number of each category", places, [f"x{alias[1:]}" for alias in places]),
            Layer("pilz_words", "the values, in the forms that are fastest to test", self._words, self._word_reads),
            Layer("pilz_bins", "bins that several tables share", self._shared, shared_reads),
        )

    def bin_reads(self, bins: Bins) -> set[str]:
        """The aliases in what `bin_of` or `cell_value` gave."""
        return {self._aliases[bins]} if bins in self._aliases else self._reads[bins]

    def test_reads(self, bins: Bins) -> set[str]:
        """The aliases in what `tests` gave."""
        return self._reads[bins]

    def bin_of(self, bins: Bins, times: int = 1) -> str:
        if alias := self._aliases.get(bins):
            return f"{alias}*{times}" if times > 1 else alias
        return self._bin_sql(bins, times)

    def cell_value(self, axes: Sequence[Bins], values: list[int]) -> str:
        """The entry of `values` for the cell that a row is in."""
        shape, most = [bins.size for bins in axes], self.dialect.grid_axes
        if values == list(range(values[0], values[0] + len(values))):
            return f"({self._cell(axes)}{values[0]:+})"
        if not most:
            return lookup(values, self._cell(axes), self.dialect)
        indices = [self.bin_of(bins) for bins in axes[: most - 1]]
        if rest := axes[most - 1 :]:
            indices.append(self._cell(rest))
            shape[most - 1 :] = [int(np.prod(shape[most - 1 :]))]
        return grid_lookup(values, shape, indices)

    def tests(self, bins: Bins) -> list[Test]:
        """One for each bin but the last."""
        if bins not in self._tests:
            self._tests[bins] = self._cut_tests(bins)
        return self._tests[bins]

    def _cut_tests(self, bins: Bins) -> list[Test]:
        value, missing, cuts = f"x{bins.feature}", bins.of_code[MISSING], self.features[bins.feature].cuts
        # The engines that nest would convert an integer anew for each row.
        literal = self.dialect.typed_double if self.dialect.nests_tables else self.dialect.double
        tests = []
        for bin_, number in enumerate(bins.cut_numbers()):
            cut, missing_is_low = literal(cuts[number]), missing <= bin_
            if self.dialect.indicator:
                self._reads[bins].add(filled := self._filled(value, missing_is_low))
                tests.append(Test(f"{filled}>{cut}", high=True))
            else:  # NULL passes no comparison, so each one points away from the missing value's bin.
                tests.append(Test(f"{value}{'>' if missing_is_low else '<='}{cut}", high=missing_is_low))
        if missing > len(tests) or not self.dialect.indicator:
            self._reads[bins].add(value)
        return [*tests, Test(f"{value} IS NULL", high=True)] if missing > len(tests) else tests

    def _filled(self, value: str, low: bool) -> str:
        """The value, with an infinity for NULL."""
        alias, infinity = (f"{value}_l", "'-inf'") if low else (f"{value}_h", "'inf'")
        self._words[alias] = f"coalesce({value},{infinity})"
        self._word_reads.add(value)
        return alias

    def _cell(self, axes: Sequence[Bins]) -> str:
        return "+".join(map(self.bin_of, axes, strides([bins.size for bins in axes])))

    def _bin_sql(self, bins: Bins, times: int) -> str:
        sql, indicator = self._categorical.get(bins), self.dialect.indicator
        if indicator:
            terms = [indicator.format(term) for term in ([sql] if sql else [test.sql for test in self.tests(bins)])]
            sql = terms[0] if len(terms) == 1 else f"({grouped_sum(terms)})"
        if not sql:
            return self._case(bins, times)
        return f"{sql}*{times}" if times > 1 else sql

    def _case(self, bins: Bins, times: int) -> str:
        # What is low is tested from the bottom and what is high from the top, which leaves one bin over.
        tests = list(enumerate(self.tests(bins)))
        arms = [(test, bin_) for bin_, (test, high) in tests if not high]
        left_over = len(arms)
        arms += [(test, bin_ + 1) for bin_, (test, high) in reversed(tests) if high]
        if len(arms) == 1:
            return self.dialect.choice.format(arms[0][0], arms[0][1] * times, left_over * times)
        whens = " ".join(f"WHEN {test} THEN {bin_ * times}" for test, bin_ in arms)
        return f"CASE {whens} ELSE {left_over * times} END" if arms else "0"

    def _read(self, number: int, all_bins: list[Bins]) -> None:
        feature, dialect = self.features[number], self.dialect
        if not feature.kind.categorical:
            self._values[f"x{number}"] = value_sql(feature, column_sql(feature.name, dialect), dialect)
            return

        def read(sql: str) -> str:
            if not dialect.repeats_operand:
                return sql
            self._values[f"x{number}"] = sql
            return f"x{number}"

        alias = f"c{number}"
        self._places[alias], codes = numbering(feature, all_bins, dialect, read)
        if len(codes) > dialect.mask_bits:
            self._pack(alias, np.array(codes), all_bins)
            return
        self._reads |= {bins: {alias} for bins in all_bins}
        if dialect.nests_tables:  # With one bit for each category, a test is a single AND.
            self._places[alias] = f"1<<{self._places[alias]}"
            for bins in all_bins:
                masks = [mask([bins.of_code[code] > bin_ for code in codes]) for bin_ in range(bins.size - 1)]
                self._tests[bins] = [Test(f"{alias}&{higher}", high=True) for higher in masks]
        else:
            for bins in all_bins:
                self._categorical[bins] = bit_lookup([bins.of_code[code] for code in codes], alias, dialect)

    def _pack(self, position: str, codes: np.ndarray, all_bins: list[Bins]) -> None:
        """One long list for many bins together is far shorter than a list for each."""
        words: dict[str, np.ndarray] = {}
        alias, used = "", self.dialect.mask_bits
        for bins in all_bins:
            width = max(1, (bins.size - 1).bit_length())
            if used + width > self.dialect.mask_bits:
                alias, used = f"w{len(self._words) + len(words)}", 0
                words[alias] = np.zeros(len(codes), np.int64)
            words[alias] |= bins.array()[codes].astype(np.int64) << used
            self._categorical[bins] = self.dialect.bits.format(alias, used, (1 << width) - 1)
            self._reads[bins] = {alias}
            field = f"{alias}&{(1 << width) - 1 << used}"
            self._tests[bins] = [Test(f"({field})>{bin_ << used}", high=True) for bin_ in range(bins.size - 1)]
            used += width
        self._word_reads.add(position)
        self._words |= {alias: lookup(word.tolist(), position, self.dialect) for alias, word in words.items()}
