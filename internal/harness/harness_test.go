package harness

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"probe-conformance/fixtures"
	"probe-conformance/internal/timeline"
	"probe-conformance/internal/wire"
)

func TestRewritesNameWhatAdmissionChangedAndNotItsDefaults(t *testing.T) {
	g := NewWithT(t)
	bare := fixtures.HTTP(fixtures.Readiness).Period(0)
	requested := fixtures.Pod("web", bare, fixtures.TCP(fixtures.Liveness)).Spec

	g.Expect(rewrites(requested, fixtures.Pod("web", bare.Period(10), fixtures.TCP(fixtures.Liveness)).Spec)).To(BeEmpty())
	g.Expect(rewrites(requested, fixtures.Pod("web", bare.Timeout(9).Header("Authorization", "secret")).Spec)).To(ConsistOf(
		"the liveness probe of app was removed",
		"the readiness probe of app: other headers, timeoutSeconds 5 → 9",
	))
}

func TestEvidenceWithholdsWhatAdmissionAdded(t *testing.T) {
	g := NewWithT(t)
	admitted := fixtures.Pod("web", fixtures.Env("TOKEN", "secret"), fixtures.HTTP(fixtures.Liveness).Header("Authorization", "secret"),
		fixtures.Sidecar("mesh", fixtures.Listening("--key=secret")))
	history := timeline.Pod{Requested: fixtures.Pod("web").Spec, States: []timeline.PodState{{Pod: admitted}}}
	journal := timeline.Journal{Entries: []wire.Entry{{Request: &wire.Request{Headers: map[string][]string{"Authorization": {"secret"}, "Accept": {"*/*"}}}}}}

	g.Expect(yaml.Marshal(withoutInjectedValues(history))).To(And(ContainSubstring("TOKEN"), Not(ContainSubstring("secret"))))
	g.Expect(journalLines(journal)).To(And(ContainSubstring("*/*"), Not(ContainSubstring("secret"))))
}

func TestObstaclesAreToldFromProbeFailures(t *testing.T) {
	waiting := func(reason string) corev1.PodStatus {
		return corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}}}
	}
	unschedulable := func(message string) corev1.PodStatus {
		return corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, Message: message}}}
	}
	for _, c := range []struct {
		status corev1.PodStatus
		want   bool
	}{
		{waiting("ImagePullBackOff"), true},
		{waiting("CrashLoopBackOff"), false},
		{corev1.PodStatus{Phase: corev1.PodFailed, Reason: "Evicted"}, true},
		{corev1.PodStatus{Phase: corev1.PodFailed}, false},
		{unschedulable("untolerated taint"), true},
		{unschedulable("Too many pods"), false},
	} {
		NewWithT(t).Expect(obstacle(timeline.PodState{Pod: &corev1.Pod{Status: c.status}}) != nil).To(Equal(c.want), "%+v", c.status)
	}
}

func TestAStarvedWitnessAndALateKubeletAreNoticed(t *testing.T) {
	began := time.Now()
	after := func(seconds int) time.Time { return began.Add(time.Duration(seconds) * time.Second) }
	pod := func(booted, idle, reported int) timeline.Pod {
		running := corev1.ContainerStatus{Name: "app", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(began)}}}
		return timeline.Pod{
			States: []timeline.PodState{{At: after(reported), Pod: &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{running}}}}},
			Journals: map[string]timeline.Journal{"app": {Entries: []wire.Entry{
				{Kind: wire.Booted, Boot: 1, Time: after(booted)}, {Kind: wire.Idle, Boot: 1, Time: after(idle)},
			}}},
		}
	}

	g := NewWithT(t)
	g.Expect(starvation(pod(1, 3, 2))).To(Succeed())
	g.Expect(starvation(pod(9, 10, 2))).To(MatchError(ContainSubstring("to listen")))
	g.Expect(starvation(pod(1, 20, 2))).To(MatchError(ContainSubstring("starved")))
	g.Expect(statusLag(pod(1, 3, 21), after(30))).To(Equal(20 * time.Second))
}
