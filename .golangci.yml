version: "2"

run:
  build-tags: [ecosystem]

linters:
  default: standard
  enable:
  - bodyclose
  - copyloopvar
  - depguard
  - errorlint
  - gocritic
  - misspell
  - nolintlint
  - revive
  - unconvert
  - unparam
  - usetesting
  settings:
    depguard:
      rules:
        pure-core:
          files: ["**/pkg/gang/**", "**/pkg/placement/**", "**/pkg/contention/**"]
          deny:
          - pkg: k8s.io/client-go
            desc: the core decides, and its callers talk to the API server
          - pkg: k8s.io/kube-scheduler
            desc: only the adapter knows the scheduling framework
          - pkg: k8s.io/kubernetes/pkg/scheduler
            desc: only the adapter knows the scheduling framework
          - pkg: muster.dev/muster/pkg/plugins
            desc: imports point from the adapters to the core
          - pkg: muster.dev/muster/pkg/sources
            desc: imports point from the adapters to the core
        deterministic-core:
          files: ["**/pkg/gang/**", "**/pkg/placement/**", "**/pkg/contention/**", "!$test"]
          deny:
          - pkg: math/rand
            desc: the same input must give the same decision
          - pkg: crypto/rand
            desc: the same input must give the same decision
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    nolintlint:
      require-explanation: true
      require-specific: true

formatters:
  enable:
  - gofmt
  - goimports
  settings:
    goimports:
      local-prefixes: [muster.dev]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
