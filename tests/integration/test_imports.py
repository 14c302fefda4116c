"""Dependencies are imported only on use."""

from tests.estimator_helpers import run_python


def test_import_loads_no_large_dependency():
    modules = [
        "xgboost",
        "lightgbm",
        "catboost",
        "torch",
        "llvmlite",
        "sklearn",
        "pandas",
        "matplotlib",
        "narwhals",
    ]
    assert run_python(f"import sys, boostloss; print(set({modules}) & set(sys.modules))") == "set()"


def test_fit_imports_no_other_framework():
    code = """
import sys, lightgbm, numpy, boostloss as bl
X = numpy.random.default_rng(0).random((1000, 2))
bl.BoostedRegressor(lightgbm.LGBMRegressor(n_estimators=5, n_jobs=1, verbose=-1)).fit(X, X[:, 0])
print({"xgboost", "catboost"} & set(sys.modules))
"""
    assert run_python(code).endswith("set()")


def test_missing_framework_error_names_extra(framework):
    code = f"""
import sys, boostloss
sys.modules["{framework}"] = None
try:
    boostloss.{framework}
except ImportError as error:
    print(error)
"""
    assert f"boostloss[{framework}]" in run_python(code)
