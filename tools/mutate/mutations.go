package main

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/witness/wire"
)

// mutations follow the documentation of probes and of a pod's life, sentence by sentence. Each name says what is done wrong.
var mutations = slices.Concat(
	ofProbe(wire.Startup), ofProbe(wire.Liveness), ofProbe(wire.Readiness), ofProbing, ofStatus, ofStopping, ofRestarting, ofEndpoints,
)

// ofProbe are the settings that each kind of probe has.
func ofProbe(role wire.Role) []mutation {
	setting := func(name string, change func(*mutant, *corev1.Probe)) mutation {
		return mutation{string(role) + ": " + name, askedOf(role, change)}
	}
	sending := func(name string, change func(int, wire.Entry) []wire.Entry) mutation {
		return mutation{string(role) + ": " + name, probed(role, change)}
	}
	halve := func(m *mutant, field *int32) {
		if *field > 1 {
			set(m, field, *field/2)
		}
	}
	return []mutation{
		setting("the failure threshold is one too low", func(m *mutant, p *corev1.Probe) { set(m, &p.FailureThreshold, p.FailureThreshold+1) }),
		setting("the failure threshold is one too high", func(m *mutant, p *corev1.Probe) { set(m, &p.FailureThreshold, max(1, p.FailureThreshold-1)) }),
		setting("the initial delay is 2 s short", func(m *mutant, p *corev1.Probe) { set(m, &p.InitialDelaySeconds, p.InitialDelaySeconds+2) }),
		setting("the initial delay is doubled", func(m *mutant, p *corev1.Probe) { halve(m, &p.InitialDelaySeconds) }),
		setting("the period is doubled", func(m *mutant, p *corev1.Probe) { halve(m, &p.PeriodSeconds) }),
		setting("the period is 1 s short", func(m *mutant, p *corev1.Probe) { set(m, &p.PeriodSeconds, p.PeriodSeconds+1) }),
		setting("the timeout is doubled", func(m *mutant, p *corev1.Probe) { halve(m, &p.TimeoutSeconds) }),
		setting("the timeout is halved", func(m *mutant, p *corev1.Probe) { set(m, &p.TimeoutSeconds, 2*p.TimeoutSeconds) }),
		sending("each probe is sent twice", func(_ int, e wire.Entry) []wire.Entry { return []wire.Entry{e, later(e, 10*time.Millisecond)} }),
		sending("every third probe is left out", func(n int, e wire.Entry) []wire.Entry { return absentIf(n%3 == 0, e) }),
		sending("probing stops after two", func(n int, e wire.Entry) []wire.Entry { return absentIf(n > 2, e) }),
		sending("a restarted container is not probed", func(_ int, e wire.Entry) []wire.Entry { return absentIf(e.Boot > 1, e) }),
		sending("a failure counts as a pass", func(_ int, e wire.Entry) []wire.Entry {
			e.Passed = false
			return []wire.Entry{e}
		}),
		sending("a pass counts as a failure", func(_ int, e wire.Entry) []wire.Entry {
			e.Passed = true
			return []wire.Entry{e}
		}),
	}
}

func after(kind wire.EntryKind, before []wire.Entry, e wire.Entry) bool {
	return count(before, e.Boot, func(other wire.Entry) bool { return other.Kind == kind }) > 0
}

func alsoAs(role wire.Role, e wire.Entry) []wire.Entry {
	other := e
	other.Role, other.Passed, other.DelayMillis = role, true, 0
	return []wire.Entry{e, other}
}

var ofProbing = []mutation{
	{"the success threshold is one too low", askedOf(wire.Readiness, func(m *mutant, p *corev1.Probe) { set(m, &p.SuccessThreshold, p.SuccessThreshold+1) })},
	{"the success threshold is one too high", askedOf(wire.Readiness, func(m *mutant, p *corev1.Probe) { set(m, &p.SuccessThreshold, max(1, p.SuccessThreshold-1)) })},
	{"one liveness probe too many is sent", probed(wire.Liveness, func(n int, e wire.Entry) []wire.Entry {
		return []wire.Entry{e, later(e, 10*time.Millisecond)}[:map[bool]int{false: 1, true: 2}[n == 3]]
	})},
	{"one liveness probe too few is sent", probed(wire.Liveness, func(n int, e wire.Entry) []wire.Entry { return absentIf(n == 3, e) })},
	{"liveness does not wait for startup", probed(wire.Startup, func(_ int, e wire.Entry) []wire.Entry { return alsoAs(wire.Liveness, e) })},
	{"readiness does not wait for startup", probed(wire.Startup, func(_ int, e wire.Entry) []wire.Entry { return alsoAs(wire.Readiness, e) })},
	{"the startup probe goes on after it has passed", probed(wire.Liveness, func(_ int, e wire.Entry) []wire.Entry { return alsoAs(wire.Startup, e) })},
	{"readiness probes stop at SIGTERM", journalled(func(before []wire.Entry, e wire.Entry) []wire.Entry {
		return absentIf(isProbe(e, wire.Readiness) && after(wire.Termed, before, e), e)
	})},
	{"readiness probes stop after the first failure", journalled(func(before []wire.Entry, e wire.Entry) []wire.Entry {
		return absentIf(isProbe(e, wire.Readiness) && count(before, e.Boot, func(p wire.Entry) bool { return isProbe(p, wire.Readiness) && !p.Passed }) > 0, e)
	})},
	{"a slow answer is waited for without end", journalled(func(_ []wire.Entry, e wire.Entry) []wire.Entry { return absentIf(e.Kind == wire.Abandoned, e) })},
	{"the postStart hook is not waited for", probed(wire.PostStart, func(_ int, e wire.Entry) []wire.Entry {
		e.DelayMillis += 5000
		return []wire.Entry{e}
	})},
}

func running(change func(*mutant, timeline.PodState, *corev1.ContainerStatus)) func(*mutant) {
	return reportedOf(func(m *mutant, state timeline.PodState, s *corev1.ContainerStatus) {
		if s.State.Running != nil && s.Started != nil {
			change(m, state, s)
		}
	})
}

func isReady(s timeline.ContainerState) bool { return s.Ready }

func turnedReady(before, now timeline.ContainerState) bool { return !before.Ready && now.Ready }

func turnedUnready(before, now timeline.ContainerState) bool {
	return before.Ready && !now.Ready && now.Running()
}

func turnedStarted(before, now timeline.ContainerState) bool {
	return before.Running() && !before.HasStarted() && now.HasStarted()
}

const (
	early = -time.Second
	late  = 20 * time.Second
)

var ofStatus = []mutation{
	{"a container is ready as soon as it has started", running(func(m *mutant, _ timeline.PodState, s *corev1.ContainerStatus) { set(m, &s.Ready, *s.Started) })},
	{"a container is never ready", running(func(m *mutant, _ timeline.PodState, s *corev1.ContainerStatus) { set(m, &s.Ready, false) })},
	{"readiness is never withdrawn", running(func(m *mutant, state timeline.PodState, s *corev1.ContainerStatus) {
		set(m, &s.Ready, s.Ready || m.earlier(state, s, isReady))
	})},
	{"a restarted container begins ready", running(func(m *mutant, _ timeline.PodState, s *corev1.ContainerStatus) {
		set(m, &s.Ready, s.Ready || s.RestartCount > 0 && *s.Started)
	})},
	{"a container is ready before it has started", running(func(m *mutant, _ timeline.PodState, s *corev1.ContainerStatus) {
		set(m, &s.Ready, s.Ready || !*s.Started)
	})},
	{"a container is started as soon as it runs", running(func(m *mutant, _ timeline.PodState, s *corev1.ContainerStatus) { set(m, s.Started, true) })},
	{"a restarted container begins started", running(func(m *mutant, _ timeline.PodState, s *corev1.ContainerStatus) {
		set(m, s.Started, *s.Started || s.RestartCount > 0)
	})},
	{"started is withdrawn with readiness", running(func(m *mutant, state timeline.PodState, s *corev1.ContainerStatus) {
		set(m, s.Started, *s.Started && (s.Ready || !m.earlier(state, s, isReady)))
	})},
	{"a container that has ended stays ready", reportedOf(func(m *mutant, _ timeline.PodState, s *corev1.ContainerStatus) {
		set(m, &s.Ready, s.Ready || s.State.Terminated != nil)
	})},
	{"every exit code is reported as 0", reportedOf(func(m *mutant, _ timeline.PodState, s *corev1.ContainerStatus) {
		if end := (timeline.ContainerState{ContainerStatus: *s}).Termination(); end != nil {
			set(m, &end.ExitCode, 0)
		}
	})},
	{"readiness is reported a period early", delivered(turnedReady, early)},
	{"unreadiness is reported a period early", delivered(turnedUnready, early)},
	{"started is reported a period early", delivered(turnedStarted, early)},
	{"readiness is reported 20 s late", delivered(turnedReady, late)},
	{"unreadiness is reported 20 s late", delivered(turnedUnready, late)},
	{"an exit is reported 20 s late", delivered(func(before, now timeline.ContainerState) bool {
		return before.Running() && (!now.Running() || now.Boot() > before.Boot())
	}, late)},
	{"one ready container makes the pod ready", reported(func(m *mutant, state timeline.PodState) {
		if slices.ContainsFunc(state.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Ready }) && len(state.Spec.ReadinessGates) == 0 {
			setCondition(m, state, corev1.PodReady, true)
		}
	})},
	{"ContainersReady is never true", reported(func(m *mutant, state timeline.PodState) { setCondition(m, state, corev1.ContainersReady, false) })},
	{"Ready is never true", reported(func(m *mutant, state timeline.PodState) { setCondition(m, state, corev1.PodReady, false) })},
	{"readiness gates are ignored", reported(func(m *mutant, state timeline.PodState) {
		state.Spec.ReadinessGates = append(state.Spec.ReadinessGates, corev1.PodReadinessGate{ConditionType: "unset"})
		m.changed = m.changed || state.Ready()
	})},
	{"a pod that has failed is reported to have succeeded", reported(func(m *mutant, state timeline.PodState) {
		if state.Status.Phase == corev1.PodFailed {
			set(m, &state.Status.Phase, corev1.PodSucceeded)
		}
	})},
}

func podGrace(change func(int64) int64) func(*mutant) {
	return func(m *mutant) {
		if grace := m.Requested.TerminationGracePeriodSeconds; grace != nil {
			set(m, grace, change(*grace))
		}
	}
}

func probeGrace(role wire.Role) func(*mutant) {
	return askedOf(role, func(m *mutant, p *corev1.Probe) {
		if p.TerminationGracePeriodSeconds == nil {
			p.TerminationGracePeriodSeconds, m.changed = new(int64(1)), true
		}
	})
}

var ofStopping = []mutation{
	{"failed readiness probes stop a container", asked(func(m *mutant, c *corev1.Container) {
		// What was liveness is now the container's readiness, in the pod as asked for and as admitted.
		if c.LivenessProbe != nil && c.ReadinessProbe == nil {
			c.LivenessProbe, m.changed = nil, true
			reported(func(_ *mutant, state timeline.PodState) {
				for i := range state.Spec.Containers {
					if state.Spec.Containers[i].Name == c.Name {
						state.Spec.Containers[i].LivenessProbe = nil
					}
				}
			})(m)
		}
	})},
	{"failures need not be in a row", journalled(func(before []wire.Entry, e wire.Entry) []wire.Entry {
		if isProbe(e, wire.Liveness) && !e.Passed {
			e.Passed = count(before, e.Boot, func(p wire.Entry) bool { return isProbe(p, wire.Liveness) && !p.Passed }) == 1
		}
		return []wire.Entry{e}
	})},
	{"SIGKILL comes without SIGTERM", journalled(func(before []wire.Entry, e wire.Entry) []wire.Entry {
		if e.Kind == wire.Termed || after(wire.Termed, before, e) {
			return nil
		}
		return []wire.Entry{e}
	})},
	{"the preStop hook is left out", probed(wire.PreStop, func(_ int, e wire.Entry) []wire.Entry { return absentIf(true, e) })},
	{"SIGTERM does not wait for the preStop hook", probed(wire.PreStop, func(_ int, e wire.Entry) []wire.Entry {
		return []wire.Entry{later(e, time.Duration(e.DelayMillis)*time.Millisecond)}
	})},
	{"the pod's grace period is halved", podGrace(func(grace int64) int64 { return 2 * grace })},
	{"the pod's grace period is doubled", podGrace(func(grace int64) int64 { return grace / 2 })},
	{"a liveness probe's own grace period is ignored", probeGrace(wire.Liveness)},
	{"a startup probe's own grace period is ignored", probeGrace(wire.Startup)},
}

func policy(from, to corev1.RestartPolicy) func(*mutant) {
	return func(m *mutant) {
		if m.Requested.RestartPolicy == from {
			set(m, &m.Requested.RestartPolicy, to)
		}
	}
}

var ofRestarting = []mutation{
	{"restartPolicy Never is taken for Always", policy("", corev1.RestartPolicyNever)},
	{"restartPolicy OnFailure is taken for Always", policy("", corev1.RestartPolicyOnFailure)},
	{"restartPolicy Always is taken for Never", policy(corev1.RestartPolicyNever, corev1.RestartPolicyAlways)},
	{"restartPolicy OnFailure is taken for Never", policy(corev1.RestartPolicyNever, corev1.RestartPolicyOnFailure)},
	{"restartCount is not raised", reportedOf(func(m *mutant, _ timeline.PodState, s *corev1.ContainerStatus) { set(m, &s.RestartCount, 0) })},
	{"a new container is reported with the old ID", reportedOf(func(m *mutant, _ timeline.PodState, s *corev1.ContainerStatus) {
		s.ContainerID, m.changed = "same", m.changed || s.RestartCount > 0
	})},
	{"a container does not wait for the sidecar before it", launchedEarly(func(c corev1.Container) bool { return c.StartupProbe != nil })},
	{"a container does not wait for the init container before it", launchedEarly(func(c corev1.Container) bool { return c.RestartPolicy == nil })},
	{"an init container that has failed counts as completed", func(m *mutant) {
		for _, c := range m.Requested.InitContainers {
			if journal := m.Journals[c.Name]; c.RestartPolicy == nil && len(journal.Entries) > 0 {
				journal.Entries = slices.Clone(journal.Entries)
				set(m, &journal.Entries[len(journal.Entries)-1].ExitCode, 1)
				m.Journals[c.Name] = journal
				reportedOf(func(_ *mutant, _ timeline.PodState, s *corev1.ContainerStatus) {
					if s.Name == c.Name && s.State.Terminated != nil {
						s.State.Terminated.ExitCode = 1
					}
				})(m)
			}
		}
	}},
}

// launchedEarly has the first container run 2 s sooner, if it is behind such an init container.
func launchedEarly(behind func(corev1.Container) bool) func(*mutant) {
	return func(m *mutant) {
		name := m.Requested.Containers[0].Name
		if journal := m.Journals[name]; len(journal.Entries) > 0 && slices.ContainsFunc(m.Requested.InitContainers, behind) {
			journal.Entries = slices.Clone(journal.Entries)
			set(m, &journal.Entries[0].Time, journal.Entries[0].Time.Add(-2*time.Second))
			m.Journals[name] = journal
		}
	}
}

var ofEndpoints = []mutation{
	{"an unready pod is a ready endpoint", listed(func(_ timeline.Endpoint, e *timeline.Endpoint, publishes bool) {
		e.Serving, e.Ready = true, !e.Terminating || publishes
	})},
	{"an endpoint is never ready", listed(func(_ timeline.Endpoint, e *timeline.Endpoint, publishes bool) { e.Serving, e.Ready = false, publishes })},
	{"an endpoint never stops serving", listed(func(before timeline.Endpoint, e *timeline.Endpoint, publishes bool) {
		e.Serving = e.Serving || before.Serving
		e.Ready = e.Serving && !e.Terminating || publishes
	})},
	{"a terminating endpoint stays ready", listed(func(_ timeline.Endpoint, e *timeline.Endpoint, _ bool) { e.Ready = e.Ready || e.Serving })},
	{"a terminating endpoint stops serving at once", listed(func(_ timeline.Endpoint, e *timeline.Endpoint, _ bool) { e.Serving = e.Serving && !e.Terminating })},
	{"publishNotReadyAddresses is ignored", listed(func(_ timeline.Endpoint, e *timeline.Endpoint, _ bool) { e.Ready = e.Serving && !e.Terminating })},
}
