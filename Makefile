PYTHON ?= python3
BIN := .venv/bin
# Pinned, so that a new release of a dependency cannot fail an unchanged commit.
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: bench demo test lint pins

demo: .venv/base
	$(BIN)/surefoot demo

test: .venv/dev
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 3 --dist worksteal

# For one row: make bench ARGS="--db sqlite --workload chain"
bench: .venv/dev
	$(BIN)/python benchmarks/peers.py $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports

.PHONY: console lint-console
console: src/surefoot/server/static/index.html

src/surefoot/server/static/index.html: console/node_modules/.package-lock.json console/index.html console/vite.config.ts $(shell find console/src ! -name schema.d.ts ! -name api)
	cd console && npm run --silent build

# The API's types are made afresh from the server's routes, so they cannot be out of date.
lint-console: .venv/dev console/node_modules/.package-lock.json
	$(BIN)/python console/openapi.py > console/node_modules/openapi.json
	cd console && npm run --silent types && npm run --silent lint

console/node_modules/.package-lock.json: console/package-lock.json
	cd console && npm ci --prefer-offline

# Pins whatever is installed now. Upgrade inside .venv first.
pins:
	$(BIN)/python -m pip list --format=freeze --exclude surefoot --exclude pip --exclude setuptools > constraints.txt
	cd console && node -e 'const file = "package-lock.json", lock = require("./" + file); for (const each of Object.values(lock.packages)) delete each.funding; fs.writeFileSync(file, JSON.stringify(lock, null, 2) + "\n")'

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Surefoot needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e .
	@touch $@

# For this many packages, uv takes a fraction of the time that pip does.
.venv/dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python -c constraints.txt -e '.[all,dev]'
	@touch $@ .venv/base
