"""A few rules whose scores are fitted together to a larger model's probabilities."""

from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.growing.binning import Layout
from pilzwald.growing.boxes import Shaping, count_failures, shape_box
from pilzwald.scoring.scorer import probabilities

RIDGE = 0.1
LEAST_GAIN = 0.15  # In log-likelihood. A rule that gains less is not worth reading.


class Lesson(NamedTuple):
    """What the rules learn from."""

    codes: Array  # [feature, row]
    chances: Array  # [score, row]: the larger model's probability of each scored class
    weights: Array  # [row], about 1 for each training row that it stands for


class Rule(NamedTuple):
    score: int  # Which class's score it adds to.
    sign: int
    passes: Array
    inside: Array  # [row]


class RuleSet:
    """`values` holds the intercepts, then one number for each rule."""

    def __init__(self, lesson: Lesson, layout: Layout, shaping: Shaping, rules: list[Rule], values: Array) -> None:
        self.lesson, self.layout, self.shaping = lesson, layout, shaping
        self.n_scores = len(lesson.chances)
        self.rules, self.values = rules, values
        self._everywhere = np.ones(len(lesson.codes), bool)

    def copy(self) -> "RuleSet":
        return RuleSet(self.lesson, self.layout, self.shaping, list(self.rules), self.values.copy())

    def moved_to(self, lesson: Lesson) -> "RuleSet":
        """The same rules, on other rows."""
        failures, rules = np.empty(len(lesson.weights), np.uint8), []
        for rule in self.rules:
            count_failures(lesson.codes, self.layout.starts, rule.passes, failures)
            rules.append(rule._replace(inside=failures == 0))
        return RuleSet(lesson, self.layout, self.shaping, rules, self.values.copy())

    def scores(self, values: Array | None = None) -> Array:
        values = self.values if values is None else values
        scores = np.repeat(values[: self.n_scores, None], len(self.lesson.weights), axis=1)
        for rule, value in zip(self.rules, values[self.n_scores :], strict=True):
            scores[rule.score] += value * rule.inside
        return scores

    def loss(self, values: Array | None = None) -> float:
        values = self.values if values is None else values
        scores = self.scores(values)
        each = _log_total(scores, self.n_scores == 1) - (scores * self.lesson.chances).sum(axis=0)
        return float(each @ self.lesson.weights + RIDGE / 2 * (values[self.n_scores :] ** 2).sum())

    def fit(self, steps: int = 3) -> None:
        """Newton's method on all values together."""
        loss = self.loss()
        for _ in range(steps):
            gradient, hessian = self._slopes()
            step = np.linalg.solve(hessian, gradient)
            for _ in range(12):
                if (new_loss := self.loss(self.values - step)) <= loss:
                    break
                step /= 2
            else:
                break
            self.values, gained, loss = self.values - step, loss - new_loss, new_loss
            if gained < 0.3:
                break
        wrong = [index for index in range(len(self.rules)) if self._breaks_monotone(index)]
        if wrong:
            self._keep([index for index in range(len(self.rules)) if index not in wrong], self.values)
            self.fit(steps)
        signs = np.where(self.values[self.n_scores :] < 0, -1, 1).tolist()
        self.rules = [rule._replace(sign=sign) for rule, sign in zip(self.rules, signs, strict=True)]

    def add_candidates(self, count: int, rng: np.random.Generator) -> None:
        """Shape new rules for trial scores: from nothing, or from a rule that lacks one of its conditions."""
        scores, starts, n_features = self.scores(), self.layout.starts, len(self.lesson.codes)
        wrong = np.abs(probabilities(scores).T[-self.n_scores :] - self.lesson.chances) @ self.lesson.weights + 1e-9
        known = {(rule.score, rule.inside.tobytes()) for rule in self.rules}
        margins: dict[int, Array] = {}
        parents = list(self.rules)
        for score in rng.choice(self.n_scores, count, p=wrong / wrong.sum()).tolist():
            passes = np.ones(starts[-1], bool)
            if parents and rng.random() < 0.5:
                parent = parents[rng.integers(len(parents))]
                passes, freed = parent.passes.copy(), rng.choice(self._limited(parent))
                passes[starts[freed] : starts[freed + 1]] = True
            if score not in margins:
                margins[score] = self._margin(scores, score)
            value = rng.choice([-1, 1]) * np.exp(rng.uniform(np.log(0.15), np.log(3)))
            # The intercept will give way to a broad rule, so some trials let it.
            margin = margins[score] - value * rng.choice([0, 0, 0.25, 0.5])
            first_moves = rng.random(n_features) < max(0.25, 2 / n_features)
            rule = self._shape(score, passes, margin, value, first_moves)
            if not rule.passes.all() and (score, rule.inside.tobytes()) not in known:
                known.add((score, rule.inside.tobytes()))
                self.rules.append(rule)
        self.values = np.append(self.values, np.zeros(len(self.rules) - len(parents)))

    def prune(self, size: int) -> None:
        """Drop the rule that is missed least once the others make up for it, until `size` are left."""
        gradient, hessian = self._slopes()
        inverse = np.linalg.inv(hessian)
        values, alive = self.values - inverse @ gradient, np.ones(len(self.rules), bool)
        while alive.any():
            costs = values[self.n_scores :] ** 2 / (2 * np.maximum(inverse.diagonal()[self.n_scores :], 1e-300))
            least = int(np.where(alive, costs, np.inf).argmin())
            if alive.sum() <= size and costs[least] > LEAST_GAIN:
                break
            alive[least], column = False, inverse[self.n_scores + least].copy()
            values -= column * values[self.n_scores + least] / column[self.n_scores + least]
            inverse -= np.outer(column, column / column[self.n_scores + least])
        self._keep(np.flatnonzero(alive).tolist(), values)

    def polish(self) -> None:
        """Reshape each rule in turn, with all values as they are."""
        scores = self.scores()
        for index, rule in enumerate(self.rules):
            value = self.values[self.n_scores + index]
            scores[rule.score] -= value * rule.inside
            shaped = self._shape(
                rule.score, rule.passes.copy(), self._margin(scores, rule.score), value, self._everywhere
            )
            self.rules[index] = rule if shaped.passes.all() else shaped
            scores[rule.score] += value * self.rules[index].inside

    def _shape(self, score: int, passes: Array, margin: Array, value: float, first_moves: Array) -> Rule:
        """A row's benefit is the exact loss that it saves by getting `value` on top of its `margin`."""
        chance = 1 / (1 + np.exp(-margin.clip(-30, 30).astype(np.float32)))
        growth = np.float32(np.expm1(np.clip(value, -12, 12)))
        benefits = self.lesson.weights * (self.lesson.chances[score] * value - np.log1p(chance * growth))
        sign = -1 if value < 0 else 1
        inside = shape_box(self.lesson.codes, self.layout, benefits, sign, self.shaping, first_moves, passes)
        return Rule(score, sign, passes, inside)

    def _margin(self, scores: Array, score: int) -> Array:
        """The log-odds of one class against all others."""
        return scores[0] if self.n_scores == 1 else scores[score] - _log_total(np.delete(scores, score, axis=0), False)

    def _slopes(self) -> tuple[Array, Array]:
        """The loss's gradient and Hessian."""
        owners = np.array([*range(self.n_scores), *(rule.score for rule in self.rules)])
        inside = np.array(
            [np.ones(len(self.lesson.weights), bool)] * self.n_scores + [rule.inside for rule in self.rules]
        )
        chances, weights = probabilities(self.scores()).T[-self.n_scores :], self.lesson.weights
        gradient, hessian = np.empty(len(owners)), np.zeros((len(owners), len(owners)))
        if self.n_scores > 1:
            shared = inside * (chances * np.sqrt(weights)).astype(np.float32)[owners]
            hessian -= shared @ shared.T
        for score, chance in enumerate(chances):
            own = np.flatnonzero(owners == score)
            rooted = inside[own] * np.sqrt(weights * chance * (1 - chance)).astype(np.float32)
            hessian[np.ix_(own, own)] = rooted @ rooted.T
            gradient[own] = inside[own] @ (weights * (chance - self.lesson.chances[score])).astype(np.float32)
        gradient[self.n_scores :] += RIDGE * self.values[self.n_scores :]
        # The second term covers what single precision loses.
        return gradient, hessian + np.diag(RIDGE + 1e-5 * hessian.diagonal())

    def _limited(self, rule: Rule) -> Array:
        return np.flatnonzero(~np.logical_and.reduceat(rule.passes, self.layout.starts[:-1]))

    def _breaks_monotone(self, index: int) -> bool:
        rule = self.rules[index]
        flipped = self.values[self.n_scores + index] * rule.sign < 0
        return bool(flipped and self.layout.directions[self._limited(rule)].any())

    def _keep(self, indices: list[int], values: Array) -> None:
        self.values = np.append(values[: self.n_scores], values[self.n_scores :][indices])
        self.rules = [self.rules[index] for index in indices]


def _log_total(scores: Array, with_zero: bool) -> Array:
    top = np.maximum(scores.max(axis=0), 0) if with_zero else scores.max(axis=0)
    return top + np.log(np.exp(scores - top).sum(axis=0) + (np.exp(-top) if with_zero else 0))
