# Each target does its own set-up, in a virtual environment under $(VENV).
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# Each lower bound in pyproject.toml, as an exact version.
OLDEST = $(shell sed '1,/^\[project\]/d; s/>=/==/g' pyproject.toml | grep -o '"[a-z][^"]*==[^"]*"')

.PHONY: example test test-oldest lint doc install-check

example: $(VENV)/has-plot
	MPLBACKEND=agg $(BIN)/python examples/plot_features_in_a_pipeline.py
	@echo "Saved the picture as $(CURDIR)/filters_and_samples.png"

# One BLAS thread a process, since the processes already fill the cores.
test: $(VENV)/has-test
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal

# These versions have wheels for the oldest Python, so PYTHON should be that one.
test-oldest:
	$(MAKE) test VENV=$(VENV)/oldest PINS='$(OLDEST)'

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

doc: $(VENV)/has-doc
	$(BIN)/sphinx-build -W --keep-going -b html doc doc/_build/html

install-check:
	PYTHON=$(PYTHON) bash .ci/install-check

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]" $(PINS)
	touch $@
