# Each target sets up what it needs under .venvs/. Needs Python 3.10 or later.
PYTHON ?= python3
SETUP = $(PYTHON) -m devtools.setup

# Without bytecode, every Airflow process would compile its imports anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench clean

demo:
	@$(SETUP) demo
	@.venvs/demo/bin/python -m devtools.demo

test:
	@$(SETUP) test
	.venvs/airflow3/bin/pytest $(TESTS)
	.venvs/airflow2/bin/pytest -m airflow2 $(TESTS)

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
