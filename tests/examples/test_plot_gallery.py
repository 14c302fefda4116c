from tests.examples.loading import call_with_argv, import_example, list_figures, read_docs_page


def test_gallery_writes_documented_figures():
    call_with_argv(import_example("plot_gallery").main, "--series", 40)
    page, figures = read_docs_page("evaluation.md"), list_figures("output/gallery")
    assert len(figures) == page.count("](images/") == 7
    assert all(f"images/{name}.png" in page for name in figures)
