import pytest


@pytest.fixture(autouse=True)
def _temporary_working_directory(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_output_files(tmp_path):
    """Fail the test if it leaves a file in the working directory."""
    yield
    assert not list(tmp_path.iterdir())
