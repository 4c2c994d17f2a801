"""Turning scores that only rank rows into log-odds."""

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.training_set import TrainingSet

MIN_SLOPE = 0.05  # Points must keep their sign and their order.


def calibrate(scores: Array, rows: TrainingSet, start: Array, slope: float) -> tuple[Array, float]:
    """The intercepts and the one slope with the least log loss for `scores[output, row]`, by Newton's method.

    A weak pull towards the `start` and the given slope settles what few rows or perfect scores leave open.
    """
    objective, weights, is_target = rows.objective, rows.row_weights / rows.mean_weight, rows.objective.targets(rows)
    start, pull = np.append(start, slope), np.append(np.full(len(scores), 0.5), 1 / slope**2)

    def evaluate(guess: np.ndarray) -> tuple[float, Array]:
        own = guess[:-1, None] + guess[-1] * scores
        loss = (weights * (objective.cumulant(own) - (own * is_target).sum(axis=0))).sum()
        return loss + (pull * (guess - start) ** 2).sum() / 2, objective.means(own)

    best = start
    loss, probabilities = evaluate(best)
    for _ in range(50):
        residuals, mass = (probabilities - is_target) * weights, probabilities * weights
        centred = scores - (probabilities * scores).sum(axis=0)
        gradient = np.append(residuals.sum(axis=1), (residuals * scores).sum()) + pull * (best - start)
        hessian = np.diag(np.append(mass.sum(axis=1), (mass * centred * scores).sum()) + pull)
        hessian[:-1, :-1] -= np.einsum("ki,li->kl", mass, probabilities)  # Not BLAS, whose sums vary with its threads.
        hessian[-1, :-1] = hessian[:-1, -1] = (mass * centred).sum(axis=1)
        step = np.linalg.solve(hessian, gradient)
        for _ in range(30):
            tried = best - step
            tried[-1] = max(tried[-1], MIN_SLOPE)
            new_loss, new_probabilities = evaluate(tried)
            if new_loss <= loss:
                break
            step /= 2
        if not new_loss < loss - 1e-3:
            break
        best, loss, probabilities = tried, new_loss, new_probabilities
    return best[:-1], float(best[-1])
