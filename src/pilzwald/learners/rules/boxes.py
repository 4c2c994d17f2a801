"""Shaping one rule so that it holds the rows which it helps most.

A rule is a *box*: `passes` has an entry for every code of every feature, laid out by
`Layout.starts`, and a row is inside if all its codes pass.
"""

from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.compiling import kernel
from pilzwald.learners.classic.binning import rising_order
from pilzwald.learners.layout import Layout
from pilzwald.model.features import FIRST_CATEGORY, MISSING, OTHER

MOST_CONDITIONS = 4
MOST_NAMED = 12
NO, YES = FIRST_CATEGORY, FIRST_CATEGORY + 1


class Shaping(NamedTuple):
    conditions: int
    two_sided: bool  # Whether a range may have both ends.
    min_gain: float  # What each end of a range, and each category named, must gain.


@kernel
def best_range(sums: Array, has_missing: bool, middle: int, direction: int, shaping: Shaping, passes: Array) -> None:
    """The run of codes with the largest sum. With a `direction`, it reaches the top (1) or the bottom (-1).

    If training had no missing value, one goes with the code of the `middle` row.
    """
    best, low, high = 0.0, 1, 0
    running, least, least_at = 0.0, 0.0, 1  # `least` is the cheapest prefix to leave out, with its minimum gain.
    for code in range(1, len(sums)):
        if code > 1 and direction >= 0 and running + shaping.min_gain < least:
            least, least_at = running + shaping.min_gain, code
        running += sums[code]
        at_top = code == len(sums) - 1
        before, first = (least, least_at) if at_top or shaping.two_sided else (0.0, 1)
        value = running - before - (0.0 if at_top else shaping.min_gain)
        if value > best and (at_top or direction <= 0):
            best, low, high = value, first, code
    passes[:] = False
    passes[low : high + 1] = True
    passes[MISSING] = sums[MISSING] > 0 if has_missing else passes[middle]


@kernel
def best_set(sums: Array, has_missing: bool, direction: int, shaping: Shaping, passes: Array) -> None:
    """The best few categories, or all but the worst few. Only a flag has a `direction`."""
    order = rising_order(sums[FIRST_CATEGORY:]) + FIRST_CATEGORY
    values, counts = np.zeros(2), np.zeros(2, np.int64)
    for code in range(OTHER, len(sums)):
        values[1] += sums[code]
    for i in range(min(MOST_NAMED, len(order))):
        for negated, gain in enumerate((sums[order[len(order) - 1 - i]], -sums[order[i]])):
            if gain > shaping.min_gain:
                values[negated] += gain - shaping.min_gain
                counts[negated] += 1
    negate = values[1] > values[0] + 1e-6 * shaping.min_gain
    passes[:] = negate
    for i in range(counts[int(negate)]):
        passes[order[i if negate else len(order) - 1 - i]] = not negate
    if direction and passes[NO if direction > 0 else YES]:
        passes[OTHER:] = True
    passes[MISSING] = sums[MISSING] > 0 if has_missing else passes[OTHER]


@kernel
def worth(sums: Array, categorical: bool, min_gain: float, passes: Array) -> float:
    """What a condition lets through, less the minimum gain of spelling it out."""
    total = sums[MISSING] * passes[MISSING]
    for code in range(1, len(sums)):
        total += sums[code] * passes[code]
        if code > 1 and passes[code] != passes[OTHER if categorical else code - 1]:
            total -= min_gain
    return float(total)


@kernel
def count_failures(codes: Array, starts: Array, passes: Array, failures: Array) -> Array:
    """Fill in how many of the box's conditions each row fails. Returns which features have a condition."""
    limited = np.zeros(len(codes), np.bool_)
    failures[:] = 0
    for feature in range(len(codes)):
        own, column = passes[starts[feature] : starts[feature + 1]], codes[feature]
        if not own.all():
            limited[feature] = True
            for row in range(len(failures)):
                failures[row] += not own[column[row]]
    return limited


@kernel
def shape_box(
    codes: Array, layout: Layout, benefits: Array, sign: int, shaping: Shaping, first_moves: Array, passes: Array
) -> Array:
    """Change one condition at a time while that raises the sum of `benefits` inside. Returns who is inside.

    `sign` is that of the rule's score. The first change is to one of the features marked in `first_moves`.
    """
    failures, trial = np.empty(len(benefits), np.uint8), np.empty_like(passes)
    inside = np.empty(len(benefits) + 1, np.uint32)
    for move in range(16):
        limited = count_failures(codes, layout.starts, passes, failures)
        n_inside = np.uint64(0)
        for row in range(len(failures)):
            inside[n_inside] = row
            n_inside += np.uint64(failures[row] == 0)
        is_full = limited.sum() >= shaping.conditions
        winner, most = -1, 1e-3 * shaping.min_gain
        for feature in range(len(codes)):
            if (is_full and not limited[feature]) or not (move or first_moves[feature]):
                continue
            start, stop = layout.starts[feature], layout.starts[feature + 1]
            own, column, sums = passes[start:stop], codes[feature], np.zeros(stop - start)
            if limited[feature]:  # All rows that the other conditions let through.
                for row in range(len(failures)):
                    sums[column[row]] += benefits[row] * (failures[row] + own[column[row]] == 1)
            else:
                for row in inside[:n_inside]:
                    sums[column[row]] += benefits[row]
            categorical, direction = layout.categorical[feature], layout.directions[feature] * sign
            if categorical:
                best_set(sums, layout.has_missing[feature], direction, shaping, trial[start:stop])
            else:
                best_range(
                    sums, layout.has_missing[feature], layout.middle[feature], direction, shaping, trial[start:stop]
                )
            gain = worth(sums, categorical, shaping.min_gain, trial[start:stop]) - worth(
                sums, categorical, shaping.min_gain, own
            )
            if gain > most and trial[start:stop].any():
                winner, most = feature, gain
        if winner >= 0:
            for code in range(layout.starts[winner], layout.starts[winner + 1]):
                passes[code] = trial[code]
        elif move or first_moves.all():
            return failures == 0
    count_failures(codes, layout.starts, passes, failures)
    return failures == 0
