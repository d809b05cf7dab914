PYTHON ?= python3
CORES ?= all
# The URL of a package index with another build of torch, such as one for CPUs or an older CUDA.
TORCH_INDEX ?=
BIN := .venv/bin
INSTALLED := .venv/installed
WHEELS := .venv/torch-wheels

.PHONY: demo test install lint docs bench gpu-check generated

demo: $(INSTALLED)
	$(BIN)/snakemake --cores $(CORES) all --configfile config/demo.yaml --quiet rules
	@echo "Open results/demo/report.html"

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup

install: $(INSTALLED)

# An index replaces the torch that is installed, so naming one always installs.
ifneq ($(TORCH_INDEX),)
.PHONY: $(INSTALLED)
endif

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy src
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint

# Any warning, such as a broken link, fails the build.
docs: $(INSTALLED)
	rm -rf site
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . site
	@echo "Open site/index.html"

bench: $(INSTALLED)
	$(BIN)/pip install --quiet --constraint envs/requirements.txt --editable '.[peers]'
	$(BIN)/python benchmarks/run.py

gpu-check: $(INSTALLED)
	$(BIN)/python tools/gpu_check.py results/gpu-check.md

# Rewrites envs/environment.yaml, the config's JSON schema and the docs' numbers from their sources.
generated: $(INSTALLED)
	$(BIN)/python tools/generate.py

$(INSTALLED): pyproject.toml envs/requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "uqflow needs Python 3.11 or later. Name one, as in: make PYTHON=python3.11 install")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
ifneq ($(TORCH_INDEX),)
	rm -rf $(WHEELS)
	$(BIN)/pip download --no-deps --dest $(WHEELS) --constraint envs/requirements.txt --index-url '$(TORCH_INDEX)' torch torchvision
	$(BIN)/pip install --force-reinstall --no-deps $(WHEELS)/*.whl
	rm -r $(WHEELS)
endif
	$(BIN)/pip install --constraint envs/requirements.txt --editable '.[backbone,cluster,dev,docs]'
	$(BIN)/python tools/compile_kernels.py
	touch $@
