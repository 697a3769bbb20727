package model

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"probe-conformance/internal/judge/symptom"
	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/report"
)

func (p *pod) checkConditions() {
	t := p.test(Conditions)
	// Other controllers set the readiness gates and mark the pods of a lost node, so Ready may be wrong for a moment.
	wrongSince := never
	var previous timeline.PodState
	endWrongSpell := func(at time.Time) {
		if occurred(wrongSince) {
			t.timed(at.Sub(p.nextIdle(wrongSince)), p.statusTolerance(), symptom.WrongCondition,
				"had Ready=%t for %v, although its containers and readiness gates said otherwise",
				previous.Ready(), round(at.Sub(wrongSince)))
		}
		wrongSince = never
	}
	for _, state := range p.States {
		condition := state.Condition(corev1.ContainersReady).Status
		containersReady := condition == corev1.ConditionTrue
		running := condition != "" && state.Status.Phase == corev1.PodRunning
		wrong := running && state.Ready() != (containersReady && gatesAreTrue(state)) && len(p.record.Restarts) == 0
		if !wrong || previous.Pod != nil && state.Ready() != previous.Ready() {
			endWrongSpell(p.onNode(state.At))
		}
		previous = state
		moment := timeline.Moment{Lane: report.LaneReady, Subject: p.Name, At: state.At}
		switch unready := p.unreadyContainer(state); {
		case !running:
		case unready != "" && (state.Ready() || containersReady):
			t.showing(moment).broken(symptom.BecameReady, "was reported ready while its container %s was not", unready)
			return
		case unready == "" && !containersReady && !p.hasInjectedContainer && !p.endedByKubelet():
			t.showing(moment).broken(symptom.WrongCondition,
				"had ContainersReady=%s while all its containers were ready", condition)
			return
		case wrong && !occurred(wrongSince):
			t, wrongSince = t.showing(moment), p.onNode(state.At)
		}
	}
	endWrongSpell(p.historyEnd)
	t.kept()
}

func gatesAreTrue(state timeline.PodState) bool {
	return !slices.ContainsFunc(state.Spec.ReadinessGates, func(gate corev1.PodReadinessGate) bool {
		return state.Condition(gate.ConditionType).Status != corev1.ConditionTrue
	})
}

// unreadyContainer names a container or a sidecar that is not ready, or is empty if they all are.
func (p *pod) unreadyContainer(state timeline.PodState) string {
	for i, c := range p.Containers() {
		counts := i < len(p.Requested.Containers) || isSidecar(c)
		if counts && !state.Container(c.Name).Ready {
			return c.Name
		}
	}
	return ""
}

func (p *pod) checkPhase() {
	last := p.Latest()
	for _, state := range p.States {
		if state.Finished() {
			t := p.test(Phase).showing(timeline.Moment{Lane: report.LaneReady, Subject: p.Name, At: state.At})
			t.brokenIf(state.Ready(), symptom.ReadyWhenEnded, "was reported as both %s and ready", state.Status.Phase)
		}
	}
	// An eviction, a deletion or an injected container can decide the phase, whatever the exit codes are.
	if !last.Finished() || last.Status.Reason != "" || last.Terminating() || p.hasInjectedContainer {
		return
	}
	t := p.test(Phase).showing(timeline.Moment{Lane: report.LaneReady, Subject: p.Name, At: last.At})
	phase, want := last.Status.Phase, corev1.PodSucceeded
	for _, c := range p.Requested.Containers {
		container := last.Container(c.Name)
		t.brokenIf(container.Running(), symptom.WrongPhase,
			"was reported as %s while its container %s was running", phase, c.Name)
		if end := container.Termination(); end == nil || end.ExitCode != 0 {
			want = corev1.PodFailed
		}
	}
	t.brokenIf(phase != want, symptom.WrongPhase, "was reported as %s, although the exit codes mean %s", phase, want)
}
