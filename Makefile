PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/demo
	$(BIN)/glmwidgets demo

test: .venv/dev
	$(BIN)/python -m pytest -n 2 --dist loadfile

lint: .venv/dev js/node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	cd js && npm test

bench: .venv/dev
	for name in fitting explaining tuning browser; do $(BIN)/python benchmarks/$$name.py || exit; done

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/demo: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e ".[lab,trees]"
	touch $@

.venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e ".[dev]"
	touch $@

js/node_modules: js/package.json
	cd js && npm install --no-package-lock --no-audit --no-fund
	touch $@
