PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SMOKE := --method all --suite generalization --preset smoke --device cpu
QUICK := $(BIN)/scatterbench run --preset quick --device cpu --jobs 1 --results leaderboards/submitted
MIST := --suite fidelity --suite generalization --suite temporal
# Not `all`, which would put the suites of your own imports among the files to publish.
BUILT_IN := $(MIST) --suite diffuser --suite fiber

.PHONY: demo test lint smoke gate baseline benchmarks gpu-check rows boards fresh-boards models reference

demo: $(VENV)/.installed
	$(BIN)/scatterbench run --method dynaflownet --suite generalization

# One thread for each test process: two that each spin on every core crawl.
test: $(VENV)/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# With an empty cache: a cached score would only repeat the promise that is being checked.
smoke: $(VENV)/.installed
	rm -rf build/smoke build/smoke-cache
	SCATTERBENCH_CACHE="$(CURDIR)/build/smoke-cache" $(BIN)/scatterbench run $(SMOKE) --results build/smoke > /dev/null

gate: smoke
	$(BIN)/python tests/baseline/check.py build/smoke

# After raising the version of a method whose smoke scores were meant to move.
baseline: smoke
	$(BIN)/python tests/baseline/check.py build/smoke --update

benchmarks: $(VENV)/.installed-dev
	$(BIN)/pytest tests/benchmarks --benchmark-enable --benchmark-columns=median,iqr,rounds

# Writes gpu-report.md, within ten minutes.
gpu-check: $(VENV)/.installed-dev
	$(BIN)/python benchmarks/gpu_check.py

# The reference rows take hours on an idle machine. Run it again to continue.
rows: $(VENV)/.installed
	$(QUICK) --method all $(BUILT_IN)
	$(QUICK) --method dynaflownet --method glimpse $(MIST) --seed 1 --seed 2
	$(QUICK) --method 'dynaflownet[steps=1|2|5]' --suite generalization --seed 0 --seed 1 --seed 2
	$(QUICK) --method 'ridge[features=spectrum]' --suite diffuser
	find leaderboards/submitted -name '*.png' -delete

boards: $(VENV)/.installed
	$(BIN)/python leaderboards/build.py

fresh-boards: $(VENV)/.installed
	$(BIN)/python leaderboards/build.py --check

# It trains them, unless `make rows` has left their weights in the cache.
models: $(VENV)/.installed-dev
	$(BIN)/python leaderboards/export_models.py

reference: $(VENV)/.installed
	$(BIN)/python docs/reference.py

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $(VENV)/.installed $@
