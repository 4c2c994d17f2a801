import numpy as np
import pytest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from pilzwald import PilzClassifier, PilzRegressor
from pilzwald.settings import Settings
from tests.tables import QUICK, file_bytes, mixed_table, parity_table, train_quickly


def expected_failures(_):
    reason = "A learner that samples draws other rows from weighted data than from repeated data."
    return {f"check_sample_weight_equivalence_on_{data}_data": reason for data in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore::pilzwald.PilzwaldWarning")
@parametrize_with_checks(
    [PilzClassifier(), PilzClassifier(method="classic"), PilzRegressor(), PilzRegressor(loss="poisson")],
    expected_failed_checks=expected_failures,
)
def test_the_estimator_passes_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


def test_every_setting_is_a_parameter():
    about_columns = {"drop", "kinds", "id", "time", "gap", "positive", "exposure"}
    assert {*PilzClassifier().get_params(), *PilzRegressor().get_params()} == {*vars(Settings()), *about_columns}


def test_the_estimator_holds_the_model_that_train_gives():
    frame, weights = mixed_table().to_pandas(), np.arange(600) % 3
    labels = frame.pop("y")
    fitted = PilzClassifier(**QUICK, random_state=5).fit(frame, labels, sample_weight=weights)
    assert file_bytes(fitted.model_) == file_bytes(train_quickly(frame, labels, random_state=5, sample_weight=weights))
    assert fitted.classes_.tolist() == ["a", "b"]
    assert fitted.predict(frame[frame.columns[::-1]]).tolist() == fitted.model_.predict(frame).tolist()


def test_a_grid_search_over_a_pipeline_in_two_processes_finds_the_needed_n_dims():
    frame = parity_table(2, n_noise=5, n_rows=1000).to_pandas().astype(float)
    labels = frame.pop("y")
    pipeline = make_pipeline(SimpleImputer(), PilzClassifier(**QUICK, max_depth=1))
    search = GridSearchCV(pipeline, {"pilzclassifier__n_dims": [1, 2]}, cv=2, n_jobs=2, error_score="raise")
    search.fit(frame, labels)
    assert (search.best_params_, search.best_score_) == ({"pilzclassifier__n_dims": 2}, 1)
