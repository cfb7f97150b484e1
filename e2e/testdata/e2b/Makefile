# E2B's own SDKs and frameworks that use them, for e2e/e2b_test.go. Never run the programs here outside the tests' closed network:
# with one variable missing they call the vendor.
ROOT := ../../..
TOOLS := $(shell realpath -m $(ROOT)/.tools/e2b)

# An install is marked with a digest of its list, and not by its time, so that checkouts can share one .tools.
marker = $(TOOLS)/$(1)/installed-$(firstword $(shell sha256sum $(2)))
python = $(call marker,$(1),$(1).txt)
NPM := $(call marker,npm,package-lock.json)
NODE := $(TOOLS)/node/bin/node
NEW_PYTHON := $(TOOLS)/python/bin/python3
PYTHON := python3

.PHONY: deps slow-deps

deps: $(call python,current) $(call python,older)

slow-deps: deps $(NPM) $(call python,openai-agents) $(call python,deepagents) $(call python,harbor)

$(NPM): | $(NODE)
	mkdir -p $(@D)
	rm -f $(@D)/installed-*
	cp package.json package-lock.json $(@D)
	PATH='$(dir $(NODE))':"$$PATH" npm ci --include=dev --ignore-scripts --prefix $(@D)
	@touch $@

# The npm package needs Node 22.19, and Harbor needs Python 3.12.
$(NODE): PACKAGE := nodejs=22
$(NEW_PYTHON): PACKAGE := python=3.13
$(NODE) $(NEW_PYTHON):
	@command -v micromamba >/dev/null || { echo "These tests get $(PACKAGE) from conda-forge. Install micromamba, or put your own at $@" >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(dir $(@D)) --channel conda-forge $(PACKAGE)

$(call python,harbor): PYTHON := $(NEW_PYTHON)
$(call python,harbor): | $(NEW_PYTHON)

# Each NAME.txt here is a virtual environment.
$(foreach list,$(wildcard *.txt),$(call python,$(basename $(list)))):
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || $(ROOT)/scripts/install-packages python3-venv
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-deps --no-compile --requirement $(notdir $(@D)).txt
	@touch $@
