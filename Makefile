# Every target builds the environment that it needs, so Python 3.10+ and make are enough.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
RUNTIME := $(VENV)/.runtime-installed
DEV := $(VENV)/.dev-installed

PYTHONS ?= python3.10 python3.11 python3.12 python3.13 python3.14

.PHONY: demo demo-llm test quick oldest newest oldest-libraries pythons lint format bench bench-sample bench-testeval install clean compiled

demo: $(RUNTIME)
	cd examples && $(BIN)/covsearch parcels.quotes --python $(BIN)/python \
		--budget 30 --output generated $(ARGS)
	cd examples && $(BIN)/python -m pytest -q generated/test_parcels_quotes.py

demo-llm: $(RUNTIME)
	$(BIN)/python examples/llm/run.py $(ARGS)

test: $(DEV) compiled
	$(BIN)/python -m pytest -n auto $(ARGS)

# Without the tests that start a run or a program themselves, which tests/conftest.py marks.
quick: $(DEV)
	$(BIN)/python -m pytest -n auto -m "not processes" $(ARGS)

oldest: $(RUNTIME)
	$(BIN)/python tests/oldest.py

# The adapters' tests, on the releases in tests/libraries/.
newest: LIBRARIES = newest
oldest-libraries: LIBRARIES = oldest
newest oldest-libraries: compiled
	$(PYTHON) -m venv --clear build/$(LIBRARIES)
	build/$(LIBRARIES)/bin/python -m pip install --quiet --disable-pip-version-check \
		-e . -r tests/libraries/$(LIBRARIES).txt
	build/$(LIBRARIES)/bin/python -m pytest -n auto tests/libraries $(ARGS)

# Each of PYTHONS is a name on PATH or a path. One that is missing fails the target.
pythons:
	@failed=; for python in $(PYTHONS); do \
		if ! version=$$($$python -c 'import platform; print(platform.python_version())'); then \
			failed="$$failed $$python (missing)"; \
		elif ! $(MAKE) --no-print-directory oldest PYTHON=$$python VENV=build/python-$$version; then \
			failed="$$failed $$python"; \
		fi; \
	done; \
	test -z "$$failed" || { echo "Failed:$$failed"; exit 1; }

lint: $(DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy src
	$(BIN)/lint-imports

format: $(DEV)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

bench: $(DEV)
	$(BIN)/python -m benchmarks.environments
	$(BIN)/python -m benchmarks.corpus_run $(ARGS)

# Under ten minutes on two cores.
bench-sample: $(DEV)
	$(BIN)/python -m benchmarks.tour $(ARGS)

# TESTEVAL is the data set's leetcode-py-all.jsonl, or its folder.
TESTEVAL ?= ../shared/testeval
bench-testeval: $(DEV)
	$(BIN)/python -m benchmarks.testeval $(TESTEVAL) $(ARGS)

install: $(DEV)

clean:
	rm -rf build dist examples/generated examples/.covsearch

# The tests start hundreds of processes, which PYTHONDONTWRITEBYTECODE would have compile src/ anew.
compiled: $(BIN)/python
	$(BIN)/python -m compileall -q src

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(RUNTIME): pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e .
	touch $@

$(DEV): pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e '.[dev]'
	touch $(RUNTIME) $@
