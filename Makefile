PYTHON ?= $(if $(shell command -v python3.15),python3.15,python3)
DATASET ?= demo
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
READY := .venv/installed
NEW_ENOUGH := -c "import sys; sys.exit(sys.version_info < (3, 15))"

# An environment stops working when its folder is moved, or its Python is upgraded away.
ifneq ($(shell $(BIN)/python $(NEW_ENOUGH) 2>/dev/null && cat $(READY) 2>/dev/null),$(CURDIR))
.PHONY: $(READY)
endif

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
	@$(PYTHON) $(NEW_ENOUGH) || { echo "vocat needs Python 3.15. Name it, as in: make PYTHON=/path/to/python3.15" >&2; exit 1; }
	@rm -f $@
	@$(BIN)/python $(NEW_ENOUGH) 2>/dev/null && $(BIN)/python -m pip --version >/dev/null 2>&1 \
		&& grep -qF "$(CURDIR)/.venv" $(BIN)/activate || $(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet -e ".[test]"
	@echo "$(CURDIR)" > $@
