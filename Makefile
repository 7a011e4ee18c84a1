PYTHON ?= python3
VENV ?= .venv
AIRFLOW_VENV ?= .venv-airflow
WAREHOUSE_VENV ?= .venv-warehouses
TRINO_ENV ?= $(WAREHOUSE_VENV)/trino
BIN := $(VENV)/bin

# The tests start many processes, and without cached bytecode each would compile the source anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test quick airflow warehouses cost docs lint install

install: $(VENV)/.installed

demo: $(VENV)/.installed
	$(BIN)/bandwatch demo

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n 3 --dist worksteal

quick: $(VENV)/.installed-dev
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow"

airflow: $(VENV)/.installed-dev $(AIRFLOW_VENV)/bin/airflow
	AIRFLOW_VENV=$(AIRFLOW_VENV) $(BIN)/pytest tests/orchestration/under_airflow.py

warehouses: $(WAREHOUSE_VENV)/.installed $(TRINO_ENV)/opt/trino-server
	WAREHOUSES="clickhousedb trino snowflake" TRINO_HOME=$(abspath $(TRINO_ENV))/opt/trino-server \
	PATH="$(abspath $(TRINO_ENV))/bin:$$PATH" $(WAREHOUSE_VENV)/bin/python -m pytest \
		tests/inputs/warehouse/test_own_queries.py tests/inputs/warehouse/test_changed_days.py \
		tests/orchestration/on_s3.py -k "clickhousedb or trino or snowflake or on_s3"

cost: $(VENV)/.installed-dev
	$(BIN)/pytest -s tests/runs/month_of_catch_ups.py

docs: $(VENV)/.installed
	$(BIN)/python -m tests.reference.pages

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

# fakesnow needs another DuckDB than Bandwatch's extra does, and an older connector than Snowflake's dialect asks for.
$(WAREHOUSE_VENV)/.installed:
	$(PYTHON) -m venv $(WAREHOUSE_VENV)
	$(WAREHOUSE_VENV)/bin/python -m pip install --quiet --editable ".[mysql]" hypothesis pytest tomlkit \
		chdb clickhouse-connect trino fakesnow "snowflake-sqlalchemy>=2.1" s3fs moto flask flask-cors
	$(WAREHOUSE_VENV)/bin/python -m pip install --quiet "snowflake-connector-python<5"
	touch $@

$(TRINO_ENV)/opt/trino-server:
	micromamba create --yes --quiet --prefix $(abspath $(TRINO_ENV)) --channel conda-forge trino-server

$(AIRFLOW_VENV)/bin/airflow:
	$(PYTHON) -m venv $(AIRFLOW_VENV)
	$(AIRFLOW_VENV)/bin/python -m pip install --quiet "apache-airflow~=3.3.2"
