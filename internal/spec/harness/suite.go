// Package harness is what specs use to deploy fixtures, act on them and observe them. It adapts package driver to
// Ginkgo. A process runs one spec at a time, and the package's functions act on behalf of that spec.
package harness

import (
	"sync/atomic"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"

	"probe-conformance/internal/report"
	"probe-conformance/internal/target"
)

// Setting tells this process where and how to run specs.
type Setting struct {
	Target target.Target `json:"target"`
	// DefaultNode is where pods go unless a spec says otherwise. It has no name if the run may not read nodes.
	DefaultNode target.Node `json:"defaultNode"`
	// ReservedNode is the node that the spec has to itself, if it needs one.
	ReservedNode target.Node `json:"reservedNode,omitzero"`
	Clients      []Client    `json:"clients,omitempty"`
	// Patience is the factor of --patience, which stretches every timeout.
	Patience float64 `json:"patience"`
	// ReportDir is where the evidence of failures is saved. If it is empty, none is saved.
	ReportDir string `json:"reportDir,omitempty"`
	// EvidenceFolder keeps the evidence apart when one spec runs on several pools.
	EvidenceFolder string `json:"evidenceFolder,omitempty"`
	// KeepFailed leaves the objects of a failed spec in the cluster.
	KeepFailed bool `json:"keepFailed,omitempty"`
}

// Client is a pod from which the specs connect and resolve names. All specs share it.
type Client struct {
	Pod  string `json:"pod"`
	Node string `json:"node"`
}

// Update is a message from a running spec to the scheduler. Each sets one field, or Result and its reason.
type Update struct {
	// PodsStarted is sent once the spec's first pods run.
	PodsStarted bool `json:"podsStarted,omitempty"`
	// Waiting says what the spec is waiting for, if that takes long.
	Waiting string `json:"waiting,omitempty"`
	// Disrupted is sent when the API server fails to answer.
	Disrupted bool `json:"disrupted,omitempty"`
	// Result is the spec's own result. judge.Outcome makes a failure inconclusive if InconclusiveReason is set.
	Result             *report.Result `json:"result,omitempty"`
	InconclusiveReason string         `json:"inconclusiveReason,omitempty"`
}

// Timeouts only bound the waiting; no spec asserts on them. A healthy cluster needs a fraction of each.
const (
	usualTimeout = 40 * time.Second
	longTimeout  = 90 * time.Second
	pollInterval = 150 * time.Millisecond
)

var (
	setting Setting
	notify  func(Update)
	current *spec
)

// Credential is the token or certificate that the parent process passed on, if any. It may be renewed during a spec.
var Credential atomic.Pointer[target.Credential]

// Configure sets up the harness. It must be called before any spec runs.
func Configure(s Setting, onUpdate func(Update)) {
	setting, notify = s, onUpdate
	gomega.RegisterFailHandler(ginkgo.Fail)
	gomega.SetDefaultEventuallyTimeout(Scaled(usualTimeout))
	gomega.SetDefaultEventuallyPollingInterval(pollInterval)
	gomega.EnforceDefaultTimeoutsWhenUsingContexts()
}

// Scaled stretches a timeout by --patience.
func Scaled(timeout time.Duration) time.Duration {
	return time.Duration(float64(timeout) * setting.Patience)
}

// LongTimeout is for waits that include a DNS cache, a back-off, the kubelet's event queue or a node's grace period.
func LongTimeout() time.Duration { return Scaled(longTimeout) }

// Hooks registers the Ginkgo hooks that run around every spec. It returns true so that a file can call it at the top
// level.
func Hooks() bool {
	ginkgo.BeforeEach(func() {
		current = newSpec(ginkgo.CurrentSpecReport())
		current.begin()
	})
	ginkgo.JustAfterEach(func(ctx ginkgo.SpecContext) {
		current.conclude(ctx, ginkgo.CurrentSpecReport())
	})
	ginkgo.ReportAfterEach(func(spec ginkgo.SpecReport) {
		if current != nil {
			notify(Update{Result: new(current.result(spec)), InconclusiveReason: current.inconclusiveReason})
			current = nil
		}
	})
	return true
}
