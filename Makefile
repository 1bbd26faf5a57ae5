PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed

.PHONY: demo test test-whole test-slow lint

demo: $(READY)
	@if [ -f demo/gsplatform.toml ]; then $(BIN)/gsplatform -C demo run; else $(BIN)/gsplatform demo demo; fi
	@echo "make installed the command as $(BIN)/gsplatform."

test: $(READY)
	$(BIN)/python -m pytest -n auto --dist worksteal

test-whole: $(READY)
	$(BIN)/python -m pytest -n auto --dist worksteal -m "whole and not slow"

test-slow: $(READY)
	$(BIN)/python -m pytest -n auto --dist worksteal -m slow

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[test,lint]'
	touch $@
