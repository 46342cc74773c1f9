PYTHON ?= python3.15
DATASET ?= demo
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
READY := .venv/installed

.PHONY: run test lab edit lint notebooks results benchmarks

run: $(READY)
	$(BIN)/vocat run --dataset "$(DATASET)"

test: $(READY)
	$(BIN)/python -m pytest

# Opens your own copy of the chapters, in vocat-chapters/.
lab: $(READY)
	$(BIN)/vocat lab $(OPTIONS)

# For maintainers: opens the masters.
edit: $(READY)
	$(BIN)/vocat lab notebooks $(OPTIONS)

lint: $(READY)
	$(BIN)/python -m pip install --quiet -e ".[lint]"
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

notebooks: $(READY)
	$(BIN)/python -m tools.renew_notebooks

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
