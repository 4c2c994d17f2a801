"""Finding the next table for one output: sample, look at the features, and cut.

Greedy cuts are blind to columns that matter only together, as in XOR. So now and then the classic
search proposes a combination, and tables start from it for as long as it clearly beats them.
"""

from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.compiling import kernel
from pilzwald.learners.boosting.candidates import make_candidates, read_steps
from pilzwald.learners.boosting.categories import CategorySorter, Orders, has_many
from pilzwald.learners.boosting.cuts import choose_cuts, cuts_to_bins
from pilzwald.learners.boosting.gradients import Derivatives, Sample, draw_sample
from pilzwald.learners.boosting.plan import FEWEST_SAMPLED, Limits, Plan
from pilzwald.learners.classic.binning import bin_features
from pilzwald.learners.classic.search import score_shortlist, search
from pilzwald.learners.layout import Layout
from pilzwald.model.terms import Bins

MOST_FEATURES = 80  # In a wider table, each search sees the features that do best alone and those used most.
PROPOSAL_ROWS = 1024
NO_PROPOSAL = np.empty((0, 2), np.int64)


class Partition(NamedTuple):
    """A table without points: which cell each row falls in."""

    axes: Array
    of_code: Array
    noise: float
    proposed: bool
    alone: Array  # The gain of each candidate's best single cut.
    learning_rate: float | None = None  # In place of the plan's.

    @property
    def bins(self) -> tuple[Bins, ...]:
        of_code = self.of_code.tobytes()
        return tuple(Bins(feature, size, of_code[a:b]) for feature, size, a, b in self.axes.tolist())


@kernel
def find_partition(
    codes: Array,
    layout: Layout,
    features: Array,
    orders: Orders,
    derivatives: Derivatives,
    density: float,
    most_rows: int,
    limits: Limits,
    proposal: Array,
    seed: int,
) -> tuple[Array, Array, float, bool, Array]:
    """The fields of a `Partition`. A proposal has rows of (place in `features`, last code of the lower side)."""
    sample = draw_sample(derivatives, density, most_rows, seed)
    candidates = make_candidates(codes, layout, features, orders, sample, limits, seed)
    steps = read_steps(codes, candidates, sample.rows)
    forced = proposal.copy()
    cuts, gains, alone = choose_cuts(steps, candidates, sample, limits, forced[:0])
    proposed = False
    if len(proposal):
        for cut in range(len(forced)):
            candidate = proposal[cut, 0]
            own = candidates.step_of_code[candidates.starts[candidate] : candidates.starts[candidate + 1]]
            forced[cut, 1] = (
                middle_step(steps[:, candidate]) if layout.categorical[features[candidate]] else own[proposal[cut, 1]]
            )
        other_cuts, other_gains, _ = choose_cuts(steps, candidates, sample, limits, forced)
        lead = -10.0
        for cut in range(len(forced)):
            lead += other_gains[cut] - 1.5 * gains[cut]
        if lead > 0:
            cuts, proposed = other_cuts, True
    axes, of_code = cuts_to_bins(cuts, candidates)
    return axes, of_code, sample.noise, proposed, alone


@kernel
def middle_step(steps: Array) -> int:
    """The cut that parts the rows most evenly."""
    counts = np.zeros(256, np.int64)
    for step in steps:
        counts[step] += 1
    best, least, below = 0, len(steps), 0
    for step in range(256):
        below += counts[step]
        if abs(2 * below - len(steps)) < least:
            best, least = step, abs(2 * below - len(steps))
    return best


class Finder:
    """What one output's searches remember from round to round."""

    def __init__(self, codes: Array, layout: Layout, plan: Plan, signs: Array | None, mean_weight: float) -> None:
        self.codes, self.layout, self.plan, self._mean_weight = codes, layout, plan, mean_weight
        self._costly = has_many(layout)
        self._sorter = CategorySorter(codes, layout, signs, plan.limits.steps)
        self._any_costly = bool(self._costly.any())
        self._everything = np.arange(len(codes))
        self._features, self._cheap = self._everything, self._everything[~self._costly]
        self._uses = np.zeros(len(codes))
        self._proposal = NO_PROPOSAL  # Rows of (feature, code).
        self._costly_in_use = False
        self._least_spread = 2.5

    def prepare(self, round_: int, stalled: bool, seed: int, derivatives: Derivatives, size: float) -> None:
        """Choose the features and the proposal for this round's searches. `size` is the sum of the gradients' sizes."""
        self._derivatives, self._size = derivatives, size
        if not len(self._proposal) and (stalled or round_ & (round_ - 1) == 0):
            self._proposal = self._propose(seed)
        only_costly = bool(self._costly.all())
        if stalled or only_costly:
            # Until now many categories could have stood in for other columns, which do the same with less noise.
            self._least_spread = 1.2
        # Ordering many categories takes a pass over all rows, so they rest while they are of no use.
        self._costly_in_use |= stalled or round_ % 8 == 0 or only_costly
        if self._any_costly and self._costly_in_use:
            noise = self._sample(seed).noise + 1e-30
            for feature in np.flatnonzero(self._costly).tolist():
                self._sorter.sort(feature, derivatives, noise, self._least_spread)
        if len(self.codes) > MOST_FEATURES:
            self._features = self._screen(seed)
            self._cheap = self._features[~self._costly[self._features]]

    def find(self, turn: int, seed: int) -> Partition:
        with_costly = self._costly_in_use and (turn == 0 or not len(self._cheap))
        features, proposal = self._features if with_costly else self._cheap, self._proposal
        if len(proposal):
            features = np.union1d(features, proposal[:, 0])
            proposal = np.column_stack([features.searchsorted(proposal[:, 0]), proposal[:, 1]])
        return self._find(features, self.plan.limits, proposal, seed)

    def learn(self, found: list[Partition]) -> None:
        """Take note of a round's tables."""
        del self._derivatives
        if not any(partition.proposed for partition in found):
            self._proposal = NO_PROPOSAL
        if self._any_costly:
            self._costly_in_use = bool(self._costly[found[0].axes[:, 0]].any())
        if len(self.codes) > MOST_FEATURES:
            self._uses *= 0.9
            for partition in found:
                self._uses[partition.axes[:, 0]] += 1

    def _find(self, features: Array, limits: Limits, proposal: Array, seed: int) -> Partition:
        # As gradients become rare, the same few rows would fill every sample, and tables would differ too little.
        rows = min(self.plan.sample_rows, max(FEWEST_SAMPLED, 4 * self._size / self._mean_weight))
        density, most = rows / self._size, 2 * self.plan.sample_rows + 100
        known = self.codes, self.layout, features, self._sorter.orders, self._derivatives
        return Partition(*find_partition(*known, density, most, limits, proposal, seed))

    def _sample(self, seed: int) -> Sample:
        return draw_sample(self._derivatives, PROPOSAL_ROWS / self._size, 2 * PROPOSAL_ROWS, seed + 1)

    def _screen(self, seed: int) -> Array:
        one_cut = self.plan.limits._replace(cells=2)
        parts = np.array_split(self._everything, len(self.codes) // 64)
        alone = np.concatenate([self._find(part, one_cut, NO_PROPOSAL, seed).alone[: len(part)] for part in parts])
        most_used = np.argsort(-self._uses, kind="stable")[: MOST_FEATURES // 2]
        alone[most_used[self._uses[most_used] > 0.5]] = np.inf
        return np.sort(np.argsort(-alone, kind="stable")[:MOST_FEATURES])

    def _propose(self, seed: int) -> Array:
        """Rows drawn in proportion to their gradients count as unweighted, which is what the classic search takes."""
        n_dims = min(3, self.plan.limits.n_dims)
        # A cut that is forced pays no minimum gain, and on many categories it would gain by chance, round after round.
        features = self._everything[~self._costly]
        if n_dims < 2 or len(features) < 2:
            return NO_PROPOSAL
        sample = self._sample(seed)
        rows = sample.rows[np.argsort(sample.rows * np.uint32(0x9E3779B1))]  # Shuffled, since it is used in halves.
        is_target = self._derivatives.gradients[rows] > 0
        targets, others = rows[is_target], rows[~is_target]
        if min(len(targets), len(others)) < 10:
            return NO_PROPOSAL
        totals = (len(targets) + 1) // 2, (len(others) + 1) // 2
        of_code, bits = bin_features(self.codes, self.layout, features, targets, others, 2)
        shortlist = search(bits, 3, n_dims, self.plan.calcs_per_dim, *totals)
        best = shortlist[score_shortlist(bits, 3, shortlist, *totals).argmax()]
        cuts = []
        for feature in features[best[best >= 0]].tolist():
            bins = of_code[self.layout.starts[feature] + 1 : self.layout.starts[feature + 1]]
            cuts.append((feature, int(bins.argmax())))
        return np.array(cuts, np.int64) if len(cuts) > 1 else NO_PROPOSAL
