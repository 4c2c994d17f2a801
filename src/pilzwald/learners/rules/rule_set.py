"""A few rules whose scores are fitted together to a larger model's probabilities."""

from typing import NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.learners.layout import Layout
from pilzwald.learners.rules.boxes import Shaping, count_failures, shape_box
from pilzwald.objectives import Objective

RIDGE = 0.1
LEAST_GAIN = 0.15  # In log-likelihood. A rule that gains less is not worth reading.


class DistillationSet(NamedTuple):
    """What the rules learn from."""

    objective: Objective
    codes: Array  # [feature, row]
    means: Array  # [output, row]: the larger model's
    weights: Array  # [row], about 1 for each training row that it stands for


class Rule(NamedTuple):
    output: int  # That it adds to.
    sign: int
    passes: Array
    inside: Array  # [row]


class RuleSet:
    """`values` holds the intercepts, then one number for each rule."""

    def __init__(
        self, distilled: DistillationSet, layout: Layout, shaping: Shaping, rules: list[Rule], values: Array
    ) -> None:
        self.distilled, self.layout, self.shaping = distilled, layout, shaping
        self.objective, self.n_outputs = distilled.objective, len(distilled.means)
        self.rules, self.values = rules, values
        self._everywhere = np.ones(len(distilled.codes), bool)

    def copy(self) -> "RuleSet":
        return RuleSet(self.distilled, self.layout, self.shaping, list(self.rules), self.values.copy())

    def moved_to(self, distilled: DistillationSet) -> "RuleSet":
        """The same rules, on other rows."""
        failures, rules = np.empty(len(distilled.weights), np.uint8), []
        for rule in self.rules:
            count_failures(distilled.codes, self.layout.starts, rule.passes, failures)
            rules.append(rule._replace(inside=failures == 0))
        return RuleSet(distilled, self.layout, self.shaping, rules, self.values.copy())

    def scores(self, values: Array | None = None) -> Array:
        values = self.values if values is None else values
        scores = np.repeat(values[: self.n_outputs, None], len(self.distilled.weights), axis=1)
        for rule, value in zip(self.rules, values[self.n_outputs :], strict=True):
            scores[rule.output] += value * rule.inside
        return scores

    def loss(self, values: Array | None = None) -> float:
        values = self.values if values is None else values
        scores = self.scores(values)
        each = self.objective.cumulant(scores) - (scores * self.distilled.means).sum(axis=0)
        return float(each @ self.distilled.weights + RIDGE / 2 * (values[self.n_outputs :] ** 2).sum())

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
        broken = [index for index in range(len(self.rules)) if self._breaks_monotone(index)]
        if broken:
            self._keep([index for index in range(len(self.rules)) if index not in broken], self.values)
            self.fit(steps)
        signs = np.where(self.values[self.n_outputs :] < 0, -1, 1).tolist()
        self.rules = [rule._replace(sign=sign) for rule, sign in zip(self.rules, signs, strict=True)]

    def add_candidates(self, count: int, rng: np.random.Generator) -> None:
        """Shape new rules for trial scores: from nothing, or from a rule that lacks one of its conditions."""
        scores, starts, n_features = self.scores(), self.layout.starts, len(self.distilled.codes)
        errors = np.abs(self.objective.means(scores) - self.distilled.means) @ self.distilled.weights + 1e-9
        known = {(rule.output, rule.inside.tobytes()) for rule in self.rules}
        parents = list(self.rules)
        for output in rng.choice(self.n_outputs, count, p=errors / errors.sum()).tolist():
            passes = np.ones(starts[-1], bool)
            if parents and rng.random() < 0.5:
                parent = parents[rng.integers(len(parents))]
                passes, freed = parent.passes.copy(), rng.choice(self._limited(parent))
                passes[starts[freed] : starts[freed + 1]] = True
            value = rng.choice([-1, 1]) * np.exp(rng.uniform(np.log(0.15), np.log(3)))
            # The intercept will give way to a broad rule, so some trials let it.
            shift = value * rng.choice([0, 0, 0.25, 0.5])
            first_moves = rng.random(n_features) < max(0.25, 2 / n_features)
            rule = self._shape(output, passes, scores, value, shift, first_moves)
            if not rule.passes.all() and (output, rule.inside.tobytes()) not in known:
                known.add((output, rule.inside.tobytes()))
                self.rules.append(rule)
        self.values = np.append(self.values, np.zeros(len(self.rules) - len(parents)))

    def prune(self, size: int) -> None:
        """Drop the rule that is missed least once the others make up for it, until `size` are left."""
        gradient, hessian = self._slopes()
        inverse = np.linalg.inv(hessian)
        values, alive = self.values - inverse @ gradient, np.ones(len(self.rules), bool)
        while alive.any():
            costs = values[self.n_outputs :] ** 2 / (2 * np.maximum(inverse.diagonal()[self.n_outputs :], 1e-300))
            least = int(np.where(alive, costs, np.inf).argmin())
            if alive.sum() <= size and costs[least] > LEAST_GAIN:
                break
            alive[least], column = False, inverse[self.n_outputs + least].copy()
            values -= column * values[self.n_outputs + least] / column[self.n_outputs + least]
            inverse -= np.outer(column, column / column[self.n_outputs + least])
        self._keep(np.flatnonzero(alive).tolist(), values)

    def polish(self) -> None:
        """Reshape each rule in turn, with all values as they are."""
        scores = self.scores()
        for index, rule in enumerate(self.rules):
            value = self.values[self.n_outputs + index]
            scores[rule.output] -= value * rule.inside
            shaped = self._shape(rule.output, rule.passes.copy(), scores, value, 0, self._everywhere)
            self.rules[index] = rule if shaped.passes.all() else shaped
            scores[rule.output] += value * self.rules[index].inside

    def _shape(self, output: int, passes: Array, scores: Array, value: float, shift: float, first_moves: Array) -> Rule:
        """A row's benefit is the exact loss that it saves by getting `value`, once its score is lowered by `shift`."""
        cost = self.objective.cumulant_step(scores, output, value, shift)
        benefits = self.distilled.weights * (self.distilled.means[output] * value - cost)
        sign = -1 if value < 0 else 1
        inside = shape_box(self.distilled.codes, self.layout, benefits, sign, self.shaping, first_moves, passes)
        return Rule(output, sign, passes, inside)

    def _slopes(self) -> tuple[Array, Array]:
        """The loss's gradient and Hessian."""
        owners = np.array([*range(self.n_outputs), *(rule.output for rule in self.rules)])
        inside = np.array(
            [np.ones(len(self.distilled.weights), bool)] * self.n_outputs + [rule.inside for rule in self.rules]
        )
        means, weights = self.objective.means(self.scores()), self.distilled.weights
        gradient, hessian = np.empty(len(owners)), np.zeros((len(owners), len(owners)))
        if self.n_outputs > 1:
            shared = inside * (means * np.sqrt(weights)).astype(np.float32)[owners]
            hessian -= shared @ shared.T
        for output, mean in enumerate(means):
            own = np.flatnonzero(owners == output)
            rooted = inside[own] * np.sqrt(weights * self.objective.variances(mean)).astype(np.float32)
            hessian[np.ix_(own, own)] = rooted @ rooted.T
            gradient[own] = inside[own] @ (weights * (mean - self.distilled.means[output])).astype(np.float32)
        gradient[self.n_outputs :] += RIDGE * self.values[self.n_outputs :]
        # The second term covers what single precision loses.
        return gradient, hessian + np.diag(RIDGE + 1e-5 * hessian.diagonal())

    def _limited(self, rule: Rule) -> Array:
        return np.flatnonzero(~np.logical_and.reduceat(rule.passes, self.layout.starts[:-1]))

    def _breaks_monotone(self, index: int) -> bool:
        rule = self.rules[index]
        flipped = self.values[self.n_outputs + index] * rule.sign < 0
        return bool(flipped and self.layout.directions[self._limited(rule)].any())

    def _keep(self, indices: list[int], values: Array) -> None:
        self.values = np.append(values[: self.n_outputs], values[self.n_outputs :][indices])
        self.rules = [self.rules[index] for index in indices]
