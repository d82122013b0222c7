PYTHON ?= python3
BIN := .venv/bin
C_FOLDERS := bench clustering guest-agent hypervisor-core tests
C_FILES := $(shell find $(C_FOLDERS) -name '*.[ch]')
BUILD_FILES := CMakeLists.txt $(shell find $(C_FOLDERS) -name CMakeLists.txt)
GATEWAY_FILES := $(shell find services/gateway guest-agent/browser -type f -not -name '*_test.go')
PYTEST := MAKEFLAGS= $(BIN)/pytest -q --durations=5
QUICK_SUITES := postgresql-only guarantee gateway upgrade
# `make test-all` runs these two lanes side by side. All emulators are in one, so no two compete.
LANE_1 := deploy guests openstack install evidence
LANE_2 := publish browser services pages
CACHED := scripts/cached.sh
WORKERS :=

# The tests start hundreds of Python programs, and each would compile its modules again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help setup demo picture test test-c test-postgresql test-postgresql-only test-quick test-lanes test-all quick-setup lint lint-python lint-c format static bench lock clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z%-]+:.*## / { printf "%-24s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

setup: .venv/built ## Install what is missing, and build .venv with evenwire, hypace, gpace and the gateway
	@scripts/packages.sh demo

.venv/packages: pyproject.toml requirements.lock
	@scripts/packages.sh build
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"Evenwire needs Python 3.11 or later. Name one: make setup PYTHON=python3.11")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || scripts/packages.sh venv
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q --disable-pip-version-check --no-deps -r requirements.lock
	@touch $@

.venv/built: .venv/packages $(BUILD_FILES) $(GATEWAY_FILES) $(filter-out bench/% tests/%,$(C_FILES))
	$(BIN)/pip install -q --disable-pip-version-check --no-deps --no-build-isolation \
		-C build-dir=build/wheel -C cmake.define.EVENWIRE_WERROR=ON -e .
	@$(BIN)/pip check >/dev/null || { $(BIN)/pip check; echo "Run: make lock" >&2; exit 1; }
	@touch $@

demo: setup ## Cluster a site, and load its pages both directly and shaped
	$(BIN)/evenwire demo

picture: setup ## Redraw the README's picture from a run of the demo
	$(BIN)/evenwire demo --plot docs/wire.svg

# The control tests come last, because their servers sweep until the run ends.
test: setup test-c ## Run the tests that take minutes, not the system suites
	EVENWIRE_TEST_PROGRAMS=build/check/bin $(PYTEST) -n 3 --dist worksteal \
		-k 'not (control and postgresql)' $(addprefix tests/,clustering command system host tunnel control)

test-postgresql: CHOSEN := -k postgresql
test-postgresql: ## Run all of the control plane's tests on PostgreSQL
test-postgresql-only: CHOSEN := -m postgresql_only
test-postgresql-only: ## Run the control plane's tests that `test` does not run on SQLite
test-postgresql test-postgresql-only: setup
	@scripts/packages.sh test
	$(PYTEST) -n 3 --dist worksteal $(CHOSEN) tests/control

build/check: $(BUILD_FILES)
	@scripts/packages.sh build test
	cmake -S . -B $@ -G Ninja -DCMAKE_BUILD_TYPE=RelWithDebInfo -DCMAKE_C_COMPILER=clang \
		-DEVENWIRE_TESTS=ON -DEVENWIRE_GATEWAY=OFF >/dev/null
	@touch $@

test-c: build/check ## Run the C tests under ASan and UBSan
	@scripts/packages.sh build test
	cmake --build build/check
	ctest --test-dir build/check --output-on-failure -j 2

test-%: setup ## Run one system suite: guarantee, evidence, console, gateway, services, install, upgrade, pages, browser, publish, guests, isolation, openstack or deploy
	@scripts/packages.sh test $*
	$(PYTEST) $(WORKERS) tests/$*

# The tests of one file in these suites share a build or a server.
test-guarantee test-console: WORKERS := -n 2 --dist loadfile
test-evidence test-services test-install test-upgrade: WORKERS := -n 2 --dist worksteal

test-quick: test $(addprefix test-,$(QUICK_SUITES)) ## Run the tests, and the quick suites

test-lanes: setup
	@scripts/packages.sh test $(LANE_1) $(LANE_2)
	@$(MAKE) --no-print-directory --jobs 2 --output-sync=recurse lane-1 lane-2

lane-%:
	@$(MAKE) --jobs 1 $(addprefix test-,$(LANE_$*))

# The PostgreSQL and console suites each fill two cores, so they stay out of the lanes. The isolation
# suite's probes need quiet cores, and its real-time guests would starve other tests.
test-all: test-quick test-postgresql test-console test-lanes test-isolation ## Run the tests and every system suite

# All that the quick tier's tests and linters share, so that the two can then run side by side.
quick-setup:
	@scripts/packages.sh build test lint terraform $(QUICK_SUITES)
	@$(MAKE) --no-print-directory -j 2 setup build/check

lint: lint-python lint-c ## Run every linter

lint-python: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-c: build/check
	@scripts/packages.sh lint
	@clang-format --dry-run --Werror $(C_FILES)
	@printf '%s\n' $(filter-out $(BROWSER)/%,$(filter %.c,$(C_FILES))) | xargs -n 8 -P 2 clang-tidy --quiet -p build/check

format: setup ## Format the Python and the C
	$(BIN)/ruff format .
	@clang-format -i $(C_FILES)

static: ## Build a static gpace, for guests and laptops, as build/static/bin/gpace
	@scripts/packages.sh build
	cmake -S . -B build/static -G Ninja -DCMAKE_BUILD_TYPE=Release -DEVENWIRE_STATIC=ON >/dev/null
	cmake --build build/static --target gpace

bench: bench-tunnel bench-path bench-gateway bench-wire bench-pages bench-clustering bench-profpace bench-control bench-publish bench-failover bench-placement bench-console bench-isolation ## Run every benchmark

bench-%: setup ## Run one: tunnel, path, gateway, wire, pages, clustering, profpace, control, publish, failover, placement, console or isolation
	@scripts/packages.sh test bench-$*
	$(BIN)/python -m bench.$*

lock: ## Pin the newest versions of what pyproject.toml asks for
	$(PYTHON) -m venv --clear build/lock
	build/lock/bin/pip install -q --no-compile -C cmake.define.EVENWIRE_GATEWAY=OFF '.[dev]'
	build/lock/bin/pip list --format freeze --exclude evenwire --exclude pip > requirements.lock

clean: ## Remove everything that was built
	rm -rf .venv build dist

# Parts with tools of their own add their targets, and what `lint` needs, beside their code.
include $(filter-out build/%,$(wildcard */targets.mk */*/targets.mk))
