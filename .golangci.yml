version: "2"
run:
  build-tags: [slow]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, lll, misspell, nilerr, nolintlint, revive,
    unconvert, unparam, usestdlibvars]
  settings:
    errcheck:
      # These never fail.
      exclude-functions: [crypto/rand.Read, (*math/rand/v2.ChaCha8).Read]
    lll:
      line-length: 130
      tab-width: 4
    # Imports run one way, down the table in docs/architecture.md. Each rule lists all of Emberbox that its files
    # may import. An entry covers the packages under it too, unless it ends in $. Tests may import anything.
    depguard:
      rules:
        # core and internal/ are below everything.
        core:
          files: ["${base-path}/core/**", "${base-path}/internal/**", "!$test"]
          allow: [emberbox/core, emberbox/internal]
          <<: &only-these
            list-mode: lax
            deny: [{pkg: emberbox/, desc: "imports run one way; see docs/architecture.md"}]
        db:
          files: ["${base-path}/db/**", "!$test"]
          allow: [emberbox/core, emberbox/internal, emberbox/db]
          <<: *only-these
        vm:
          files: ["${base-path}/vm/**", "!$test"]
          allow: [emberbox/core, emberbox/internal, emberbox/vm]
          <<: *only-these
        # The broker and the table of agents need no database, so clients may use them.
        secrets:
          files: ["${base-path}/secrets/*.go", "${base-path}/secrets/dotenv/**", "${base-path}/agents/**",
            "${base-path}/egress/rules/**", "!$test"]
          allow: [emberbox/core, emberbox/internal, emberbox/secrets$]
          <<: *only-these
        # Accounts, the vault, gateways and the history know nothing of VMs or sandboxes.
        host:
          files: ["${base-path}/accounts/**", "${base-path}/secrets/vault/**", "${base-path}/secrets/keyring/**",
            "${base-path}/egress/*.go", "${base-path}/history/**", "${base-path}/preview/certs/**", "!$test"]
          allow: [emberbox/core, emberbox/internal, emberbox/accounts, emberbox/agents, emberbox/db,
            emberbox/egress/github$, emberbox/egress/rules, emberbox/history, emberbox/secrets]
          <<: *only-these
        # What screens requests to GitHub stores nothing, and never holds a key.
        github:
          files: ["${base-path}/egress/github/**", "!$test"]
          allow: [emberbox/egress/github, emberbox/egress/rules]
          <<: *only-these
        # The fleet's own parts know no service. Only fleet/node does.
        fleet:
          files: ["${base-path}/fleet/**", "!${base-path}/fleet/node/**", "!$test"]
          allow: [emberbox/core, emberbox/internal, emberbox/accounts/confine, emberbox/db, emberbox/fleet$,
            emberbox/fleet/link, emberbox/fleet/objectstore, emberbox/fleet/route$, emberbox/secrets/vault,
            emberbox/template/oci, emberbox/vm/store]
          <<: *only-these
        template:
          files: ["${base-path}/template/**", "!$test"]
          allow: [emberbox/core, emberbox/internal, emberbox/accounts, emberbox/agents, emberbox/db, emberbox/egress,
            emberbox/history, emberbox/sandbox/files, emberbox/sandbox/quota, emberbox/secrets, emberbox/template,
            emberbox/vm]
          <<: *only-these
        # Webhooks know nothing of sandboxes, and are given their dialler.
        webhook:
          files: ["${base-path}/webhook/**", "!$test"]
          allow: [emberbox/core, emberbox/internal, emberbox/db, emberbox/history, emberbox/secrets/vault]
          <<: *only-these
        # Package sandbox knows no feature, no template and no fleet.
        sandbox:
          files: ["${base-path}/sandbox/*.go", "${base-path}/sandbox/files/**", "${base-path}/sandbox/quota/**",
            "!$test"]
          allow: [emberbox/core, emberbox/internal, emberbox/accounts, emberbox/db, emberbox/egress, emberbox/history,
            emberbox/sandbox/files, emberbox/sandbox/quota, emberbox/secrets$, emberbox/vm]
          <<: *only-these
        # No service knows the fleet or a front end.
        features:
          files: ["${base-path}/sandbox/*/**", "${base-path}/services/**", "!$test"]
          allow: [emberbox/core, emberbox/internal, emberbox/accounts, emberbox/agents, emberbox/db, emberbox/egress,
            emberbox/history, emberbox/sandbox, emberbox/secrets, emberbox/template, emberbox/vm, emberbox/webhook]
          <<: *only-these
        node:
          files: ["${base-path}/fleet/node/**", "!$test"]
          allow: [emberbox/core, emberbox/internal, emberbox/accounts, emberbox/db, emberbox/fleet, emberbox/history,
            emberbox/sandbox, emberbox/services, emberbox/template, emberbox/vm]
          <<: *only-these
        # Front ends share the packages under server/, but none uses another, the database or the fleet.
        front-ends:
          files: ["${base-path}/server/**", "${base-path}/web/**", "${base-path}/preview/*.go", "!$test"]
          allow: [emberbox/core, emberbox/internal, emberbox/accounts, emberbox/agents, emberbox/e2b/ident, emberbox/egress/rules,
            emberbox/fleet/route$, emberbox/history, emberbox/preview$, emberbox/sandbox, emberbox/sdk,
            emberbox/secrets, emberbox/server/api, emberbox/server/edge, emberbox/server/show, emberbox/server/stream,
            emberbox/services, emberbox/template, emberbox/vm/guest$, emberbox/web/view, emberbox/webhook]
          <<: *only-these
        e2b:
          files: ["${base-path}/e2b/**", "!$test"]
          allow: [emberbox/core, emberbox/internal, emberbox/accounts, emberbox/e2b, emberbox/egress/rules,
            emberbox/fleet/route$, emberbox/preview$, emberbox/sandbox, emberbox/server/api, emberbox/server/edge,
            emberbox/server/stream, emberbox/services, emberbox/template, emberbox/vm/guest$]
          <<: *only-these
        # The commands that only call the API import none of the server.
        clients:
          files: ["${base-path}/cmd/internal/cli/*/**", "${base-path}/cmd/internal/client/**",
            "${base-path}/cmd/internal/compat/**", "${base-path}/cmd/internal/tunnel/**",
            "${base-path}/cmd/internal/sshd/**", "!${base-path}/cmd/internal/cli/hostcmd/**", "!$test"]
          allow: [emberbox/core, emberbox/internal, emberbox/agents, emberbox/cmd/internal/cli/,
            emberbox/cmd/internal/client, emberbox/cmd/internal/compat, emberbox/cmd/internal/tunnel,
            emberbox/cmd/internal/sshd, emberbox/e2b/ident, emberbox/egress/rules, emberbox/secrets$, emberbox/secrets/dotenv,
            emberbox/server/api, emberbox/template/devcontainer, emberbox/template/oci/format]
          <<: *only-these
  exclusions:
    presets: [std-error-handling]
    rules:
      # Go cannot wrap a struct tag.
      - {linters: [lll], source: 'jsonschema:"'}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
