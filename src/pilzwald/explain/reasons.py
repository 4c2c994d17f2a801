"""The words of reasons. They come from the model's own cuts and categories, so no engine has to print a value."""

from collections import Counter

import numpy as np

from pilzwald.errors import PilzwaldError
from pilzwald.explain.words import condition_words, text_words, value_words
from pilzwald.model.conditions import Range
from pilzwald.model.contributions import Phrases, Reasons, forest_contributions
from pilzwald.model.features import FIRST_CATEGORY, MISSING, OTHER, Feature
from pilzwald.model.forest import Forest
from pilzwald.model.terms import Bins

MOST_CUTS = 15
MOST_NAMED = 200
MOST_REASONS = 20


def reasons_of(forest: Forest, top: int) -> Reasons | None:
    """None if no reason is asked for."""
    if isinstance(top, bool) or not isinstance(top, int | np.integer) or not 0 <= top <= MOST_REASONS:
        raise PilzwaldError(f"The number of reasons is {top!r}, but should be a whole number from 0 to {MOST_REASONS}.")
    return Reasons(int(top), forest_contributions(forest), forest_phrases(forest)) if top else None


def forest_phrases(forest: Forest) -> list[Phrases]:
    """One for each used feature. Of an ordered feature's cuts, those of the trees with most at stake are named."""
    stakes: dict[int, Counter[int]] = {number: Counter() for number in forest.used_features}
    for term in forest.explained_terms:
        stake = int(np.ptp(term.points))
        for bins in (bins for axes in term.combinations for bins in axes):
            if not forest.features[bins.feature].kind.categorical:
                stakes[bins.feature].update(dict.fromkeys(bins.cut_numbers(), stake))
    return [
        _categories(number, forest.features[number])
        if forest.features[number].kind.categorical
        else _ranges(number, forest.features[number], sorted(cut for cut, _ in own.most_common(MOST_CUTS)))
        for number, own in stakes.items()
    ]


def _ranges(number: int, feature: Feature, cuts: list[int]) -> Phrases:
    bounds = [None, *(feature.cuts[cut] for cut in cuts), None]
    words = [condition_words(Range(feature, bounds[place], bounds[place + 1], False)) for place in range(len(cuts) + 1)]
    of_code = bytes([len(words), *np.searchsorted(cuts, np.arange(len(feature.cuts) + 1)).tolist()])
    return Phrases(Bins(number, len(words) + 1, of_code), (*words, f"{text_words(feature.name)} is missing"))


def _categories(number: int, feature: Feature) -> Phrases:
    named = np.sort(np.argsort(-np.array(feature.counts[FIRST_CATEGORY:]), kind="stable")[:MOST_NAMED])
    values = [value_words(feature, feature.categories[place]) for place in named]
    all_named = len(named) == len(feature.categories) and not feature.counts[OTHER]
    values += ["new to the model" if all_named else "rare or new to the model", "missing"]
    of_code = np.full(feature.n_codes, len(named), np.uint8)
    of_code[named + FIRST_CATEGORY] = np.arange(len(named))
    of_code[MISSING] = len(named) + 1
    words = tuple(f"{text_words(feature.name)} is {value}" for value in values)
    return Phrases(Bins(number, len(words), of_code.tobytes()), words)
