PYTHON ?= python3
BIN := .venv/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
APT_INSTALL = $(SUDO) apt-get update -qq && $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends
export PATH := $(PATH):/usr/sbin
export ORT_DISABLE_TELEMETRY := 1

# The Debian packages whose programs the tests run, and which are not here yet.
missing = $(if $(shell PATH="$(PATH)" command -v $(1)),,$(2))
MISSING = $(strip $(call missing,mosquitto,mosquitto) $(call missing,mosquitto_sub,mosquitto-clients) \
	$(call missing,systemd-analyze,systemd) $(call missing,openssl,openssl) $(call missing,chromium,chromium))

.PHONY: demo test lint programs check-install
.DELETE_ON_ERROR:

demo: .venv/installed-demo
	$(BIN)/spanwatch demo

test: lint programs
	$(BIN)/pytest -n 2

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installs the wheel and the git URL outside the checkout, with no extras, and runs the daemon from each.
check-install: | $(BIN)/pip
	PYTHON=$(abspath $(BIN)/python) tests/service/check_install.sh

programs:
	$(if $(MISSING),$(APT_INSTALL) $(MISSING),@:)

.venv/installed-%: pyproject.toml | $(BIN)/pip
	@echo "Installing spanwatch into .venv. The first time, this takes a minute or two."
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@

$(BIN)/pip:
	$(PYTHON) -c "import ensurepip" 2>/dev/null || { $(APT_INSTALL) python3-venv; }
	$(PYTHON) -m venv .venv
