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
  - forbidigo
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
        # Each layer may import itself and those before it. Set-up and kubectl muster come last, and may import all.
        layer-1-core:
          list-mode: lax
          files:
          - "**/pkg/gang/**"
          - "**/pkg/placement/**"
          - "**/pkg/contention/**"
          - "**/pkg/apis/**"
          - "**/pkg/apicall/**"
          - "**/internal/accelerator/**"
          - "**/internal/attempt/**"
          - "**/internal/backfill/**"
          - "**/internal/degraded/**"
          - "**/internal/placeholder/**"
          - "**/internal/refusal/**"
          - "**/internal/topology/**"
          - "!$test"
          - "!**/deprecated.go"
          allow:
          - muster.dev/muster/pkg/gang
          - muster.dev/muster/pkg/placement
          - muster.dev/muster/pkg/contention
          - muster.dev/muster/pkg/apis
          - muster.dev/muster/pkg/apicall
          - muster.dev/muster/internal/accelerator
          - muster.dev/muster/internal/attempt
          - muster.dev/muster/internal/backfill
          - muster.dev/muster/internal/degraded
          - muster.dev/muster/internal/placeholder
          - muster.dev/muster/internal/refusal
          - muster.dev/muster/internal/topology
          deny: &upward
          - pkg: muster.dev/muster
            desc: an import must not point to a later layer; see docs/architecture.md
        layer-2-membership:
          list-mode: lax
          files:
          - "**/pkg/sources/**"
          - "**/pkg/claims/**"
          - "**/internal/devices/**"
          - "**/internal/gangindex/**"
          - "**/internal/order/**"
          - "**/internal/estimate/**"
          - "!$test"
          - "!**/deprecated.go"
          allow:
          - muster.dev/muster/pkg/gang
          - muster.dev/muster/pkg/placement
          - muster.dev/muster/pkg/contention
          - muster.dev/muster/pkg/apis
          - muster.dev/muster/pkg/apicall
          - muster.dev/muster/internal/accelerator
          - muster.dev/muster/internal/attempt
          - muster.dev/muster/internal/backfill
          - muster.dev/muster/internal/degraded
          - muster.dev/muster/internal/placeholder
          - muster.dev/muster/internal/refusal
          - muster.dev/muster/internal/topology
          - muster.dev/muster/pkg/sources
          - muster.dev/muster/pkg/claims
          - muster.dev/muster/internal/devices
          - muster.dev/muster/internal/gangindex
          - muster.dev/muster/internal/order
          - muster.dev/muster/internal/estimate
          deny: *upward
        layer-3-planning:
          list-mode: lax
          files:
          - "**/pkg/holds/**"
          - "**/pkg/whatif/**"
          - "**/internal/daemons/**"
          - "**/internal/freeroom/**"
          - "**/internal/related/**"
          - "**/internal/preemption/**"
          - "**/internal/provision/**"
          - "!$test"
          - "!**/deprecated.go"
          allow:
          - muster.dev/muster/pkg/gang
          - muster.dev/muster/pkg/placement
          - muster.dev/muster/pkg/contention
          - muster.dev/muster/pkg/apis
          - muster.dev/muster/pkg/apicall
          - muster.dev/muster/internal/accelerator
          - muster.dev/muster/internal/attempt
          - muster.dev/muster/internal/backfill
          - muster.dev/muster/internal/degraded
          - muster.dev/muster/internal/placeholder
          - muster.dev/muster/internal/refusal
          - muster.dev/muster/internal/topology
          - muster.dev/muster/pkg/sources
          - muster.dev/muster/pkg/claims
          - muster.dev/muster/internal/devices
          - muster.dev/muster/internal/gangindex
          - muster.dev/muster/internal/order
          - muster.dev/muster/internal/estimate
          - muster.dev/muster/pkg/holds
          - muster.dev/muster/pkg/whatif
          - muster.dev/muster/internal/preemption
          - muster.dev/muster/internal/provision
          - muster.dev/muster/internal/daemons
          - muster.dev/muster/internal/freeroom
          - muster.dev/muster/internal/related
          deny: *upward
        layer-4-lifecycle:
          list-mode: lax
          files:
          - "**/internal/lifecycle/**"
          - "**/internal/clusterview/**"
          - "**/internal/diagnose/**"
          - "**/internal/line/**"
          - "**/internal/autoscaler/**"
          - "**/internal/usage/**"
          - "**/pkg/coordinator/**"
          - "**/pkg/status/**"
          - "**/pkg/evict/**"
          - "!$test"
          - "!**/deprecated.go"
          allow:
          - muster.dev/muster/pkg/gang
          - muster.dev/muster/pkg/placement
          - muster.dev/muster/pkg/contention
          - muster.dev/muster/pkg/apis
          - muster.dev/muster/pkg/apicall
          - muster.dev/muster/internal/accelerator
          - muster.dev/muster/internal/attempt
          - muster.dev/muster/internal/backfill
          - muster.dev/muster/internal/degraded
          - muster.dev/muster/internal/placeholder
          - muster.dev/muster/internal/refusal
          - muster.dev/muster/internal/topology
          - muster.dev/muster/pkg/sources
          - muster.dev/muster/pkg/claims
          - muster.dev/muster/internal/devices
          - muster.dev/muster/internal/gangindex
          - muster.dev/muster/internal/order
          - muster.dev/muster/internal/estimate
          - muster.dev/muster/pkg/holds
          - muster.dev/muster/pkg/whatif
          - muster.dev/muster/internal/preemption
          - muster.dev/muster/internal/provision
          - muster.dev/muster/internal/daemons
          - muster.dev/muster/internal/freeroom
          - muster.dev/muster/internal/related
          - muster.dev/muster/internal/lifecycle
          - muster.dev/muster/internal/clusterview
          - muster.dev/muster/internal/diagnose
          - muster.dev/muster/internal/line
          - muster.dev/muster/internal/autoscaler
          - muster.dev/muster/internal/usage
          - muster.dev/muster/pkg/coordinator
          - muster.dev/muster/pkg/status
          - muster.dev/muster/pkg/evict
          deny: *upward
        layer-5-adapter:
          list-mode: lax
          files:
          - "**/pkg/plugins/**"
          - "**/pkg/relist/**"
          - "**/internal/gatedqueue/**"
          - "!$test"
          - "!**/deprecated.go"
          allow:
          - muster.dev/muster/pkg/gang
          - muster.dev/muster/pkg/placement
          - muster.dev/muster/pkg/contention
          - muster.dev/muster/pkg/apis
          - muster.dev/muster/pkg/apicall
          - muster.dev/muster/internal/accelerator
          - muster.dev/muster/internal/attempt
          - muster.dev/muster/internal/backfill
          - muster.dev/muster/internal/degraded
          - muster.dev/muster/internal/placeholder
          - muster.dev/muster/internal/refusal
          - muster.dev/muster/internal/topology
          - muster.dev/muster/pkg/sources
          - muster.dev/muster/pkg/claims
          - muster.dev/muster/internal/devices
          - muster.dev/muster/internal/gangindex
          - muster.dev/muster/internal/order
          - muster.dev/muster/internal/estimate
          - muster.dev/muster/pkg/holds
          - muster.dev/muster/pkg/whatif
          - muster.dev/muster/internal/preemption
          - muster.dev/muster/internal/provision
          - muster.dev/muster/internal/daemons
          - muster.dev/muster/internal/freeroom
          - muster.dev/muster/internal/related
          - muster.dev/muster/internal/lifecycle
          - muster.dev/muster/internal/clusterview
          - muster.dev/muster/internal/diagnose
          - muster.dev/muster/internal/line
          - muster.dev/muster/internal/autoscaler
          - muster.dev/muster/internal/usage
          - muster.dev/muster/pkg/coordinator
          - muster.dev/muster/pkg/status
          - muster.dev/muster/pkg/evict
          - muster.dev/muster/pkg/plugins
          - muster.dev/muster/pkg/relist
          - muster.dev/muster/internal/gatedqueue
          deny: *upward
        pure:
          files:
          - "**/pkg/gang/**"
          - "**/pkg/placement/**"
          - "**/pkg/contention/**"
          - "**/internal/accelerator/**"
          - "**/internal/attempt/**"
          - "**/internal/backfill/**"
          - "**/internal/degraded/**"
          - "**/internal/placeholder/**"
          - "**/internal/refusal/**"
          - "**/internal/topology/**"
          - "**/internal/order/**"
          - "**/internal/estimate/**"
          - "**/internal/preemption/**"
          - "**/internal/provision/**"
          - "**/internal/lifecycle/**"
          - "!$test"
          deny:
          - pkg: k8s.io/client-go
            desc: a pure package decides, and its callers talk to the API server
          - pkg: k8s.io/kube-scheduler
            desc: a pure package does not know the scheduling framework
          - pkg: k8s.io/kubernetes/pkg/scheduler
            desc: a pure package does not know the scheduling framework
          - pkg: k8s.io/klog
            desc: a pure package returns what is to be logged
          - pkg: sync
            desc: a pure package has no goroutine or lock
          - pkg: context
            desc: a pure package does not block
          - pkg: math/rand
            desc: the same input must give the same decision
          - pkg: crypto/rand
            desc: the same input must give the same decision
          - pkg: muster.dev/muster/pkg/coordinator
            desc: a pure package imports none that acts
          - pkg: muster.dev/muster/pkg/status
            desc: a pure package imports none that acts
          - pkg: muster.dev/muster/pkg/evict
            desc: a pure package imports none that acts
          - pkg: muster.dev/muster/pkg/holds
            desc: a pure package imports none that acts
          - pkg: muster.dev/muster/pkg/whatif
            desc: a pure package imports none that acts
          - pkg: muster.dev/muster/pkg/sources
            desc: a pure package imports none that acts
          - pkg: muster.dev/muster/pkg/apicall
            desc: a pure package imports none that acts
          - pkg: muster.dev/muster/internal/clusterview
            desc: a pure package imports none that acts
    forbidigo:
      forbid:
      - pattern: ^time\.(Now|Since|Until|After|AfterFunc|Sleep|Tick|NewTimer|NewTicker)$
        msg: a pure package takes the time as an argument
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
    - linters: [forbidigo]
      path-except: ^(pkg/gang|pkg/placement|pkg/contention|internal/accelerator|internal/attempt|internal/backfill|internal/degraded|internal/placeholder|internal/refusal|internal/topology|internal/order|internal/estimate|internal/preemption|internal/provision|internal/lifecycle)/
    - linters: [forbidigo]
      path: _test\.go$
    # These use the released names on purpose.
    - linters: [staticcheck]
      text: SA1019
      path: (deprecated(_test)?\.go$|^test/wiring/)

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
