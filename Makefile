# Every target sets up what it needs, in .venv. Only Python 3.15 or later and make are assumed.
PYTHON ?= python3
BIN := .venv/bin
UV_READY := .venv/uv-3.15
INSTALL := $(BIN)/uv pip install --quiet --constraints constraints.txt
METADATA := settings.ini setup.py pyproject.toml constraints.txt
NOTEBOOKS ?= nbs
PEERS := adelie arviz-stats firthmodels glum numpyro nutpie polyagamma scikit-learn statsmodels

.PHONY: demo test shipping lint export lab docs bench constraints

demo: .venv/library
	$(BIN)/python -m blr

test: lint
	$(BIN)/pytest -q -n 2 --durations=5

# Install from a wheel and from a git URL, with no development tools, and use it from elsewhere.
shipping: | $(UV_READY)
	$(BIN)/uv build --quiet --wheel --clear --out-dir dist
	cd / && for source in $(CURDIR)/dist/*.whl git+file://$(CURDIR); do \
		$(CURDIR)/$(BIN)/uv run --quiet --no-project --isolated --python $(CURDIR)/$(BIN)/python --with "$$source" python -I -c \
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
bench: .venv/tools $(PEERS:%=.venv/peers/%/ready)
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE TQDM_DISABLE=1 $(BIN)/python benchmarks/run.py $(ONLY)

constraints: $(UV_READY)
	$(BIN)/uv pip compile --quiet --universal --python-version 3.15 --no-header --no-annotate \
		--upgrade --all-extras --group dev pyproject.toml --output-file constraints.txt

# Named for the version, so that a .venv left by an older Python is made afresh.
$(UV_READY):
	$(if $(shell $(PYTHON) -c 'import sys; print("old" * (sys.version_info < (3, 15)))'),\
		$(error blr needs Python 3.15 or later, but $(PYTHON) is $(shell $(PYTHON) -V). Try make PYTHON=python3.15))
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet uv
	touch $@

.venv/library: $(METADATA) | $(UV_READY)
	$(INSTALL) --python $(BIN)/python --editable .
	touch $@

.venv/tools: $(METADATA) | $(UV_READY)
	$(INSTALL) --python $(BIN)/python --editable . --all-extras -r pyproject.toml --group dev
	touch $@

# Each peer at its latest release, on our Python unless it has no build for it.
PEER_PYTHON = $(BIN)/python
.venv/peers/glum/ready .venv/peers/nutpie/ready: PEER_PYTHON = 3.14
.venv/peers/adelie/ready: PEER_PYTHON = 3.12
.venv/peers/%/ready: pyproject.toml | $(UV_READY)
	$(BIN)/uv venv --quiet --no-project --clear --python $(PEER_PYTHON) $(@D)
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python --group $*
	touch $@
