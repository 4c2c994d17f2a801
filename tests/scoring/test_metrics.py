import numpy as np
import pytest
from sklearn import metrics

from pilzwald.scoring.metrics import log_loss, mean_auc


@pytest.mark.parametrize("n_classes", [2, 4])
def test_weighted_metrics_with_ties_equal_those_of_scikit_learn(n_classes):
    rng = np.random.default_rng(0)
    chances = rng.dirichlet(np.ones(n_classes), 12)[rng.integers(12, size=300)]
    labels, weights = rng.integers(n_classes, size=300), rng.random(300)
    assert log_loss(chances, labels, weights) == pytest.approx(metrics.log_loss(labels, chances, sample_weight=weights))
    scores = chances[:, 1] if n_classes == 2 else chances
    expected = metrics.roc_auc_score(labels, scores, sample_weight=weights, multi_class="ovr")
    assert mean_auc(chances, labels, weights) == pytest.approx(expected)
