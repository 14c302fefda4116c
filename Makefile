PYTHON ?= python3
# A directory of Parquet tables for `make accuracy`, in place of the public ones; see docs/accuracy.md.
DATA ?=
# LONG=1 has `make bench` time every loss, and up to ten million rows. That takes hours.
LONG ?=
# The seed and the number of cases of `make test-differential`.
SEED ?= 0
CASES ?= 1200

# Compiling only the modules that get imported saves a minute of installing.
unexport PYTHONDONTWRITEBYTECODE

BIN := .venv/bin
PYTEST := -m pytest -q -n 2 --dist loadgroup
TORCH_MODULES := boostloss/torch.py boostloss/losses/tensors.py
WITHOUT_TORCH := -m "not torch" $(addprefix --ignore=,tests/test_torch.py $(TORCH_MODULES))
LIBRARY_TESTS := $(WITHOUT_TORCH) tests --ignore tests/examples --ignore tests/benchmarks \
	--ignore tests/test_docs.py

.PHONY: demo lint docs bench accuracy
.PHONY: test test-torch test-xgboost test-differential test-oldest test-wheel

demo: .venv/demo
	$(BIN)/python examples/demo.py

test: .venv/dev
	$(BIN)/python $(PYTEST) $(WITHOUT_TORCH)

test-torch: .venv/torch
	$(BIN)/python $(PYTEST) -m torch
	$(BIN)/python -m pytest -q $(TORCH_MODULES)

# The full XGBoost can be newer than its CPU build. Both install the same package, so it goes
# into a directory that precedes the environment.
test-xgboost: .venv/dev
	$(BIN)/pip install -q --no-deps --upgrade --target .venv/xgboost-full xgboost
	PYTHONPATH=.venv/xgboost-full $(BIN)/python $(PYTEST) $(LIBRARY_TESTS)

test-differential: .venv/dev
	$(BIN)/python -m tests.integration.differential --seed $(SEED) --cases $(CASES)

# mypy needs the types of PyTorch.
lint: .venv/torch
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/docs
	$(BIN)/mkdocs build --strict

bench: .venv/peer
	$(BIN)/python -m benchmarks.warm_speed
	$(BIN)/python -m benchmarks.speed --data positive zeros
	$(BIN)/python -m benchmarks.evaluation
	$(BIN)/python -m benchmarks.criterion
ifdef LONG
	$(BIN)/python -m benchmarks.warm_speed --rows 100000 300000 --repeats 3
	$(BIN)/python -m benchmarks.speed --all-methods --repeats 3
	$(BIN)/python -m benchmarks.speed --rows 1000000 10000000
	$(BIN)/python -m benchmarks.evaluation --rows 100000 1000000 10000000
	$(BIN)/python -m benchmarks.time_to_score $(DATA)
endif

accuracy: .venv/peer
	$(BIN)/python -m benchmarks.estimator $(DATA)
	$(BIN)/python -m benchmarks.defaults $(DATA)
	$(BIN)/python -m benchmarks.calibration
	$(BIN)/python -m benchmarks.significance
	$(BIN)/python -m benchmarks.competition
	$(BIN)/python -m benchmarks.accuracy $(DATA)
	$(BIN)/python -m benchmarks.scaled_squared $(DATA)
	$(BIN)/python -m benchmarks.robustness
	$(BIN)/python -m benchmarks.robustness --problems 56 --losses SMAPE Absolute function
	$(BIN)/python -m benchmarks.losses $(DATA)
	$(BIN)/python -m benchmarks.distribution $(DATA)

test-oldest:
	$(PYTHON) -m venv .venv-oldest
	.venv-oldest/bin/pip install -q -e ".[test]" -c tests/oldest.txt
	.venv-oldest/bin/python $(PYTEST) $(LIBRARY_TESTS)

# Install a built wheel with LightGBM alone, and train from outside the checkout.
test-wheel:
	$(PYTHON) -m venv --clear .venv-wheel
	.venv-wheel/bin/pip install -q ".[lightgbm]"
	.venv-wheel/bin/python -I examples/quick_start.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/demo: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e ".[demo]"
	touch $@

.venv/docs: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e ".[docs]"
	touch $@

.venv/dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q --no-compile -e ".[dev]"
	touch $@ .venv/demo .venv/docs

.venv/torch: .venv/dev
	$(BIN)/pip install -q --no-compile --upgrade torch
	touch $@

.venv/peer: .venv/dev
	@# The peer's own pins are stale.
	$(BIN)/pip install -q --no-deps boost-loss "attrs<24" pyhumps
	touch $@
