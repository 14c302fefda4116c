from tests.examples.loading import call_with_argv, import_example


def test_scorers_select_different_models(capsys):
    call_with_argv(import_example("model_selection").main)
    lines = capsys.readouterr().out.splitlines()
    assert {"maape selects MAAPE", "rmse selects built-in L2"} <= set(lines)
