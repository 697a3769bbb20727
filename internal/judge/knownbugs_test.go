package judge

import (
	"testing"

	. "github.com/onsi/gomega"

	"probe-conformance/internal/judge/model"
	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/report"
)

func startupResult(outcome report.Outcome, kubelet, symptom string) report.Result {
	return report.Result{
		ID: "startup/reruns-after-restart", Outcome: outcome, KubeletVersion: kubelet,
		Symptom: symptom, StepID: "held-by-startup", Step: "any words at all",
	}
}

func udpFlow(kubelet, proxy string) report.Result {
	return report.Result{
		ID: "endpoints/udp-flow-moves", Outcome: report.Failed, KubeletVersion: kubelet, ProxyVersion: proxy,
		Symptom: "stale-traffic", StepID: "flow-moves",
	}
}

func TestAHintIsOnlyForItsPlatformVersionAndBehaviour(t *testing.T) {
	g := NewWithT(t)
	timeout := func(kubelet string) report.Result {
		return report.Result{ID: "exec/timeout-fails", Outcome: report.Failed, KubeletVersion: kubelet}
	}
	g.Expect(Hints(timeout("v1.34.1-gke.100"), nil)).To(ConsistOf(ContainSubstring("GKE")))
	stopping := report.Result{
		ID: "termination/readiness-continues-exec", Outcome: report.Failed, RuntimeVersion: "cri-o://1.33.4",
	}
	g.Expect(Hints(stopping, nil)).To(ConsistOf(ContainSubstring("CRI-O")))
	g.Expect(Hints(timeout("v1.35.0-gke.100"), nil)).To(BeEmpty())
	g.Expect(Hints(timeout("v1.34.1"), []string{"cilium"})).To(BeEmpty())
	g.Expect(Hints(udpFlow("v1.34.1", ""), []string{"cilium"})).To(ConsistOf(ContainSubstring("Cilium")))
}

func TestABugIsKnownOnlyByIDVersionStepAndSymptom(t *testing.T) {
	const symptom = "probed-before-startup"
	otherSpec := startupResult(report.Failed, "v1.37.2", symptom)
	otherSpec.ID = "startup/gates-other-probes-http"
	otherStep := startupResult(report.Failed, "v1.37.2", symptom)
	otherStep.Step, otherStep.StepID = "1 failed startup probe and no other probe", "be:ready"
	alsoBreaksARule := startupResult(report.Failed, "v1.37.2", symptom)
	alsoBreaksARule.Violations = []report.Violation{{Rule: "model/kill"}}
	passedWithKnownViolation := startupResult(report.Passed, "v1.37.2", "")
	passedWithKnownViolation.Violations = []report.Violation{{Rule: "model/started", Bug: &report.Bug{}}}
	passedWithNewViolation := report.Result{
		Outcome: report.Passed, Level: report.Advisory, Violations: alsoBreaksARule.Violations,
	}
	for _, c := range []struct {
		result report.Result
		want   report.Outcome
	}{
		{startupResult(report.Failed, "v1.37.2", symptom), report.KnownBug},
		{startupResult(report.Failed, "v1.35.0-eks-abc", symptom), report.KnownBug},
		{startupResult(report.Failed, "v1.34.3", symptom), report.Failed},
		{startupResult(report.Failed, "v1.38.0", symptom), report.KnownBug},
		{startupResult(report.Failed, "v1.21.1", symptom), report.Failed},
		{startupResult(report.Failed, "", symptom), report.Inconclusive},
		{startupResult(report.Failed, "", "not-restarted"), report.Failed},
		{udpFlow("v1.34.3", "v1.30.3"), report.KnownBug},
		{udpFlow("v1.30.3", "v1.34.3"), report.Failed},
		{udpFlow("v1.30.3", report.NoProxy), report.Failed},
		{udpFlow("v1.30.3", ""), report.Inconclusive},
		{startupResult(report.Failed, "v1.37.2", "not-restarted"), report.Failed},
		{startupResult(report.Inconclusive, "v1.37.2", symptom), report.Inconclusive},
		{lostSandbox("containerd://1.7.24"), report.KnownBug},
		{lostSandbox("containerd://2.4.2"), report.Failed},
		{lostSandbox("cri-o://1.7.24"), report.Failed},
		{otherSpec, report.Failed},
		{otherStep, report.Failed},
		{alsoBreaksARule, report.Failed},
		{passedWithKnownViolation, report.Passed},
		{passedWithNewViolation, report.Failed},
	} {
		c.result = Outcome(c.result, "")
		g := NewWithT(t)
		g.Expect(c.result.Outcome).To(Equal(c.want), "%+v", c.result)
		g.Expect(c.result.Bug != nil).To(Equal(c.want == report.KnownBug))
	}
}

func TestABugThatDoesNotShowIsPointedOut(t *testing.T) {
	g := NewWithT(t)
	g.Expect(BugsNotSeen([]report.Result{startupResult(report.Passed, "v1.37.2", "")})).
		To(ConsistOf(ContainSubstring("141155")))
	g.Expect(BugsNotSeen([]report.Result{startupResult(report.Passed, "v1.34.3", "")})).To(BeEmpty())
	g.Expect(BugsNotSeen([]report.Result{startupResult(report.Inconclusive, "v1.37.2", "")})).To(BeEmpty())
}

func lostSandbox(runtime string) report.Result {
	return report.Result{
		ID: "pod/runtime-restart-keeps-probes", Outcome: report.Failed, RuntimeVersion: runtime,
		Symptom: "restarted", StepID: "survive:liveness",
	}
}

func TestABugOfContainerdExplainsAKillOnlyAfterItsRestart(t *testing.T) {
	g, kill := NewWithT(t), model.Finding{Rule: model.Kill, Symptom: "restarted"}
	afterRestart := timeline.Record{Kubelet: "v1.34.3", RestartedRuntime: "containerd://1.7.24"}
	g.Expect(AsViolation(kill, afterRestart).Bug).NotTo(BeNil())
	g.Expect(AsViolation(kill, timeline.Record{Kubelet: "v1.34.3"}).Bug).To(BeNil())
}

func TestABugExplainsWhatElseItBreaksOnlyInItsOwnSpec(t *testing.T) {
	g, stale := NewWithT(t), report.Violation{Rule: "model/endpoints", Symptom: "stale-endpoint"}
	outcome := func(id string, violations ...report.Violation) report.Outcome {
		return Outcome(report.Result{
			ID: id, Outcome: report.Failed, KubeletVersion: "v1.23.6", Symptom: "stale-endpoint",
			StepID: "endpoint:unready", Violations: violations,
		}, "").Outcome
	}
	g.Expect(outcome("endpoints/follow-beside-missing-node", stale)).To(Equal(report.KnownBug))
	g.Expect(outcome("endpoints/follow-beside-missing-node", stale, report.Violation{Rule: "model/kill"})).
		To(Equal(report.Failed))
	g.Expect(outcome("endpoints/conditions-follow-readiness", stale)).To(Equal(report.Failed))
}
