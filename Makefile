# Each target makes the virtual environment that it needs, so Python and make are enough.
# `lint` also needs Node.js 26.
# ARGS goes to the target's program: make test ARGS="-k sensor"

# The tests and benchmarks start hundreds of processes, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

PYTHON ?= python3
# To test with a second interpreter: make test PYTHON=python3.15 TEST_VENV=.venv-test-3.15
TEST_VENV ?= .venv-test
PYTEST = -m pytest --numprocesses=auto --dist=worksteal
BIOME = .ci/javascript/node_modules/.bin/biome

.PHONY: demo test test-slow test-airflow lint chaos chaos-short bench clean

demo: .venv-demo/installed
	@.venv-demo/bin/deferral demo $(ARGS)

test: $(TEST_VENV)/installed
	$(TEST_VENV)/bin/python $(PYTEST) -m "not slow" $(ARGS)

test-slow: $(TEST_VENV)/installed
	$(TEST_VENV)/bin/python $(PYTEST) -m slow $(ARGS)

test-airflow: .venv-airflow/installed
	.venv-airflow/bin/python $(PYTEST) tests/airflow $(ARGS)

lint: $(TEST_VENV)/installed $(BIOME)
	$(TEST_VENV)/bin/ruff check
	$(TEST_VENV)/bin/ruff format --check
	$(TEST_VENV)/bin/mypy
	$(TEST_VENV)/bin/lint-imports
	$(BIOME) ci --error-on-warnings --config-path=.ci/javascript deferral/web/static

chaos: $(TEST_VENV)/installed
	$(TEST_VENV)/bin/python -m tests.chaos $(ARGS)

chaos-short: $(TEST_VENV)/installed
	$(TEST_VENV)/bin/python -m tests.chaos --short $(ARGS)

bench: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks $(ARGS)

clean:
	rm -rf .venv-* .ci/javascript/node_modules

$(BIOME): .ci/javascript/package-lock.json
	npm ci --prefix .ci/javascript --no-audit --no-fund
	@touch $@

.venv-demo/installed: PACKAGES = -e .
$(TEST_VENV)/installed: PACKAGES = -e ".[dev]"
.venv-airflow/installed: PACKAGES = -e ".[dev]" -r tests/airflow/requirements.txt
.venv-airflow/installed: tests/airflow/requirements.txt
.venv-bench/installed: PACKAGES = -e ".[dev]" -r benchmarks/requirements.txt
.venv-bench/installed: benchmarks/requirements.txt

.venv-%/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 14) or sys.exit("deferral needs Python 3.14 or newer; name one, as in: make PYTHON=python3.14")'
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check $(PACKAGES)
	@touch $@
