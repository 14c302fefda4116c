import pytest

from tests.examples.loading import import_example

pytestmark = pytest.mark.usefixtures("no_output_files")


def test_tuning_with_early_stopping_improves_test_maape():
    example = import_example("with_optuna", "optuna", "xgboost")
    study = example.run_study(trial_count=4)
    assert all(trial.user_attrs["rounds"] < example.MAX_ROUNDS for trial in study.trials)
    best_model = example.fit_model(study.best_params)
    assert study.best_value == pytest.approx(min(best_model.evals_result_[0]))
    assert example.compute_test_maape(study.best_params) < example.compute_test_maape({})
