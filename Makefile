# Every target sets up what it needs, in .venv. Only Python 3.11 or later and make are assumed.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --constraints constraints.txt
METADATA := settings.ini setup.py pyproject.toml constraints.txt
NOTEBOOKS ?= nbs
NEWER_PYTHON ?= 3.12
SHIPPING_PYTHON ?= 3.11
OLDEST_TESTS ?= $(addprefix tests/test_,estimator.py hard_inputs.py inputs.py plots.py storage.py update.py)

.PHONY: demo test versions shipping lint export lab docs bench constraints

demo: .venv/library
	$(BIN)/python -m blr

test: lint
	$(BIN)/pytest -q -n 2 --durations=5

# Some tests again: on the oldest dependencies that we declare, and on ArviZ 1, which needs a newer Python.
versions: .venv/oldest/ready
	.venv/oldest/bin/python -m pytest -q -n 2 -W default $(OLDEST_TESTS)
	$(BIN)/uv run --quiet --no-project --isolated --python $(NEWER_PYTHON) --with-editable . \
		--with 'pytest,arviz[matplotlib]>=1' python -m pytest -q tests/test_arviz.py

.venv/oldest/ready: $(METADATA) | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python --resolution lowest-direct --editable '.[dask,arviz]'
	$(BIN)/uv pip freeze --quiet --python $(@D)/bin/python --exclude-editable > $(@D)/pins.txt
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python --constraints $(@D)/pins.txt arviz-stats polars pytest pytest-xdist
	touch $@

# Install from a wheel and from a git URL, with no development tools, and use it from elsewhere.
shipping: | $(BIN)/uv
	$(BIN)/uv build --quiet --wheel --clear --out-dir dist
	cd / && for source in $(CURDIR)/dist/*.whl git+file://$(CURDIR); do \
		$(CURDIR)/$(BIN)/uv run --quiet --no-project --isolated --python $(SHIPPING_PYTHON) --with "$$source" python -I -c \
		"import runpy, blr; runpy.run_module('blr', run_name='__main__'); print(blr.explore.separation().caption.value)" \
		|| exit 1; done

lint: .venv/tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# After editing notebooks: tidy them, write blr/, and refresh the saved outputs.
export: .venv/tools
	$(BIN)/ruff check --fix-only --quiet nbs
	$(BIN)/ruff format --quiet
	$(BIN)/nbdev-export
	TQDM_DISABLE=1 $(BIN)/nbdev-test --save $(NOTEBOOKS)
	$(BIN)/nbdev-clean

lab: .venv/tools
	$(BIN)/jupyter lab --notebook-dir nbs nbs/index.ipynb $(LAB_OPTIONS)

# The site, in _docs/. Quarto comes from PATH, or else from conda-forge by micromamba.
QUARTO := $(if $(shell command -v quarto),quarto,micromamba run --prefix $(CURDIR)/.venv/quarto quarto)
docs: .venv/tools $(if $(shell command -v quarto),,.venv/quarto)
	$(BIN)/python tools/build_site.py
	rm -rf _docs
	$(QUARTO) render _proc --quiet

.venv/quarto:
	@command -v micromamba >/dev/null || { echo "make docs needs Quarto, or micromamba to fetch it"; exit 1; }
	micromamba create --quiet --yes --prefix $(CURDIR)/$@ --channel conda-forge quarto

# These two variables hold OpenBLAS to an older processor's kernels.
bench: .venv/tools .venv/peers/ready .venv/adelie/ready .venv/nutpie/ready
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE TQDM_DISABLE=1 $(BIN)/python benchmarks/run.py $(ONLY)

constraints: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras --group dev pyproject.toml --output-file constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/library: $(METADATA) | $(BIN)/uv
	$(INSTALL) --python $(BIN)/python --editable .
	touch $@

.venv/tools: $(METADATA) | $(BIN)/uv
	$(INSTALL) --python $(BIN)/python --editable . --all-extras -r pyproject.toml --group dev
	touch $@

# The peers' environments. Their needs conflict with ours and each other's, so none is pinned.
.venv/%/ready: pyproject.toml | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python --group $*
	touch $@
