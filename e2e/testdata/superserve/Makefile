# Superserve's own clients, for e2e/compat_test.go. Never run the programs here outside
# the tests' closed network: without emberbox compat they send their commands to the vendor.
ROOT := ../../..
VENV := $(ROOT)/.tools/superserve-venv

.PHONY: deps

deps: node_modules $(VENV)/installed

node_modules: package-lock.json
	$(ROOT)/scripts/with node npm ci --include=dev --ignore-scripts
	@touch $@

$(VENV)/installed: requirements.txt
	@python3 -c 'import ensurepip' 2>/dev/null || $(ROOT)/scripts/install-packages python3-venv
	python3 -m venv --clear $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@# The client allows this older one, which knows of no proxy.
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --target $(VENV)/older websockets==14.2
	@touch $@
