ifneq ($(shell uname -sm),Linux x86_64)
$(error Emberbox needs x86-64 Linux, and this is $(shell uname -sm))
endif

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
GOLANGCI_LINT := .tools/golangci-lint-2.15.0/golangci-lint
ACTIONLINT := .tools/actionlint-1.7.12/actionlint
FIRECRACKER := .tools/firecracker/firecracker
VERSITYGW := .tools/versitygw-1.8.0/versitygw
SEAWEEDFS := .tools/seaweedfs/bin/weed
ASSETS := web/dist/version

GO := scripts/with go go
NODE := scripts/with node
GO_TEST := $(NODE) $(GO) test -count=1
# One package at a time keeps the tests' VMs within a small host.
GO_TEST_SERIAL := $(GO_TEST) -p 1
export CGO_ENABLED := 0
# With the same flags, the programs, the tests and the linters share Go's build cache.
export GOFLAGS += -trimpath

# sudo clears the environment, and these are what setup and serve read from it.
comma := ,
KEPT := $(filter EMBERBOX_% XDG_CONFIG_HOME %_proxy %_PROXY SSL_CERT_%,$(.VARIABLES))
SUDO := $(if $(filter 0,$(shell id -u)),,sudo $(if $(KEPT),--preserve-env=$(subst $() ,$(comma),$(KEPT))))

.NOTPARALLEL:
.PHONY: build install dist run test test-quick test-vms quick-deps test-deps superserve e2b-sdks lint-deps test-slow typescript python chromium screenshots templates protos protoc mcp-catalog cli-reference test-firecracker soak bench bench-fleet bench-operations lint clean

build: $(ASSETS)
	@echo "==> Building bin/emberbox and bin/emberbox-guest"
	@$(GO) build -ldflags '-s -w -X main.version=$(VERSION)' -o bin/ ./cmd/...
	@ln -sf emberbox bin/git-remote-emberbox

run: build
	$(SUDO) bin/emberbox setup --install-to $(BINDIR)
	$(SUDO) scripts/local-previews offer $(BINDIR)/emberbox serve

install: build
	$(if $(DESTDIR),,$(SUDO)) env DESTDIR='$(DESTDIR)' BINDIR='$(BINDIR)' scripts/install

# The CLI alone is also built for these.
LAPTOPS ?= darwin/arm64 darwin/amd64 windows/amd64 linux/arm64
dist: build
	scripts/with go scripts/dist '$(VERSION)' bin dist $(LAPTOPS)

test: test-quick test-vms

# The race detector leaves out SQLite, which is C translated to Go and would run ten times slower.
RACE := -race -gcflags='modernc.org/...=-race=false -d=checkptr=0'

# Every test in e2e needs VMs. The linters run go vet, and by default the detector sleeps a second after each package.
test-quick: quick-deps
	CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 $(GO_TEST) -short $(RACE) -vet=off $$($(GO) list ./... | grep -v /e2e)

# These are the packages with a test that -short skips. Those under e2e/ are test-firecracker's.
VM_PACKAGES = $(filter-out ./e2e/service/ ./e2e/powercut/,$(sort $(dir $(shell grep -rlE --include='*_test.go' --exclude-dir=node_modules --exclude-dir=.tools \
	'NeedVMs|StartPostgres|testing\.Short' .))))

# Tests that need VMs ask sudo for root by themselves. test-quick has run the database's tests on SQLite.
test-vms: test-deps
	$(GO_TEST) -p 2 -parallel 2 -timeout 60m -skip '^TestSlow|./^SQLite$$' $(VM_PACKAGES)

quick-deps: $(ASSETS)
	@command -v gcc >/dev/null && [ -e /usr/include/stdlib.h ] || scripts/install-packages gcc libc6-dev
	@command -v curl >/dev/null || scripts/install-packages curl
	@command -v git >/dev/null || scripts/install-packages git
	@command -v ssh >/dev/null || scripts/install-packages openssh-client
	@command -v qemu-system-x86_64 >/dev/null || scripts/install-packages qemu-system-x86

test-deps: quick-deps typescript python superserve e2b-sdks chromium e2e/testdata/mcp/node_modules
	@ls /usr/lib/postgresql/*/bin/postgres >/dev/null 2>&1 || scripts/install-packages postgresql

# These need large clients and servers, or take minutes.
test-slow: test-deps $(VERSITYGW) $(SEAWEEDFS) e2e/testdata/vite/node_modules
	@command -v rsync >/dev/null || scripts/install-packages rsync
	$(MAKE) -C e2e/testdata/e2b slow-deps
	PATH='$(CURDIR)/$(dir $(VERSITYGW)):$(CURDIR)/$(dir $(SEAWEEDFS))':"$$PATH" $(GO_TEST_SERIAL) -timeout 240m -v -tags slow -run '^TestSlow' ./fleet/... ./e2e
	$(MAKE) -C sdk/typescript test-install
	$(MAKE) -C sdk/python test-install

typescript: node_modules
	$(MAKE) -C sdk/typescript deps

python:
	$(MAKE) -C sdk/python deps

superserve: typescript
	$(MAKE) -C e2e/testdata/superserve deps

e2b-sdks:
	$(MAKE) -C e2e/testdata/e2b deps

chromium:
	@command -v chromium >/dev/null || scripts/install-packages chromium
	@command -v certutil >/dev/null || scripts/install-packages libnss3-tools

# Every page, in .tools/screenshots, and the README's among them.
screenshots: $(ASSETS) chromium
	mkdir -p .tools/screenshots
	$(GO_TEST_SERIAL) -timeout 30m -v -tags slow -run '^TestSlowEveryPage$$' ./e2e -args -screenshots '$(CURDIR)/.tools/screenshots'
	cd .tools/screenshots && cp sandbox-overview-dark.png sandbox-agent.png sandbox-branches.png compare.png try.png ../../docs/images/

# A firecracker on PATH comes before the pinned release.
test-firecracker: $(ASSETS) $(if $(shell command -v firecracker),,$(FIRECRACKER))
	PATH="$$PATH":'$(CURDIR)/$(dir $(FIRECRACKER))' EMBERBOX_TEST_DRIVER=firecracker $(GO_TEST_SERIAL) -timeout 480m -v -tags firecracker ./vm ./e2e/...

SEED ?= 1
soak:
	$(GO_TEST_SERIAL) -timeout 180m -v -run TestChaos ./e2e -args -chaos.seed $(SEED) -chaos.operations 1000 -chaos.kills 50 -chaos.stalls 40

bench: bench-operations
	$(GO_TEST_SERIAL) -timeout 120m -run '^$$' -bench . -skip 'Operations|Repository|SCP' -benchtime 15x ./egress ./preview ./e2e
	$(GO_TEST_SERIAL) -timeout 120m -run '^$$' -bench Repository -benchtime 1x ./e2e
	$(GO_TEST_SERIAL) -timeout 60m -tags slow -run '^$$' -bench Rebuild -benchtime 1x ./e2e
	$(GO_TEST_SERIAL) -timeout 120m -run '^$$' -bench SCP -benchtime 5x ./e2e
	$(GO_TEST_SERIAL) -timeout 60m -run '^$$' -bench Followers -benchtime 300x ./cmd/internal/quick
	$(MAKE) bench-fleet

bench-fleet: test-deps $(SEAWEEDFS)
	$(GO_TEST_SERIAL) -run '^$$' -bench . -benchtime 300x ./fleet
	PATH='$(CURDIR)/$(dir $(SEAWEEDFS))':"$$PATH" $(GO_TEST_SERIAL) -v -tags slow -run '^$$' -bench . -benchtime 3x ./fleet/objectstore

# This is `emberbox bench $(ARGS)`, where the tests run.
bench-operations: $(ASSETS)
	$(GO_TEST_SERIAL) -timeout 180m -v -run '^$$' -bench Operations -benchtime 1x ./e2e -args -bench.args '$(ARGS)'

lint-deps: node_modules
	command -v shellcheck >/dev/null || scripts/install-packages shellcheck
	$(MAKE) -C sdk/python lint-deps

lint: lint-deps $(GOLANGCI_LINT) $(ACTIONLINT)
	scripts/with go $(GOLANGCI_LINT) run
	$(GO) mod tidy -diff
	$(GO) tool templ generate -check -path web/view
	shellcheck .ci/run scripts/with scripts/install-packages scripts/build-assets scripts/local-previews scripts/install scripts/dist docker/entrypoint packaging/deb/p* template/*/*.sh
	$(ACTIONLINT) .github/workflows/*.yml
	$(NODE) npm run --silent lint
	$(NODE) node_modules/.bin/tsc -p cmd/internal/compat
	$(MAKE) -C sdk/typescript lint
	$(MAKE) -C sdk/python lint

$(ASSETS): node_modules scripts/build-assets $(shell find web/assets -type f)
	@echo "==> Building the dashboard's assets"
	@$(NODE) npm run --silent build

# Run this after changing a .templ file, and commit what it writes.
templates:
	$(GO) tool templ fmt web/view
	$(GO) tool templ generate -path web/view

# Run this after changing a .proto file, and commit what it writes.
protos: protoc
	protoc --plugin=protoc-gen-go="$$($(GO) tool -n protoc-gen-go)" --go_out=. --go_opt=module=emberbox e2b/envd/spec/*.proto

protoc:
	@command -v protoc >/dev/null && [ -e /usr/include/google/protobuf ] || scripts/install-packages protobuf-compiler libprotobuf-dev

# Run this after changing an MCP tool, and commit what it writes.
mcp-catalog:
	$(GO_TEST) ./cmd/internal/cli/mcpcmd -update

# Run this after changing a command, a flag or their help, and commit what it writes.
cli-reference: $(ASSETS)
	$(GO_TEST) ./cmd/internal/cli -run '^TestTheReferenceIsUpToDate$$' -update

$(GOLANGCI_LINT):
	GOBIN='$(CURDIR)/$(@D)' $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(lastword $(subst -, ,$(@D)))

$(ACTIONLINT):
	GOBIN='$(CURDIR)/$(@D)' $(GO) install github.com/rhysd/actionlint/cmd/actionlint@v$(lastword $(subst -, ,$(@D)))

# The file that this depends on pins the version and its digest.
$(FIRECRACKER): vm/firecracker/release.go
	rm -rf $(@D) $(@D).new
	mkdir -p $(@D).new
	$(GO) run ./scripts/fetch-firecracker $(@D).new
	mv $(@D).new $(@D)

$(VERSITYGW):
	GOBIN='$(CURDIR)/$(@D)' $(GO) install github.com/versity/versitygw/cmd/versitygw@v$(lastword $(subst -, ,$(@D)))

$(SEAWEEDFS):
	@command -v micromamba >/dev/null || { echo "The fleet's tests get SeaweedFS from conda-forge. Install micromamba, or put your own weed at $@" >&2; exit 1; }
	micromamba create --yes --quiet --prefix '$(CURDIR)/.tools/seaweedfs' --channel conda-forge seaweedfs

node_modules e2e/testdata/vite/node_modules e2e/testdata/mcp/node_modules: %node_modules: %package-lock.json
	$(NODE) npm ci --include=dev --prefix $(@D)
	@touch $@

clean:
	$(MAKE) -C sdk/typescript clean
	rm -rf bin dist .tools web/dist/* node_modules e2e/testdata/*/node_modules
