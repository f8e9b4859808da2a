PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test lint docs bench bench-accuracy bench-evidence test-slurm

demo: $(READY)
	$(BIN)/eigendecode demo

# One thread in each of several processes suits the tests' tiny models.
test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(READY)
	$(BIN)/mkdocs build --strict --quiet

bench: $(READY)
	$(BIN)/python benchmarks/training.py
	$(BIN)/python benchmarks/parcellation.py
	$(BIN)/python benchmarks/decode.py
	$(BIN)/python benchmarks/images.py cortex-fine

bench-accuracy: $(READY)
	$(BIN)/python benchmarks/accuracy.py
	$(BIN)/python benchmarks/images.py --mm 3

bench-evidence: $(READY)
	$(BIN)/python benchmarks/calibration.py
	OMP_NUM_THREADS=1 $(BIN)/python benchmarks/evidence.py

test-slurm: $(READY)
	PATH="$(CURDIR)/$(BIN):$$PATH" bash scripts/test-slurm.sh

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable ".[dev,networks]"
	touch $@
