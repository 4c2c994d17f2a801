"""Growing one table: add the cut that gains most, summed over the cells so far.

Each cell keeps a histogram `[step, candidate]` of running sums. An entry packs the gradient (high half) and
the hessian (low half) as whole numbers, so one addition serves both, and a split cell's larger
part is found exactly by subtraction.
"""

import numpy as np

from pilzwald.arrays import Array
from pilzwald.compiling import kernel, summing_kernel
from pilzwald.learners.boosting.candidates import Candidates, sample_noise
from pilzwald.learners.boosting.gradients import Sample
from pilzwald.learners.boosting.plan import Limits

MOST_CUTS = 12


@summing_kernel
def pack(sample: Sample) -> tuple[Array, float]:
    """Each row's packed sums, and the factor that made them whole."""
    gradients, hessians = sample.gradients, sample.hessians
    size, hessian = 1e-30, 0.0
    for i in range(len(gradients)):
        size += abs(gradients[i])
        hessian += hessians[i]
    factor = 2.0**30 / max(size, hessian)
    packed = np.empty(len(gradients), np.int64)
    for i in range(len(packed)):
        packed[i] = (np.int64(gradients[i] * factor) << 32) + np.int64(hessians[i] * factor) + 1
    return packed, factor


@kernel
def fill_histograms(
    histograms: Array, first: int, stop: int, steps: Array, packed: Array, cells: Array, rows: Array
) -> None:
    """Those of the cells from `first` to `stop`, which hold just `rows`."""
    n_candidates, width = np.uint64(steps.shape[1]), np.uint64(histograms.shape[1])
    entries, flat_steps = histograms.ravel(), steps.ravel()
    histograms[first:stop] = 0
    for row in rows:
        base, own, sums = cells[row] * width, row * n_candidates, packed[row]
        for candidate in range(n_candidates):
            entries[base + flat_steps[own + candidate] * n_candidates + candidate] += sums
    for cell in range(first, stop):
        running, before = histograms[cell, n_candidates:], histograms[cell]
        for entry in range(len(running)):
            running[entry] += before[entry]


@kernel
def add_gains(histogram: Array, l2: float, directions: Array, gains: Array) -> None:
    """For each cut, how much splitting this cell there lowers the loss; nothing if that goes against its direction."""
    extra, zero = np.float32(l2), np.float32(0)
    gradient, hessian = np.float32(histogram[-1] >> 32), np.float32(np.int32(histogram[-1]))
    whole = gradient * (gradient / (hessian + extra))
    for entry in range(len(gains)):
        left, low = np.float32(np.int32(histogram[entry] >> 32)), np.float32(np.int32(histogram[entry]))
        right = gradient - left
        left_step, right_step = left / (low + extra), right / (hessian - low + extra)
        allowed = (right_step - left_step) * directions[entry] >= zero
        gains[entry] += left * left_step + right * right_step - whole if allowed else zero


@kernel
def split_cells(
    histograms: Array, n_cells: int, steps: Array, packed: Array, cells: Array, candidate: int, step: int
) -> int:
    """Move the lighter side of each cell to a new one. Returns the number of cells."""
    goes_to = np.empty((n_cells, 2), np.uint16)
    count = n_cells
    for cell in range(n_cells):
        low, both = histograms[cell, step * steps.shape[1] + candidate] & 0xFFFFFFFF, histograms[cell, -1] & 0xFFFFFFFF
        goes_to[cell] = cell
        if 0 < low < both:
            goes_to[cell, int(2 * low > both)] = count
            count += 1
    moved, n_moved = np.empty(len(cells) + 1, np.uint32), np.uint64(0)
    for row in range(len(cells)):
        cell = goes_to[cells[row], np.uint64(steps[row, candidate] > step)]
        cells[row], moved[n_moved] = cell, row
        n_moved += np.uint64(cell >= n_cells)
    fill_histograms(histograms, n_cells, count, steps, packed, cells, moved[:n_moved])
    for cell in range(n_cells):
        child = max(goes_to[cell, 0], goes_to[cell, 1])
        if child != cell:
            rest, part = histograms[cell], histograms[child]
            for entry in range(len(rest)):
                rest[entry] -= part[entry]
    return count


@kernel
def choose_cuts(
    steps: Array, candidates: Candidates, sample: Sample, limits: Limits, forced: Array
) -> tuple[Array, Array, Array]:
    """Cuts as rows of (candidate, step), the gain of each in units of the noise, and each candidate's best gain alone.

    The table starts with the `forced` cuts.
    """
    n_rows, n_candidates = steps.shape
    packed, factor = pack(sample)
    noise = sample_noise(sample) * factor + 1
    histograms = np.empty((2 * limits.cells, limits.steps * n_candidates), np.int64)
    cells, everyone = np.zeros(n_rows, np.uint16), np.empty(n_rows, np.uint32)
    for row in range(n_rows):
        everyone[row] = row
    n_cells, size, n_dims = 1, 1, 0  # `size` counts the cells without rows too.
    fill_histograms(histograms, n_cells - 1, n_cells, steps, packed, cells, everyone)
    cuts, gained = np.empty((MOST_CUTS, 2), np.int64), np.zeros(MOST_CUTS)
    n_bins, n_cuts = np.ones(n_candidates, np.int64), 0
    gains, best, alone = (
        np.empty(histograms.shape[1], np.float32),
        np.empty(n_candidates, np.float32),
        np.zeros(n_candidates),
    )
    directions = np.empty_like(gains)
    for step in range(limits.steps):
        for candidate in range(n_candidates):
            directions[step * n_candidates + candidate] = candidates.directions[candidate]
    while n_cuts < MOST_CUTS:
        allowed = np.zeros(n_candidates, np.bool_)
        any_open = False
        for candidate in range(n_candidates):
            bins = n_bins[candidate]
            fits = size // bins * (bins + 1) <= limits.cells and bins < limits.n_cat
            allowed[candidate] = fits and (bins > 1 or n_dims < limits.n_dims)
            any_open |= allowed[candidate]
        if not any_open or n_cells > limits.cells:
            break
        if n_cuts:
            n_cells = split_cells(histograms, n_cells, steps, packed, cells, cuts[n_cuts - 1, 0], cuts[n_cuts - 1, 1])
        gains[:] = 0
        for cell in range(n_cells):
            add_gains(histograms[cell], limits.l2 * noise, directions, gains)
        best[:] = 0
        for step in range(limits.steps):
            at_step = gains[step * n_candidates :]
            for candidate in range(n_candidates):
                best[candidate] = at_step[candidate] if at_step[candidate] > best[candidate] else best[candidate]
        # The first cut need not pay for itself: categories may tell only together with other columns.
        winner, gain = -1, noise * (limits.min_cell_gain * n_cells + limits.min_cut_gain) if n_cuts else -np.inf
        for candidate in range(n_candidates):
            net = best[candidate] - candidates.min_gains[candidate] * factor * (1.0 if n_bins[candidate] == 1 else 0.3)
            alone[candidate] = alone[candidate] if n_cuts else net / noise
            if allowed[candidate] and net > gain and best[candidate] > 1e-4 * noise:
                winner, gain = candidate, net
        if n_cuts < len(forced):
            winner, step = forced[n_cuts, 0], forced[n_cuts, 1]
            gain = gains[step * n_candidates + winner]
        elif winner < 0:
            break
        else:
            # Steps without sampled rows gain alike. The middle one leaves most room on both sides.
            step = 0
            while gains[step * n_candidates + winner] != best[winner]:
                step += 1
            last = step
            while last + 2 < limits.steps and gains[(last + 1) * n_candidates + winner] == best[winner]:
                last += 1
            step = (step + last) // 2
        cuts[n_cuts, 0], cuts[n_cuts, 1], gained[n_cuts] = winner, step, gain / noise
        n_cuts += 1
        bins = n_bins[winner]
        size, n_dims = size // bins * (bins + 1), n_dims + (bins == 1)
        for candidate in range(n_candidates):
            n_bins[candidate] += candidates.features[candidate] == candidates.features[winner]
    return cuts[:n_cuts], gained, alone


@kernel
def cuts_to_bins(cuts: Array, candidates: Candidates) -> tuple[Array, Array]:
    """The table as `scoring/routing.py` reads it: its axes in the order of the features, and their bins."""
    axes, of_code = np.empty((len(cuts), 4), np.int32), np.empty(len(candidates.step_of_code), np.uint8)
    n_axes, start, feature = 0, 0, -1
    while True:
        first = -1
        for candidate in cuts[:, 0]:
            if candidates.features[candidate] > feature and (
                first < 0 or candidates.features[candidate] < candidates.features[first]
            ):
                first = candidate
        if first < 0:
            return axes[:n_axes], of_code[:start].copy()
        feature, n_codes = candidates.features[first], candidates.starts[first + 1] - candidates.starts[first]
        sides = np.zeros(n_codes, np.int64)  # A bit for each cut. Codes with the same bits share a bin.
        for cut in range(len(cuts)):
            if candidates.features[cuts[cut, 0]] == feature:
                for code in range(n_codes):
                    sides[code] = 2 * sides[code] + (
                        candidates.step_of_code[candidates.starts[cuts[cut, 0]] + code] > cuts[cut, 1]
                    )
        known, size = np.empty(2 * MOST_CUTS, np.int64), 0
        for turn in range(n_codes):
            code = turn + 1 if turn + 1 < n_codes else 0  # The missing code comes last.
            place = 0
            while place < size and known[place] != sides[code]:
                place += 1
            known[place], size = sides[code], max(size, place + 1)
            of_code[start + code] = place
        if size > 1:
            axes[n_axes, 0], axes[n_axes, 1], axes[n_axes, 2], axes[n_axes, 3] = feature, size, start, start + n_codes
            n_axes, start = n_axes + 1, start + n_codes
