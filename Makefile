PYTHON ?= python3
PORT ?= 4200
BIN := .venv/bin
EARLIER := $(patsubst data/%,atlas/%,$(wildcard data/maps/*.tif))

PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 2 --dist worksteal

.PHONY: demo test test-deployed test-slow test-lowest lint serve install

demo: .venv/.demo $(EARLIER)
	$(BIN)/blind-earth score $(EARLIER) --no-report >/dev/null
	$(BIN)/blind-earth draw --step 6 --score

# Only if it is missing, so that a map which was drawn again stays.
atlas/maps/%.tif: | data/maps/%.tif
	mkdir -p $(@D)
	cp $| $@

test: .venv/.dev
	$(PYTEST) -m 'not slow and not deployed'

# A process for each of these long tests, and no time spent importing the others.
test-deployed: .venv/.dev
	$(PYTEST) -n 3 -m deployed $(shell grep -rl --include='*.py' mark.deployed tests)

test-slow: .venv/.dev
	$(PYTEST) -m slow

# The lowest versions that pyproject.toml allows, in an environment of their own.
test-lowest: | $(BIN)/python
	$(BIN)/pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .tools/lowest
	$(BIN)/uv pip install --quiet --python .tools/lowest --resolution lowest-direct --editable .
	$(BIN)/uv pip install --quiet --python .tools/lowest hypothesis pytest
	.tools/lowest/bin/pytest tests/lowest.py

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

serve: .venv/.demo
	exec $(BIN)/python -m blind_earth_flows.serve --port $(PORT)

install: .venv/.dev

# The pip that comes with Python 3.11 takes twice as long to install the rest.
$(BIN)/python:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'pip>=26'

.venv/.demo: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[local]'
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[local,dev]'
	touch .venv/.demo $@
