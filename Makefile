PYTHON ?= python3
VENV ?= .venv
AIRFLOW_VENV ?= .venv-airflow
BIN := $(VENV)/bin

# The tests start many processes, and without cached bytecode each would compile the source anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test quick airflow lint install

install: $(VENV)/.installed

demo: $(VENV)/.installed
	$(BIN)/bandwatch demo

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n 3 --dist worksteal

quick: $(VENV)/.installed-dev
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow"

airflow: $(VENV)/.installed-dev $(AIRFLOW_VENV)/bin/airflow
	AIRFLOW_VENV=$(AIRFLOW_VENV) $(BIN)/pytest tests/orchestration/under_airflow.py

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

$(AIRFLOW_VENV)/bin/airflow:
	$(PYTHON) -m venv $(AIRFLOW_VENV)
	$(AIRFLOW_VENV)/bin/python -m pip install --quiet "apache-airflow~=3.3.2"
