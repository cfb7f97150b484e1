# E2B's own SDKs, for e2e/e2b_test.go. Never run the programs here outside the tests' closed network:
# with one variable missing they call the vendor.
ROOT := ../../..
TOOLS := $(shell realpath -m $(ROOT)/.tools/e2b)

# An install is marked with a digest of its list, and not by its time, so that checkouts can share one .tools.
marker = $(TOOLS)/$(1)/installed-$(firstword $(shell sha256sum $(2)))
python = $(call marker,$(1),$(1).txt)
NPM := $(call marker,npm,package-lock.json)
NODE := $(TOOLS)/node/bin/node

.PHONY: deps slow-deps

deps: $(call python,current) $(call python,older)

slow-deps: deps $(NPM)

$(NPM): | $(NODE)
	mkdir -p $(@D)
	rm -f $(@D)/installed-*
	cp package.json package-lock.json $(@D)
	PATH='$(dir $(NODE))':"$$PATH" npm ci --include=dev --ignore-scripts --prefix $(@D)
	@touch $@

# The npm package needs Node 22.19.
$(NODE):
	@command -v micromamba >/dev/null || { echo "These tests get Node 22 from conda-forge. Install micromamba, or put your own node at $@" >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(TOOLS)/node --channel conda-forge nodejs=22

# Each NAME.txt here is a virtual environment.
$(foreach list,$(wildcard *.txt),$(call python,$(basename $(list)))):
	@python3 -c 'import ensurepip' 2>/dev/null || $(ROOT)/scripts/install-packages python3-venv
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-deps --requirement $(notdir $(@D)).txt
	@touch $@
