PYTHON ?= python3
BIN := .venv/bin
PYTEST := -m pytest -n 2 --dist loadfile

.PHONY: demo test test-newest test-oldest lint bench

demo: .venv/demo
	$(BIN)/glmwidgets demo

test: .venv/dev
	$(BIN)/python $(PYTEST)

# With the newest release of every dependency. Set NEWEST_PYTHON if python3.13 is not on the PATH.
test-newest:
	$(or $(NEWEST_PYTHON),python3.13) -m venv .venv/newest
	.venv/newest/bin/python -m pip install -q --upgrade --upgrade-strategy eager -e ".[dev]"
	.venv/newest/bin/python $(PYTEST) --ignore tests/browser

# With every dependency at its declared lower bound, but for JupyterLab: 4.4.0 sometimes logs an
# error of its own, which would fail a browser test.
test-oldest: | $(BIN)/python
	$(PYTHON) -m venv .venv/oldest
	grep -oE '[a-z][][a-z,-]*>=[0-9.]+' pyproject.toml | grep -v jupyterlab | sed 's/>=/==/' > .venv/oldest/bounds.txt
	.venv/oldest/bin/python -m pip install -q -r .venv/oldest/bounds.txt -e ".[dev]"
	.venv/oldest/bin/python $(PYTEST) --ignore tests/browser
	.venv/oldest/bin/python $(PYTEST) tests/browser/test_axes.py tests/browser/test_explorer.py

lint: .venv/dev js/node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	cd js && npm test

bench: | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[bench]"
	for name in fitting gam explaining effects tuning waits browser partitions real_tables; do \
		$(BIN)/python benchmarks/$$name.py || exit; done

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
