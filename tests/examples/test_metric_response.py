from tests.examples.loading import call_with_argv, import_example, list_figures, read_docs_page


def test_outlier_sensitivity_matches_docs():
    example = import_example("metric_response")
    call_with_argv(example.main)
    assert list_figures("output") == {"metric-response"}
    noise, spikes, dips = example.compute_responses().values()
    assert (noise.diff().iloc[1:] > 0).all(axis=None)
    for table, sensitive_metric in (spikes, "MAE"), (dips, "MAPE"):
        assert table.loc[1000, sensitive_metric] > 100
        assert table.loc[1000].drop(sensitive_metric).max() < 1.3
        cells = " | ".join(f"{score:.2f}" for score in table.loc[100])
        assert f"by 100 | {cells} |" in read_docs_page("metrics.md")
