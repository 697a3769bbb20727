package model

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/report"
)

func (p *pod) checkConditions() {
	t := p.test(Conditions)
	containers := slices.Concat(p.Requested.Containers, slices.DeleteFunc(slices.Clone(p.Requested.InitContainers), func(c corev1.Container) bool { return !isSidecar(c) }))
	// since is when Ready came to be at odds with the containers and the gates.
	since := endOfTime
	var before timeline.PodState
	settle := func(at time.Time) {
		if !since.Equal(endOfTime) {
			t.within(at.Sub(p.free(since)), p.ofReport(), "wrong-condition", "had Ready=%t for %v, against its containers and gates", before.Ready(), round(at.Sub(since)))
		}
		since = endOfTime
	}
	for _, state := range p.States {
		containersReady := state.Condition(corev1.ContainersReady).Status
		closed := slices.ContainsFunc(state.Spec.ReadinessGates, func(gate corev1.PodReadinessGate) bool {
			return state.Condition(gate.ConditionType).Status != corev1.ConditionTrue
		})
		judged := containersReady != "" && state.Status.Phase == corev1.PodRunning
		// Others set the gates, and the control plane marks the pods of a lost node, so Ready takes a moment to follow.
		odd := judged && state.Ready() != (containersReady == corev1.ConditionTrue && !closed) && len(p.record.Restarts) == 0
		if !odd || before.Pod != nil && state.Ready() != before.Ready() {
			settle(p.onNode(state.At))
		}
		before = state
		moment := timeline.Moment{Lane: report.LaneReady, Subject: p.Name, At: state.At}
		switch unready := slices.IndexFunc(containers, func(c corev1.Container) bool { return !state.Container(c.Name).Ready }); {
		case !judged:
		case unready >= 0 && (state.Ready() || containersReady == corev1.ConditionTrue):
			t.on(moment).never(true, "became-ready", "was reported ready while its container %s was not", containers[unready].Name)
			return
		case unready < 0 && containersReady != corev1.ConditionTrue && !p.meshed && !p.endedByKubelet():
			t.on(moment).never(true, "wrong-condition", "had ContainersReady=%s while all its containers were ready", containersReady)
			return
		case odd && since.Equal(endOfTime):
			t, since = t.on(moment), p.onNode(state.At)
		}
	}
	settle(p.end)
	t.never(false, "", "")
}

func (p *pod) checkPhase() {
	last := p.Latest()
	phase := last.Status.Phase
	// Eviction and deletion end a pod for reasons of their own.
	if phase != corev1.PodSucceeded && phase != corev1.PodFailed || last.Status.Reason != "" || last.Terminating() || p.meshed {
		return
	}
	t, want := p.test(Phase).on(timeline.Moment{Lane: report.LaneReady, Subject: p.Name, At: last.At}), corev1.PodSucceeded
	for _, c := range p.Requested.Containers {
		container := last.Container(c.Name)
		t.never(container.Running(), "wrong-phase", "was reported as %s while its container %s ran", phase, c.Name)
		if end := container.Termination(); end == nil || end.ExitCode != 0 {
			want = corev1.PodFailed
		}
	}
	t.never(phase != want, "wrong-phase", "was reported as %s, where the exit codes mean %s", phase, want)
	t.never(last.Ready(), "ready-when-ended", "was reported as both %s and ready", phase)
}
