PYTHON ?= python3
DATASET ?= demo
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
READY := .venv/installed

.PHONY: run test lab lint notebooks results benchmarks

run: $(READY)
	$(BIN)/vocat run --dataset "$(DATASET)"

test: $(READY)
	$(BIN)/python -m pytest

lab: $(READY)
	$(BIN)/vocat lab $(OPTIONS)

lint: $(READY)
	$(BIN)/python -m pip install --quiet -e ".[lint]"
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Rewrite each .ipynb from its .py, with no outputs.
notebooks: $(READY)
	$(BIN)/python -c "from vocat.reports import book; book.rewrite_pairs()"

# DATA is a folder that holds VOC2008, scenes8 and labelme.
results: $(READY)
	$(BIN)/python -m benchmarks.results "$(DATA)"

benchmarks: $(READY)
	$(BIN)/python -m pip install --quiet -e ".[peers]"
	$(BIN)/python -m benchmarks "$(DATA)"

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -e ".[test]"
	touch $@
