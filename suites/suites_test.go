package suites

import (
	"testing"

	"probe-conformance/internal/run/gotest"
)

func TestMain(m *testing.M) { gotest.Main(m) }

// TestSuites runs the specs under `go test` or the Ginkgo CLI.
func TestSuites(t *testing.T) { gotest.Run(t) }
