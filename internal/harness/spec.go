package harness

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onsi/ginkgo/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"probe-conformance/internal/behaviour"
	"probe-conformance/internal/control"
	"probe-conformance/internal/declare"
	"probe-conformance/internal/match"
	"probe-conformance/internal/report"
	"probe-conformance/internal/stage"
	"probe-conformance/internal/timeline"
)

// spec is the state of the running one.
type spec struct {
	behaviour behaviour.Behaviour
	began     time.Time
	// id prefixes the names of the spec's objects, and labels them.
	id        string
	namespace string
	node      stage.Node

	config    *rest.Config
	client    kubernetes.Interface
	disrupted atomic.Bool
	recorder  *recorder
	controls  map[string]*control.Client

	steps    []timeline.Step
	samplers []*Sampler
	rewrites []string
	verdict  verdict
	record   timeline.Record
	evidence []string

	underway  sync.Once
	announced time.Time
}

func newSpec(ginkgoSpec ginkgo.SpecReport) *spec {
	b, _ := declare.Of(ginkgoSpec)
	// Short enough to leave a StatefulSet's name within its 52 characters.
	const slugLength = 22
	slug := strings.ReplaceAll(b.ID, "/", "-")
	s := &spec{
		behaviour: b, began: time.Now(), namespace: setting.Stage.Namespace, node: setting.Home,
		id:       strings.TrimRight(slug[:min(len(slug), slugLength)], "-") + "-" + utilrand.String(5),
		controls: map[string]*control.Client{},
	}
	if setting.Held.Name != "" {
		s.node = setting.Held
	}
	if b.Needs.Privileged {
		s.namespace = setting.Stage.PrivilegedNamespace
	}
	return s
}

func (s *spec) begin(ctx context.Context) {
	switch outcome, reason := s.behaviour.Needs.Unmet(&setting.Stage, s.node.KubeletVersion); outcome {
	case report.Skipped:
		ginkgo.Skip(reason)
	case report.Inconclusive:
		Inconclusive("%s", reason)
	}
	s.connect()
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.recorder = newRecorder(background, s)
	ginkgo.DeferCleanup(func(ctx context.Context) {
		s.releaseLingerers(ctx)
		stop()
		for _, client := range s.controls {
			client.Close()
		}
	})
}

func (s *spec) fullName(name string) string  { return s.id + "-" + name }
func (s *spec) shortName(name string) string { return strings.TrimPrefix(name, s.id+"-") }
func (s *spec) selector() string             { return stage.SpecLabel + "=" + s.id }

// own names and labels an object as the spec's.
func (s *spec) own(object *metav1.ObjectMeta) {
	object.Name, object.Namespace = s.fullName(object.Name), s.namespace
	s.label(object)
}

func (s *spec) label(object *metav1.ObjectMeta) {
	object.Labels = setting.Stage.Labels(object.Labels)
	object.Labels[stage.SpecLabel] = s.id
}

func (s *spec) control(namespace, pod string, port int) *control.Client {
	key := fmt.Sprint(pod, ":", port)
	if s.controls[key] == nil {
		s.controls[key] = control.New(s.config, namespace, pod, port)
	}
	return s.controls[key]
}

// did puts an action on the timeline.
func (s *spec) did(format string, args ...any) {
	s.steps = append(s.steps, timeline.Step{At: time.Now(), Text: fmt.Sprintf(format, args...)})
}

// referee lets matchers report to the running spec. Every subject embeds it.
type referee struct{}

// Awaiting implements match.Referee.
func (referee) Awaiting(want string, since time.Time) {
	const longWait = 15 * time.Second
	if time.Since(since) > longWait && time.Since(current.announced) > longWait {
		current.announced = time.Now()
		notify(Update{Waiting: want})
	}
}

// Conclude implements match.Referee.
func (referee) Conclude(want string, finding match.Finding) {
	current.verdict = verdict{outcome: report.Inconclusive, message: fmt.Sprintf("expected %s, but %s", want, finding.Seen), finding: finding}
	if finding.Status == match.Violated || finding.Status == match.Overdue {
		current.verdict.outcome = report.Failed
	}
}

// Kubelet is the version of the kubelet under test.
func Kubelet() *version.Version {
	parsed, err := version.ParseGeneric(current.node.KubeletVersion)
	if err != nil {
		Inconclusive("the kubelet's version is unknown: grant the right to read nodes")
	}
	return parsed
}

// Restricted is whether the spec's namespace is known to enforce the latest restricted Pod Security level.
func Restricted() bool { return setting.Stage.Restricted && !current.behaviour.Needs.Privileged }
