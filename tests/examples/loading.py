"""Import and run the scripts in examples/, and read their output."""

import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


def import_example(name, *required_packages):
    """Import a module of examples/, or skip the test if a required package is missing."""
    for package in required_packages:
        if not find_spec(package):
            pytest.skip(f"{package} is not installed.")
    with patch.object(sys, "path", [str(EXAMPLES), *sys.path]):
        return import_module(name)


def call_with_argv(function, *argv):
    with patch.object(sys, "argv", ["example", *map(str, argv)]):
        return function()


def list_figures(directory):
    """Return the stems of the non-blank PNG files in ``directory``."""
    return {path.stem for path in Path(directory).glob("*.png") if plt.imread(path).std() > 0.05}


def read_docs_page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")
