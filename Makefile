PYTHON ?= python3
BIN := .venv/bin
export LD_LIBRARY_PATH := $(CURDIR)/.venv/openmp$(if $(LD_LIBRARY_PATH),:$(LD_LIBRARY_PATH))

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/lotwise demo

test: .venv/installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadscope

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	@# LightGBM's Linux wheel expects the system's OpenMP. Without one, lend it scikit-learn's.
	@$(BIN)/python -c "import lightgbm" 2>/dev/null || for copy in .venv/lib/*/*/scikit_learn.libs/libgomp*; do \
		if [ -f "$$copy" ]; then mkdir -p .venv/openmp && cp "$$copy" .venv/openmp/libgomp.so.1; fi; done
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
