PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SMOKE := --method all --suite generalization --preset smoke --device cpu

.PHONY: demo test lint gate baseline benchmarks boards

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

gate: $(VENV)/.installed
	rm -rf build/smoke
	$(BIN)/scatterbench run $(SMOKE) --results build/smoke > /dev/null
	$(BIN)/scatterbench compare tests/baseline build/smoke

# After a change that is meant to move the smoke scores.
baseline: $(VENV)/.installed
	rm -rf tests/baseline
	$(BIN)/scatterbench run $(SMOKE) --results tests/baseline > /dev/null
	find tests/baseline -type f ! -name '*.json' -delete

benchmarks: $(VENV)/.installed-dev
	$(BIN)/pytest tests/benchmarks --benchmark-enable --benchmark-columns=median,iqr,rounds

boards: $(VENV)/.installed
	$(BIN)/scatterbench verify leaderboards/submitted
	$(BIN)/scatterbench leaderboard leaderboards/submitted --format markdown --out leaderboards/boards.md
	$(BIN)/scatterbench leaderboard leaderboards/submitted --format html --out build/site

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $(VENV)/.installed $@
