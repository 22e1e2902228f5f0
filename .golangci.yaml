version: "2"
run:
  build-tags: [tools]
linters:
  default: standard
  enable:
    - bodyclose
    - containedctx
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - gosec
    - intrange
    - lll
    - misspell
    - nilnil
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        binaries:
          files: ["!$test", "!**/test/systemtest/**", "!**/test/redistest/**"]
          deny:
            - {pkg: github.com/verifyonce/verifyonce/test/systemtest, desc: test helpers stay out of the programs}
            - {pkg: github.com/verifyonce/verifyonce/test/redistest, desc: test helpers stay out of the programs}
            - {pkg: github.com/stretchr/testify, desc: test helpers stay out of the programs}
        # The layers, from the top. Each rule names the only directories that may import its packages.
        cli-layer:
          files: ["!$test", "!**/test/**", "!**/cmd/**", "!**/internal/cli/**"]
          deny:
            - {pkg: github.com/verifyonce/verifyonce/internal/cli, desc: imports point down the layers}
        app-layer:
          files: ["!$test", "!**/test/**", "!**/cmd/**", "!**/internal/cli/**", "!**/internal/app/**"]
          deny:
            - {pkg: github.com/verifyonce/verifyonce/internal/app, desc: imports point down the layers}
        server-layer:
          files: ["!$test", "!**/test/**", "!**/cmd/**", "!**/internal/cli/**", "!**/internal/app/**", "!**/internal/server/**"]
          deny:
            - {pkg: github.com/verifyonce/verifyonce/internal/server, desc: imports point down the layers}
        tabular-layer:
          files: ["!$test", "!**/test/**", "!**/cmd/**", "!**/internal/cli/**", "!**/internal/app/**", "!**/internal/server/**",
                  "!**/internal/tabular/**"]
          deny:
            - {pkg: github.com/verifyonce/verifyonce/internal/tabular, desc: imports point down the layers}
        admission-layer:
          files: ["!$test", "!**/test/**", "!**/cmd/**", "!**/internal/cli/**", "!**/internal/app/**", "!**/internal/server/**",
                  "!**/internal/tabular/**", "!**/internal/admission/**", "!**/internal/monitor/**", "!**/internal/config/**",
                  "!**/internal/registry/**", "!**/internal/alerting/**", "!**/internal/revocation/**", "!**/internal/archive/**",
                  "!**/internal/reconcile/**"]
          deny:
            - {pkg: github.com/verifyonce/verifyonce/internal/admission, desc: imports point down the layers}
            - {pkg: github.com/verifyonce/verifyonce/internal/monitor, desc: imports point down the layers}
            - {pkg: github.com/verifyonce/verifyonce/internal/config, desc: imports point down the layers}
            - {pkg: github.com/verifyonce/verifyonce/internal/registry, desc: imports point down the layers}
            - {pkg: github.com/verifyonce/verifyonce/internal/revocation, desc: imports point down the layers}
            - {pkg: github.com/verifyonce/verifyonce/internal/archive, desc: imports point down the layers}
            - {pkg: github.com/verifyonce/verifyonce/internal/reconcile, desc: imports point down the layers}
            - {pkg: github.com/verifyonce/verifyonce/internal/alerting, desc: imports point down the layers}
        tasks-layer:
          files: ["!$test", "!**/test/**", "!**/cmd/**", "!**/internal/cli/**", "!**/internal/app/**", "!**/internal/server/**",
                  "!**/internal/tabular/**", "!**/internal/admission/**", "!**/internal/monitor/**", "!**/internal/config/**",
                  "!**/internal/registry/**", "!**/internal/alerting/**", "!**/internal/revocation/**", "!**/internal/archive/**",
                  "!**/internal/reconcile/**", "!**/tasks/**"]
          deny:
            - {pkg: github.com/verifyonce/verifyonce/tasks, desc: imports point down the layers}
        dedupe-layer:
          files: ["!$test", "!**/test/**", "!**/cmd/**", "!**/internal/cli/**", "!**/internal/app/**", "!**/internal/server/**",
                  "!**/internal/tabular/**", "!**/internal/admission/**", "!**/internal/monitor/**", "!**/internal/config/**",
                  "!**/internal/registry/**", "!**/internal/alerting/**", "!**/internal/revocation/**", "!**/internal/archive/**",
                  "!**/internal/reconcile/**", "!**/tasks/**", "!**/dedupe/**", "!**/internal/apitypes/**"]
          deny:
            - {pkg: github.com/verifyonce/verifyonce/dedupe, desc: imports point down the layers}
        limiter-layer:
          files: ["!$test", "!**/test/**", "!**/cmd/**", "!**/internal/cli/**", "!**/internal/app/**", "!**/internal/server/**",
                  "!**/internal/tabular/**", "!**/internal/admission/**", "!**/internal/monitor/**", "!**/internal/config/**",
                  "!**/internal/registry/**", "!**/internal/alerting/**", "!**/internal/revocation/**", "!**/internal/archive/**",
                  "!**/internal/reconcile/**", "!**/tasks/**", "!**/dedupe/**", "!**/internal/apitypes/**", "!**/internal/limiter/**",
                  "!**/vendorclient/**"]
          deny:
            - {pkg: github.com/verifyonce/verifyonce/internal/limiter, desc: imports point down the layers}
            - {pkg: github.com/verifyonce/verifyonce/vendorclient, desc: imports point down the layers}
        state-machine:
          files: ["**/dedupe/state/*.go", "!$test"]
          list-mode: strict
          allow: [cmp, crypto/sha256, encoding/binary, reflect, slices, strconv, strings, time, github.com/google/uuid,
                  github.com/verifyonce/verifyonce/identity, github.com/verifyonce/verifyonce/internal/value]
        leaves:
          files: ["**/client/*.go", "**/identity/*.go", "**/internal/value/**", "!$test"]
          deny:
            - {pkg: github.com/verifyonce/verifyonce/, desc: a leaf package imports nothing of ours}
        store:
          files: ["**/dedupe/*.go", "!$test"]
          deny:
            - {pkg: net/http, desc: the store knows no HTTP}
            - {pkg: github.com/hibiken/asynq, desc: the store knows no queue}
            - {pkg: github.com/verifyonce/verifyonce/vendorclient, desc: the store knows no vendor protocol}
        vendors:
          files: ["**/vendorclient/*.go"]
          deny:
            - {pkg: github.com/redis, desc: a vendor call knows no Redis}
    lll:
      line-length: 140
    gocritic:
      disabled-checks: [ifElseChain]
  exclusions:
    presets: [std-error-handling] # Errors of Close and Print, where nothing could be done about them.
    rules:
      # These run programs and read files that they have just made, on loopback.
      - {path: (_test\.go|^test/), linters: [gosec]}
      # A struct tag cannot be wrapped.
      - {source: '`.*help:".*`', linters: [lll]}
      # Tables of requests read better with "GET" than with its constant.
      - {path: _test\.go, linters: [usestdlibvars]}
formatters:
  enable: [gofmt]
