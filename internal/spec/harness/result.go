package harness

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"probe-conformance/internal/driver"
	"probe-conformance/internal/judge"
	"probe-conformance/internal/judge/match"
	"probe-conformance/internal/judge/symptom"
	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/report"
	"probe-conformance/internal/target"
)

// ending says why a spec ended early. Ginkgo itself cannot tell a failure from an inconclusive result.
type ending struct {
	message, step string
	finding       match.Finding
}

// Inconclusive ends a spec that cannot be judged here.
func Inconclusive(format string, args ...any) {
	current.ending = ending{message: fmt.Sprintf(format, args...)}
	ginkgo.Fail("inconclusive: "+current.ending.message, 1)
}

// conclude checks the spec's history against the model, and saves the evidence if anything failed. It runs before the
// clean-up, which would change both.
func (s *spec) conclude(ctx context.Context, ginkgoSpec ginkgo.SpecReport) {
	if s.Session == nil {
		return
	}
	pods, services := s.Snapshot()
	s.record = s.context()
	s.record.Ended, s.record.Steps, s.record.Pods, s.record.Services = time.Now(), s.steps, byName(pods), byName(services)
	var offending []timeline.Moment
	s.violations, offending = judge.Violations(s.record)
	must(driver.SaveHistory(s.ID, s.record), "keeping the history")
	for _, sampler := range s.samplers {
		s.record.Series = append(s.record.Series, sampler.series)
	}
	failed, broken := ginkgoSpec.State == types.SpecStateFailed, judge.HasNewViolation(s.violations)
	if !failed && !broken {
		s.ending.finding.Evidence = offending
		return
	}
	if failed && s.ending.message == "" { // one of Gomega's own matchers
		s.ending = ending{message: ginkgoSpec.Failure.Message, finding: match.Finding{Status: match.Violated}}
		// Eventually puts a line about its deadline before the spec's own description.
		if deadline, rest, ok := strings.Cut(s.ending.message, "\n"); ok && strings.HasPrefix(deadline, "Timed out after") {
			s.ending.message, s.ending.finding.Status = rest+"\n"+deadline, match.Overdue
		}
		s.ending.step, _, _ = strings.Cut(s.ending.message, "\n")
	}
	worst := s.ending.finding
	if broken {
		s.ending.finding.Evidence = append(s.ending.finding.Evidence, offending...)
		if !worst.Fails() {
			// Some rules are broken by something not happening in time, so a slow cluster may explain them.
			worst = match.Finding{Status: match.Overdue}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, Scaled(20*time.Second))
	defer cancel()
	s.inconclusiveReason = s.circumstances(ctx).InconclusiveReason(worst)
	s.kept = setting.KeepFailed && worst.Fails() && s.inconclusiveReason == ""
	s.hints = s.probeErrorHints(ctx)
	s.saveEvidence(ctx)
}

// context returns what the model needs to know besides the histories of the pods.
func (s *spec) context() timeline.Record {
	return timeline.Record{
		Began: s.began, Kubelet: s.node.KubeletVersion, Restarts: s.restarts, RestartedRuntime: s.restartedRuntime,
		Stops: s.stops, LostSandbox: s.lostSandbox, Blackholed: s.node.Role == target.Blackholed,
	}
}

func (s *spec) circumstances(ctx context.Context) judge.Circumstances {
	c := judge.Circumstances{Pods: s.record.Pods, Deleted: slices.Concat(s.deleted, s.replaced), Now: time.Now()}
	if s.ending.finding.Symptom == symptom.EventMissing {
		c.EventLag, c.EventsError = s.eventLag(ctx)
	}
	for _, name := range s.nodes() {
		if name == setting.ReservedNode.Name {
			continue // the spec may have broken it on purpose
		}
		switch node, err := s.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{}); {
		case apierrors.IsNotFound(err):
			c.RemovedNodes = append(c.RemovedNodes, name)
		case err == nil && !target.NodeReady(node):
			c.UnreadyNodes = append(c.UnreadyNodes, name)
		}
	}
	c.Outage, c.APIDelay = s.Disrupted(), s.Delay()
	return c
}

// eventLag returns the longest time that the spec's kubelets took to send an event. It includes the events of other
// specs, since a kubelet sends all events through one queue.
func (s *spec) eventLag(ctx context.Context) (longest time.Duration, err error) {
	events, err := s.Client.CoreV1().Events(s.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "source=kubelet"})
	if err != nil {
		return 0, err
	}
	for _, event := range events.Items {
		if event.CreationTimestamp.After(s.began) && slices.Contains(s.nodes(), event.Source.Host) {
			longest = max(longest, event.CreationTimestamp.Sub(event.LastTimestamp.Time))
		}
	}
	return longest, nil
}

// nodes returns the names of the nodes that the spec's pods ran on.
func (s *spec) nodes() []string {
	var names []string
	for _, pod := range s.record.Pods {
		if name := pod.Latest().Spec.NodeName; name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s *spec) result(ginkgoSpec ginkgo.SpecReport) report.Result {
	result := s.behaviour.Result(report.Passed, "")
	switch {
	case ginkgoSpec.State == types.SpecStatePassed:
	case ginkgoSpec.State == types.SpecStateSkipped:
		result.Outcome, result.Message = report.Skipped, ginkgoSpec.Failure.Message
	case ginkgoSpec.State == types.SpecStateFailed && s.ending.finding.Fails():
		result.Outcome, result.Message, result.Symptom = report.Failed, s.ending.message, s.ending.finding.Symptom
		result.Step, result.StepID = s.ending.step, cmp.Or(s.namedStep, s.ending.finding.StepID, unnamedStep)
	case ginkgoSpec.State == types.SpecStateFailed && s.ending.message != "":
		result.Outcome, result.Message = report.Inconclusive, s.ending.message
	default:
		result.Outcome = report.Inconclusive
		result.Message = strings.TrimSpace(fmt.Sprintf("the spec ended as %s: %s %s", ginkgoSpec.State,
			ginkgoSpec.Failure.Message, ginkgoSpec.Failure.ForwardedPanic))
	}

	result.Seconds = math.Round(time.Since(s.began).Seconds()*100) / 100
	result.Cluster, result.Nodes, result.KubeletVersion = setting.Target.Cluster, s.nodes(), s.node.KubeletVersion
	result.RuntimeVersion = s.node.Runtime
	result.Evidence, result.Rewrites, result.Violations = s.evidence, s.allRewrites(), s.violations
	if s.behaviour.Needs.Clients {
		result.ProxyVersion = setting.Target.ProxyVersion
	}
	result.Hints = s.hints
	if s.kept {
		result.Kept = []string{s.ID}
	}

	for _, event := range ginkgoSpec.SpecEvents.WithType(types.SpecEventByStart) {
		s.record.Steps = append(s.record.Steps, timeline.Step{At: event.TimelineLocation.Time, Text: event.Message})
	}
	if ginkgoSpec.State == types.SpecStateFailed {
		headline, _, _ := strings.Cut(result.Message, "\n")
		s.record.Steps = append(s.record.Steps, timeline.Step{
			At: ginkgoSpec.Failure.TimelineLocation.Time, Text: headline, Failed: true,
		})
	}
	s.record.Began = s.began
	result.Timeline, result.TimelineOmitted = timeline.Bound(s.record.Events(s.ending.finding.Evidence),
		timeline.MostEvents)
	return result
}
