PYTHON ?= python3
BIN := .venv/bin
WEB := clients/web

.PHONY: run lan test lint bench

run: .venv/.serving
	$(BIN)/sonolens serve $(ARGS)

lan: .venv/.serving
	$(BIN)/sonolens serve --lan $(ARGS)

# The browser tests take their Quest emulator and accessibility checker from npm, and are skipped without it.
test: .venv/.developing $(if $(shell command -v npm),$(WEB)/node_modules)
	$(BIN)/pytest $(ARGS)

lint: .venv/.developing $(WEB)/node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --cache-dir=/dev/null
	$(BIN)/lint-imports --no-cache
	cd $(WEB) && npm run --silent check

bench: .venv/.developing
	$(BIN)/sonolens-bench $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.serving: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.developing: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[train,dev]'
	touch $@ .venv/.serving

$(WEB)/node_modules: $(WEB)/package-lock.json
	cd $(WEB) && npm ci --silent
	touch $@
