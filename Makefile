PYTHON ?= python3
PORT ?= 4200
BIN := .venv/bin

.PHONY: demo test lint serve install

demo: .venv/.demo
	$(BIN)/blind-earth draw --step 6 --score

test: .venv/.dev
	$(BIN)/pytest -n 2 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

serve: .venv/.demo
	exec $(BIN)/python -m blind_earth_flows.serve --port $(PORT)

install: .venv/.dev

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.demo: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[local]'
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[local,dev]'
	touch .venv/.demo $@
