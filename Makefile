# Each target installs what it needs. PYTHON must be 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
OPENMP := $(CURDIR)/.venv/openmp

.PHONY: demo test lint docs bench

demo: .venv/installed
	$(BIN)/fivefold train breast-cancer --trials 8

test: .venv/installed-test
	$(BIN)/fivefold warmup
	LD_LIBRARY_PATH="$(OPENMP)$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}" $(BIN)/pytest -n 2 --dist worksteal $(ARGS)

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Any warning fails the build, a broken link or anchor included.
docs: .venv/installed-docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs . build/manual
	@echo "The manual starts at build/manual/docs/index.html"

# The peers are large and pin versions of their own, so they get a separate environment.
bench: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks $(ARGS)

.venv/bin/pip .venv-bench/bin/pip:
	$(PYTHON) -m venv $(@:/bin/pip=)

# pip would compile bytecode on one core, for the dependencies' own tests too, and not for an editable package.
define install
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile --editable '.$(1)'
	-$(@D)/bin/python -m compileall -qq -j 0 -x /tests/ src $(@D)/lib
endef

.venv/installed: pyproject.toml | .venv/bin/pip
	$(call install,)
	touch $@

# LightGBM's Linux wheel needs the system's libgomp. Where there is none, lend it the copy in scikit-learn's wheel.
.venv/installed-test: pyproject.toml | .venv/bin/pip
	$(call install,[test])
	$(BIN)/python -c 'import lightgbm' 2>/dev/null || { mkdir -p "$(OPENMP)" && \
		ln -sf "$(CURDIR)"/.venv/lib/python3*/site-packages/scikit_learn.libs/libgomp* "$(OPENMP)/libgomp.so.1"; }
	touch $@

.venv/installed-lint: pyproject.toml | .venv/bin/pip
	$(call install,[lint])
	touch $@

.venv/installed-docs: pyproject.toml | .venv/bin/pip
	$(call install,[docs])
	touch $@

.venv-bench/installed: pyproject.toml | .venv-bench/bin/pip
	$(call install,[bench])
	touch $@
