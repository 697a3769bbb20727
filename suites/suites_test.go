package suites

import (
	"context"
	"flag"
	"testing"

	. "github.com/onsi/ginkgo/v2"

	"probe-conformance/internal/standalone"
)

var options = standalone.Flags(flag.CommandLine)

var _ = SynchronizedBeforeSuite(
	func(ctx context.Context) []byte { return standalone.SetUp(ctx, options) },
	standalone.Join,
)

// TestSuites runs the specs under `go test` or the Ginkgo CLI. KUBECONFIG is not enough: no one should reach a cluster by accident.
func TestSuites(t *testing.T) {
	if options.Kubeconfig == "" {
		t.Skip("the specs need a cluster: name it with -probe.kubeconfig=FILE")
	}
	RunSpecs(t, "probe-conformance")
}
