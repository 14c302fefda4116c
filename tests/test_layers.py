"""The import graph is acyclic, and each package imports only from lower layers."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import boostloss

ROOT = Path(boostloss.__file__).parent
LAYERS = [
    {"_typing", "_extras", "_pickle_compat"},
    {"_validation", "_autodiff"},
    {"_jit"},
    {"losses"},
    {"_objective", "metrics", "torch"},
    {"_backends", "evaluation"},
    {"xgboost", "lightgbm", "catboost", "estimator", "plots"},
    {"__init__"},
]
TRAINING = {"__init__", "_objective", "_backends", "xgboost", "lightgbm", "catboost", "estimator"}


def build_import_graph():
    """Return the boostloss modules that each module imports, including inside functions."""
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in ROOT.rglob("*.py")
    }
    graph = {}
    for module, path in paths.items():
        graph[module] = set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("boostloss"):
                source = node.module.split(".")[1:]
                for alias in node.names:
                    full_name = [*source, alias.name]
                    candidates = full_name, [*full_name, "__init__"], source, [*source, "__init__"]
                    graph[module].add(next(filter(paths.get, map(".".join, candidates))))
    return graph


def test_imports_respect_layers():
    layer_indices = {package: i for i, layer in enumerate(LAYERS) for package in layer}
    for module, imported in build_import_graph().items():
        package = module.partition(".")[0]
        dependencies = {name.partition(".")[0] for name in imported} - {package}
        assert all(layer_indices[name] < layer_indices[package] for name in dependencies), module
        assert package in TRAINING or not dependencies & TRAINING, module


def test_import_graph_is_acyclic():
    graph = build_import_graph()
    assert set(TopologicalSorter(graph).static_order()) == set(graph)
