# Each target sets up what it needs under .venvs/. Needs Python 3.10 or later.
PYTHON ?= python3
SETUP = $(PYTHON) -m devtools.setup

# Without bytecode, every Airflow process would compile its imports anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-with-airflow test-units lint bench clean

demo:
	@$(SETUP) demo
	@.venvs/demo/bin/python -m devtools.demo

test:
	@$(SETUP) test
	@echo "Running the tests in two lanes, for about 20 minutes. Each command prints when it is done."
	@$(MAKE) --no-print-directory --jobs=2 --keep-going --output-sync=line test-with-airflow test-units

# One Airflow runs at a time, and mostly waits; the unit tests use the time between.
test-with-airflow:
	.venvs/airflow3/bin/pytest -q tests/e2e tests/installs
	.venvs/airflow2/bin/pytest -q tests/e2e tests/installs -m airflow2

test-units:
	.venvs/airflow3/bin/pytest -q tests/unit
	.venvs/airflow2/bin/pytest -q tests/unit -m airflow2

lint:
	@$(SETUP) lint
	.venvs/airflow3/bin/ruff check .
	.venvs/airflow3/bin/ruff format --check .
	.venvs/airflow3/bin/mypy
	.venvs/airflow3/bin/lint-imports
	$(SETUP) check-page

bench:
	@$(SETUP) bench
	.venvs/airflow3/bin/python -m benchmarks $(BENCHMARKS)

clean:
	rm -rf .venvs build dist *.egg-info ui/node_modules airflow_lineage_provider/server/static
