package harness

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/onsi/ginkgo/v2"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/version"

	"probe-conformance/internal/driver"
	"probe-conformance/internal/judge/match"
	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/report"
	"probe-conformance/internal/spec/behaviour"
	"probe-conformance/internal/spec/declare"
	"probe-conformance/internal/target"
)

// spec holds the state of the running spec.
type spec struct {
	behaviour behaviour.Behaviour
	began     time.Time
	node      target.Node
	// The session is nil until the spec has connected.
	*driver.Session

	steps              []timeline.Step
	restarts, stops    []time.Time
	restartedRuntime   string
	lostSandbox        bool
	samplers           []*Sampler
	rewrites           []string
	ending             ending
	namedStep          string // the ID given to Step, if the assertion that failed had one
	inconclusiveReason string
	record             timeline.Record
	violations         []report.Violation
	evidence, hints    []string
	// kept is true if the spec failed and its objects are to be left in the cluster.
	kept bool
	// deleted names the pods that the spec has deleted, and replaced those that its rollout may delete.
	deleted, replaced []string

	podsStarted sync.Once
	announced   time.Time
}

func newSpec(ginkgoSpec ginkgo.SpecReport) *spec {
	b, _ := declare.Of(ginkgoSpec)
	s := &spec{behaviour: b, began: time.Now(), node: setting.DefaultNode}
	if setting.ReservedNode.Name != "" {
		s.node = setting.ReservedNode
	}
	return s
}

func (s *spec) begin() {
	// The prefix must be short enough to keep a StatefulSet's name within 52 characters.
	const slugLength = 22
	slug := strings.ReplaceAll(s.behaviour.ID, "/", "-")
	cluster := setting.Target
	if s.behaviour.Needs.MissingProbe {
		cluster.Shape = cluster.Shape.WithoutProbes()
	}
	options := driver.Options{
		Target: &cluster, Namespace: setting.Target.Namespace, Patience: setting.Patience,
		OnOutage:  func() { notify(Update{Disrupted: true}) },
		OnWaiting: func(since time.Time) { announceWait("the spec's pods to start", since) },
		ID:        strings.TrimRight(slug[:min(len(slug), slugLength)], "-") + "-" + utilrand.String(5),
	}
	if s.behaviour.Needs.Privileged {
		options.Namespace = setting.Target.PrivilegedNamespace
	}
	config, err := setting.Target.RESTConfig(&Credential)
	must(err, "finding the cluster")
	s.Session, err = driver.Open(config, options)
	must(err, "connecting to the cluster")
	ginkgo.DeferCleanup(func(ctx context.Context) {
		if !s.kept {
			s.DeleteAll(ctx, 1)
			s.endTerminatingContainers(ctx)
		}
		s.Close()
	})
}

// logAction adds something that the spec did to its timeline.
func (s *spec) logAction(format string, args ...any) {
	s.steps = append(s.steps, timeline.Step{At: time.Now(), Text: fmt.Sprintf(format, args...)})
}

// referee lets matchers report to the running spec. Everything that a spec can assert on embeds it.
type referee struct{}

// announceWait tells the console what the spec is waiting for, if that is taking long.
func announceWait(want string, since time.Time) {
	const longWait = 15 * time.Second
	if time.Since(since) > longWait && time.Since(current.announced) > longWait {
		current.announced = time.Now()
		notify(Update{Waiting: want})
	}
}

// Checked implements match.Listener.
func (referee) Checked(want string, since time.Time, finding match.Finding) {
	if finding.Status == match.Holds {
		current.ending = ending{}
		return
	}
	current.ending = ending{message: match.Message(want, finding), step: want, finding: finding}
	if finding.Status == match.Unproven || finding.Status == match.Overdue {
		announceWait(want, since)
	}
}

// Kubelet returns the version of the kubelet under test. It skips the spec if that is unknown.
func Kubelet() *version.Version {
	parsed, err := version.ParseGeneric(current.node.KubeletVersion)
	if err != nil {
		ginkgo.Skip("needs the kubelet's version, and so the right to read nodes")
	}
	return parsed
}
