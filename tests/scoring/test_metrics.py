import numpy as np
import pytest
from sklearn import metrics

from pilzwald.objectives import LogLoss
from pilzwald.objectives.metrics import class_quality


@pytest.mark.parametrize("n_classes", [2, 4])
def test_weighted_metrics_with_ties_equal_those_of_scikit_learn(n_classes):
    rng = np.random.default_rng(0)
    chances = rng.dirichlet(np.ones(n_classes), 12)[rng.integers(12, size=300)]
    labels, weights = rng.integers(n_classes, size=300), rng.random(300)
    found = class_quality(
        chances, range(n_classes == 2, n_classes), labels, weights, np.arange(300), np.full(n_classes, 1 / n_classes)
    )
    assert found.loss == pytest.approx(metrics.log_loss(labels, chances, sample_weight=weights), abs=1e-6)
    scores = chances[:, 1] if n_classes == 2 else chances
    expected = metrics.roc_auc_score(labels, scores, sample_weight=weights, multi_class="ovr")
    assert found.auc == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("copies", [1, 8])
def test_the_intervals_hold_the_truth_in_about_95_of_100_draws_however_often_an_entity_repeats(copies):
    def draw(seed, n_entities, copies):
        rng = np.random.default_rng(seed)
        chances = LogLoss((0, 1), 1).probabilities(rng.normal(size=(1, n_entities)))
        labels, entities = (rng.random(n_entities) < chances[:, 1]).astype(int), np.arange(n_entities).repeat(copies)
        return class_quality(
            chances[entities], range(1, 2), labels[entities], np.ones(len(entities)), entities, np.full(2, 0.5)
        )

    truth, draws = draw(999, 500_000, 1), [draw(seed, 300, copies) for seed in range(300)]
    assert 0.91 < np.mean([own.auc_interval[0] < truth.auc < own.auc_interval[1] for own in draws]) < 0.985
    assert 0.91 < np.mean([own.loss_interval[0] < truth.loss < own.loss_interval[1] for own in draws]) < 0.985
