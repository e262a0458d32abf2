# Each target sets up what it needs under .venvs/. Needs Python 3.10 or later.
PYTHON ?= python3
SETUP = $(PYTHON) -m devtools.setup

# Without bytecode, every Airflow process would compile its imports anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test units-on-airflow3 units-on-airflow2 lint bench clean

demo:
	@$(SETUP) demo
	@.venvs/demo/bin/python -m devtools.demo

test:
	@$(SETUP) test
	@$(MAKE) --no-print-directory --jobs=2 units-on-airflow3 units-on-airflow2
	.venvs/airflow3/bin/pytest -q tests/e2e tests/installs
	.venvs/airflow2/bin/pytest -q tests/e2e tests/installs -m airflow2

units-on-airflow3:
	.venvs/airflow3/bin/pytest -q tests/unit

# Printed when it is done, since it runs beside the other.
units-on-airflow2:
	@output=$$(.venvs/airflow2/bin/pytest -q tests/unit -m airflow2 2>&1); status=$$?; \
		printf '\nUnit tests on Airflow 2.11:\n%s\n' "$$output"; exit $$status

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
