# Every target sets up what it needs, in .venv. Only Python 3.11 or later and make are assumed.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --constraints constraints.txt
METADATA := settings.ini setup.py pyproject.toml constraints.txt
NOTEBOOKS ?= nbs
NEWER_PYTHON ?= 3.12
ELSEWHERE := $(BIN)/uv run --quiet --no-project --isolated --with-editable . --with pytest,arviz-stats

.PHONY: demo test versions lint export lab docs bench constraints

demo: .venv/library
	$(BIN)/python -m blr

test: lint
	$(BIN)/pytest -q -n 2 --durations=5

# The same tests on the oldest scikit-learn, and on ArviZ 1, which needs a newer Python.
versions: | $(BIN)/uv
	$(ELSEWHERE) --python $(BIN)/python --with 'scikit-learn==1.6.*' pytest -q tests/test_estimator.py
	$(ELSEWHERE) --python $(NEWER_PYTHON) --with 'arviz[matplotlib]>=1' pytest -q tests/test_arviz.py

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
	TQDM_DISABLE=1 $(BIN)/nbdev-test --save --path $(NOTEBOOKS)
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
