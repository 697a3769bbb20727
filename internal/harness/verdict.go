package harness

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"probe-conformance/internal/match"
	"probe-conformance/internal/report"
	"probe-conformance/internal/timeline"
)

const maxTimelineEvents = 150

var errOutage = errors.New("the API server stopped answering for a time")

// verdict is why a spec stopped short. Ginkgo has only "failed" for that.
type verdict struct {
	outcome report.Outcome
	message string
	finding match.Finding
}

// Inconclusive ends a spec that cannot be judged here.
func Inconclusive(format string, args ...any) {
	current.verdict = verdict{outcome: report.Inconclusive, message: fmt.Sprintf(format, args...)}
	ginkgo.Fail("inconclusive: "+current.verdict.message, 1)
}

// judge settles the verdict and keeps the evidence, before clean-up disturbs either.
func (s *spec) judge(ctx context.Context, ginkgoSpec ginkgo.SpecReport) {
	if s.recorder == nil {
		return
	}
	pods, services := s.recorder.snapshot()
	s.record = timeline.Record{Began: s.began, Steps: s.steps, Pods: byName(pods), Services: byName(services)}
	for _, sampler := range s.samplers {
		s.record.Series = append(s.record.Series, sampler.series)
	}
	if ginkgoSpec.State != types.SpecStateFailed {
		return
	}
	if s.verdict.outcome == "" { // one of Gomega's own matchers
		s.verdict = verdict{outcome: report.Failed, message: ginkgoSpec.Failure.Message}
		// Eventually puts a line about its deadline before the spec's own description.
		if deadline, rest, ok := strings.Cut(s.verdict.message, "\n"); ok && strings.HasPrefix(deadline, "Timed out after") {
			s.verdict.message, s.verdict.finding.Status = rest+"\n"+deadline, match.Overdue
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	if excuse := s.excuse(ctx); excuse != nil && (s.verdict.outcome == report.Failed || errors.Is(excuse, errOutage)) {
		s.verdict.outcome, s.verdict.message = report.Inconclusive, fmt.Sprintf("%v, so this is no evidence: %s", excuse, s.verdict.message)
	}
	s.saveEvidence(ctx)
}

// excuse is anything but the behaviour under test that could have made the spec fail.
func (s *spec) excuse(ctx context.Context) error {
	for _, pod := range s.record.Pods {
		if err := errors.Join(obstacle(pod.Latest()), starvation(pod)); err != nil {
			return err
		}
	}
	if s.verdict.finding.Status == match.Overdue {
		if err := s.backlog(ctx); err != nil {
			return err
		}
	}
	for _, name := range s.nodes() {
		if name == s.node.Name && !s.behaviour.SafeOnSharedCluster() {
			continue // the spec may have broken it on purpose
		}
		node, err := s.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return fmt.Errorf("node %s was removed", name)
		}
		if err == nil && !nodeReady(node) {
			return fmt.Errorf("node %s is not ready", name)
		}
	}
	if s.disrupted.Load() {
		return errOutage
	}
	return nil
}

// nodes are those that the spec's pods ran on.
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
	case ginkgoSpec.State == types.SpecStateFailed && s.verdict.outcome != "":
		result.Outcome, result.Message = s.verdict.outcome, s.verdict.message
	default:
		result.Outcome = report.Inconclusive
		result.Message = strings.TrimSpace(fmt.Sprintf("the spec ended as %s: %s %s", ginkgoSpec.State, ginkgoSpec.Failure.Message, ginkgoSpec.Failure.ForwardedPanic))
	}
	if result.Outcome == report.Failed {
		result.Symptom = s.verdict.finding.Symptom
	}
	result.Seconds = math.Round(time.Since(s.began).Seconds()*100) / 100
	result.Cluster, result.Nodes, result.KubeletVersion = setting.Stage.Cluster, s.nodes(), s.node.KubeletVersion
	result.Evidence, result.Rewrites = s.evidence, s.allRewrites()

	for _, event := range ginkgoSpec.SpecEvents.WithType(types.SpecEventByStart) {
		s.record.Steps = append(s.record.Steps, timeline.Step{At: event.TimelineLocation.Time, Text: event.Message})
	}
	if ginkgoSpec.State == types.SpecStateFailed {
		headline, _, _ := strings.Cut(result.Message, "\n")
		s.record.Steps = append(s.record.Steps, timeline.Step{At: ginkgoSpec.Failure.TimelineLocation.Time, Text: headline, Failed: true})
	}
	s.record.Began = s.began
	result.Timeline, result.TimelineOmitted = timeline.Bound(s.record.Events(s.verdict.finding.Evidence), maxTimelineEvents)
	return result
}
