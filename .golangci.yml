version: "2"

run:
  # Runs in two checkouts at once do not wait for, or fail on, each other.
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errname
    - errorlint
    - ginkgolinter
    - gocritic
    - intrange
    - misspell
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    errcheck:
      # Nothing can be done about a terminal that takes no more output.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    ginkgolinter:
      forbid-focus-container: true
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # Specs read as Ginkgo and Gomega intend.
      - path: ^suites/|_test\.go$
        linters: [revive, staticcheck]
        text: dot.imports

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]
