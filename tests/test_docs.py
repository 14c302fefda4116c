"""Run the Python in the README and in docs/, check what it prints, and build the site."""

import io
import re
from contextlib import chdir, redirect_stdout
from functools import cache
from importlib import import_module
from inspect import ismodule
from pathlib import Path

import pytest

import boostloss as bl

ROOT = Path(__file__).parent.parent
FRONT_PAGES = [ROOT / name for name in ("README.md", "CHANGELOG.md", "CONTRIBUTING.md")]
PAGES = [*FRONT_PAGES, *sorted((ROOT / "docs").glob("*.md"))]
MODULES = ["catboost", "lightgbm", "metrics", "plots", "torch", "xgboost"]
CODE_BLOCK_PATTERN = re.compile(r"(?ms)^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?")


def read_page(page):
    return page.read_text(encoding="utf-8")


def split_lines(text):
    return [line.rstrip() for line in text.splitlines()]


def run_blocks(blocks, page, namespace):
    for code, expected in blocks:
        with redirect_stdout(io.StringIO()) as stdout:
            exec(compile(code, str(page), "exec"), namespace)
        assert split_lines(stdout.getvalue()) == split_lines(expected), code


def find_blocks(page, *, uses_torch):
    """Return pairs of code and expected output."""
    blocks = CODE_BLOCK_PATTERN.findall(read_page(page))
    return [block for block in blocks if ("torch" in block[0]) == uses_torch]


@cache
def run_page(page):
    """Run the blocks of ``page`` that do not use PyTorch, and return their namespace."""
    namespace = {"__name__": "__main__"}
    run_blocks(find_blocks(page, uses_torch=False), page, namespace)
    return namespace


@pytest.fixture
def isolated_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # LGBMRegressor takes its threads from joblib.


@pytest.mark.usefixtures("isolated_environment")
@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```py" in read_page(p)], ids=lambda p: p.name
)
def test_code_blocks_print_documented_output(page):
    assert len(CODE_BLOCK_PATTERN.findall(read_page(page))) == read_page(page).count("```py")
    run_page(page)


@pytest.mark.torch
@pytest.mark.usefixtures("isolated_environment")
@pytest.mark.parametrize(
    "page", [p for p in PAGES if find_blocks(p, uses_torch=True)], ids=lambda p: p.name
)
def test_torch_blocks_print_documented_output(page):
    pytest.importorskip("torch")
    run_blocks(find_blocks(page, uses_torch=True), page, dict(run_page(page)))


def find_anchors(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", read_page(page))  # A comment in code is not a heading.
    headings = re.findall(r"(?m)^#+ (.*)", prose)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read_page(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in find_anchors(target), f"{path}#{anchor}"


def test_dir_lists_public_api():
    assert {name for name in dir(bl) if not name.startswith("_")} == {*bl.__all__, *MODULES}
    for module in bl.metrics, bl.plots:
        names = {name for name in dir(module) if not ismodule(getattr(module, name))}
        assert {name for name in names if name[0] != "_"} - {"require_extra"} == {*module.__all__}


@pytest.fixture(scope="module")
def api_html(tmp_path_factory):
    from mkdocs.commands.build import build
    from mkdocs.config import load_config

    site_directory = tmp_path_factory.mktemp("site")
    with chdir(ROOT):
        build(load_config(site_dir=str(site_directory)))
    return read_page(site_directory / "docs/api.html")


def find_undocumented_names(module, html):
    return [name for name in module.__all__ if f'id="{module.__name__}.{name}"' not in html]


def test_api_reference_lists_public_names(api_html):
    submodules = [import_module(f"boostloss.{name}") for name in MODULES if name != "torch"]
    for module in bl, *submodules:
        assert find_undocumented_names(module, api_html) == []
    assert not re.search(r'id="boostloss[\w.]*\._', api_html)


@pytest.mark.torch
def test_api_reference_lists_torch_names(api_html):
    pytest.importorskip("torch")
    assert find_undocumented_names(bl.torch, api_html) == []


def test_api_reference_shows_runtime_signatures(api_html):
    text = re.sub(r"<[^>]+>|\s", "", api_html).replace(",)", ")")
    assert "mase(y_true,y_pred,sample_weight=None,*,y_train=None,seasonality=1)" in text
    assert "MAAPE(threshold=0.0)" in text
    assert not re.search(r":\w+:<code>|``|<blockquote>", api_html)
