PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SMOKE := --method all --suite generalization --preset smoke --device cpu
QUICK := $(BIN)/scatterbench run --preset quick --device cpu --jobs 2 --results leaderboards/submitted
methods = $(foreach name,$(1),--method '$(name)')
suites = $(foreach name,$(1),--suite '$(name)')
SEEDS := --seed 0 --seed 1 --seed 2
MIST := $(call suites,fidelity generalization temporal)
# Not `all`, which would put the suites of your own imports among the files to publish.
OTHER_MEDIA := $(call suites,diffuser fiber bent-fiber bent-fiber-live lensless)
RANDOM := $(call methods,glimpse nafnet dynaflownet pix2pix unet bbdm cyclegan mlp speckle-correlation)
ABLATIONS := $(call methods,ablation-a ablation-b ablation-c ablation-d)
KNOW_THE_MEDIUM := $(call methods,wiener admm admm-unet phase-retrieval tracker)
SWEPT := $(call methods,dynaflownet unet glimpse)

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
	$(QUICK) $(RANDOM) $(ABLATIONS) $(MIST) $(SEEDS)
	$(QUICK) --method 'dynaflownet[steps=1|2|5]' --suite generalization $(SEEDS)
	$(QUICK) --method ridge --method dehaze $(MIST) $(OTHER_MEDIA)
	$(QUICK) $(RANDOM) $(KNOW_THE_MEDIUM) $(OTHER_MEDIA)
	$(QUICK) $(ABLATIONS) --suite diffuser --suite fiber
	$(QUICK) --method 'ridge[features=spectrum]' --suite diffuser
	$(QUICK) --method glimpse-stream --suite temporal $(SEEDS)
	$(QUICK) --method glimpse-stream --suite bent-fiber-live
	$(QUICK) $(SWEPT) --suite fidelity --test-on 'fidelity[depth=1|4|8]' --test-on 'fidelity[photons=20|200]'
	find leaderboards/submitted -name '*.png' -delete
	find leaderboards/submitted -name '*.npz' \( ! -name '*-seed0-*' -o -path '*=*/*' \) -delete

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
