PYTHON ?= python3
PORT ?= 4200
BIN := .venv/bin
DEMO_MODEL := hf:HuggingFaceTB/SmolLM2-360M-Instruct

# Two processes share two cores, so a library's idle threads must not spin.
PYTEST := PYTHONDONTWRITEBYTECODE= OPENBLAS_NUM_THREADS=1 OMP_WAIT_POLICY=passive \
	$(BIN)/pytest -n 2 --dist worksteal

.PHONY: demo test test-slow test-lowest lint serve install

# data/ is an atlas of maps that were drawn earlier.
demo: .venv/.demo
	$(BIN)/blind-earth merge data --no-report >/dev/null
	$(BIN)/blind-earth score --no-report >/dev/null
	$(BIN)/blind-earth draw $(DEMO_MODEL) --step 10 --score --no-report --no-prefect
	$(BIN)/blind-earth draw $(DEMO_MODEL) --question where --points towns:600 --score

test: .venv/.dev
	$(PYTEST) -m 'not slow'

# These spend part of their time waiting for other programs.
test-slow: .venv/.dev
	$(PYTEST) -n 3 -m slow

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
