version: "2"
linters:
  default: standard
  enable: [copyloopvar, depguard, errorlint, intrange, nilerr, unconvert, unparam, wastedassign]
  exclusions:
    presets: [std-error-handling]
  settings:
    depguard:
      rules: # what each layer may import of this module
        kernels: # the bottom
          list-mode: lax
          files: ["**/internal/engine/**", "!**/internal/engine/blockwise/**", "!$test"]
          deny: [{pkg: github.com/crfine/crfine, desc: "imports point down: see docs/architecture.md"}]
          allow:
            - github.com/crfine/crfine/internal/engine/
            - github.com/crfine/crfine/internal/fault
        models: # and the solvers, which know them only by interfaces
          list-mode: lax
          files: ["**/field/*.go", "**/metric/*.go", "**/dense/*.go", "**/graph/*.go", "**/solver/*.go", "**/internal/engine/blockwise/**", "!$test"]
          deny: [{pkg: github.com/crfine/crfine, desc: "imports point down: see docs/architecture.md"}]
          allow:
            - github.com/crfine/crfine/field
            - github.com/crfine/crfine/internal/engine/
            - github.com/crfine/crfine/internal/fault
            - github.com/crfine/crfine/internal/check
        decisions: # over any model
          list-mode: lax
          files: ["**/decide/*.go", "**/superpixel/*.go", "**/internal/iou/*.go", "!$test"]
          deny: [{pkg: github.com/crfine/crfine, desc: "imports point down: see docs/architecture.md"}]
          allow:
            - github.com/crfine/crfine/field
            - github.com/crfine/crfine/internal/engine/
            - github.com/crfine/crfine/internal/fault
            - github.com/crfine/crfine/internal/check
            - github.com/crfine/crfine/graph
            - github.com/crfine/crfine/internal/iou
        stages: # which never see the root package
          list-mode: lax
          files: ["${config-path}/internal/**", "!$test"]
          deny: [{pkg: github.com/crfine/crfine, desc: "imports point down: see docs/architecture.md"}]
          allow:
            - github.com/crfine/crfine/internal/
            - github.com/crfine/crfine/decide
            - github.com/crfine/crfine/dense
            - github.com/crfine/crfine/field
            - github.com/crfine/crfine/graph
            - github.com/crfine/crfine/metric
            - github.com/crfine/crfine/solver
            - github.com/crfine/crfine/superpixel
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
