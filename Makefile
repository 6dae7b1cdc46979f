# Every target sets up what it needs. Python 3.11 or later is all that must be there.
PYTHON ?= python3
INSTALL = .venv/bin/uv pip install --quiet --compile-bytecode --python .venv --constraint constraints.txt
PYTEST = pytest --numprocesses=2 --dist=loadgroup
export PATH := $(CURDIR)/.venv/bin:$(PATH)
# Ansible imports DSA from cryptography, which then warns at every start.
export PYTHONWARNINGS ?= ignore:DSA is deprecated
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo deploy teardown test test-full check bench bench-relay soak fuzz generated lock

demo: .venv/installed
	@dgxlens demo $(shell [ -t 0 ] || echo --once)

# make deploy HOST=ops@spark ARGS="--ask-become-pass"
deploy teardown: .venv/installed
	@dgxlens $@ $(HOST) -- $(ARGS)

test: check test-host-packages
	$(PYTEST)

test-full: check test-host-packages
	$(PYTEST) -m ""

check: .venv/installed-dev
	ruff check
	ruff format --check
	mypy
	mypy roles/*/library roles/*/filter_plugins roles/*/lookup_plugins playbooks/callback_plugins
	mypy roles/*/action_plugins  # apart, as an action has the name of its module
	lint-imports --no-logo
	ansible-lint
	dgxlens lint --strict inventory

# Each prints a section of docs/figures.md. Four need the public agent runs, and the last needs root.
bench: .venv/installed-dev
	python bench/lint.py
	python -m bench.store
	python -m bench.findings
	python -m bench.stuck runs halves cost
	python -m bench.speed
	python -m bench.rehearse dice
	python -m bench.relay
	python -m bench.pages
	python -m bench.heavy_queries
	python -m bench.scale --speed 4
	python -m bench.deploy

bench-relay: .venv/installed-dev
	python -m bench.relay

# Half an hour. A shorter one: make soak ARGS="--minutes 5"
soak: .venv/installed-dev
	python -m bench.soak $(ARGS)

fuzz: .venv/installed-dev
	uv pip install --quiet --python .venv atheris
	for target in http_framing spool_reader sse; do python -m tools.fuzz $$target || exit; done

generated: .venv/installed-dev
	python -m tools.dashboard
	python tools/role_files.py
	python -m tools.reference

.PHONY: collection render-dashboards screenshot
screenshot: .venv/installed-dev
	python -m tools.screenshot

collection: .venv/installed
	@python -m tools.collection dist

# GRAFANA_PASSWORD=... make render-dashboards GRAFANA=http://spark:3000
render-dashboards: .venv/installed-dev
	python -m tools.dashboards.render $(GRAFANA)

lock: .venv/installed-dev
	tools/lock.sh

.PHONY: test-host-packages
test-host-packages:
	@tools/testhost/install-packages.sh

.venv/bin/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "dgxlens needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --constraint constraints.txt uv

.venv/installed: pyproject.toml constraints.txt | .venv/bin/uv
	$(INSTALL) --editable .
	@.venv/bin/python -m compileall -q src lint
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | .venv/bin/uv
	$(INSTALL) --editable '.[dev]'
	@.venv/bin/python -m compileall -q src lint
	@touch $@
