package model

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"probe-conformance/internal/judge/symptom"
)

// backOffRequeue is how long the kubelet may leave a pod alone after it has met a back-off there.
const backOffRequeue = 15 * time.Second

func (b *boot) checkLaunchOrder() {
	if b.number > 1 {
		return
	}
	for _, earlier := range b.Requested.InitContainers {
		if earlier.Name == b.spec.Name {
			break
		}
		if isSidecar(earlier) && earlier.StartupProbe == nil || len(b.Journals[earlier.Name].Entries) == 0 {
			continue
		}
		unblocked, awaited := never, "completed"
		if isSidecar(earlier) {
			awaited = "passed its startup probe"
		}
		for _, other := range b.boots {
			if other.spec.Name == earlier.Name {
				unblocked = earliest(unblocked, other.earliestUnblocking(b))
			}
		}
		tooEarly := b.entries[0].Time.Add(b.slack()).Before(unblocked)
		b.test(LaunchOrder).showing(b.moments(b.entries[0])...).brokenIf(tooEarly, symptom.LaunchedEarly,
			"ran before %s had %s", earlier.Name, awaited)
	}
}

// earliestUnblocking is the earliest time at which this init container or sidecar can have let a later container
// be launched. The last boot that we know of may have a successor whose journal has not arrived.
func (b *boot) earliestUnblocking(later *boot) time.Time {
	noSuccessor := happened(b.exit) && occurred(later.reportedRunning) &&
		b.Latest().Container(b.spec.Name).Boot() == b.number
	switch {
	case b.sidecar && b.next == nil:
		return earliest(b.earliestStarted(), b.lastSeen)
	case b.sidecar:
		return b.earliestStarted()
	case b.completed() || b.next == nil && !noSuccessor:
		return b.lastSeen
	default:
		return never
	}
}

// completed reports whether the boot exited with code 0. It trusts the status only while the end of the journal may
// still be on its way.
func (b *boot) completed() bool {
	if happened(b.exit) {
		return b.exit.ExitCode == 0
	}
	end := b.termination()
	return b.next == nil && end != nil && end.ExitCode == 0
}

// exitCodeLost reports whether a restarted runtime made up the exit code. The kubelet then counts a failure.
func (b *boot) exitCodeLost() bool {
	end := b.termination()
	return occurred(b.nodeRestart) && end != nil && end.ExitCode != 0 && strings.HasSuffix(end.Reason, "Unknown")
}

func (p *pod) alwaysRestarts() bool {
	return p.Requested.RestartPolicy == "" || p.Requested.RestartPolicy == corev1.RestartPolicyAlways
}

func (b *boot) restartPolicy() corev1.RestartPolicy {
	if b.spec.RestartPolicy != nil {
		return corev1.RestartPolicy(*b.spec.RestartPolicy)
	}
	return b.Requested.RestartPolicy
}

// restartByPolicy says whether the restart policy calls for a restart, given how the boot ended.
func (b *boot) restartByPolicy() certainty {
	switch policy := b.restartPolicy(); {
	case b.sidecar && !b.alwaysRestarts() && occurred(b.sidecarsStoppableFrom):
		return possible
	case b.sidecar:
		return certain
	case policy == corev1.RestartPolicyNever:
		return impossible
	case !b.completed(), !b.init && policy != corev1.RestartPolicyOnFailure:
		return certain
	case b.init && (len(b.record.Restarts) > 0 || b.record.LostSandbox):
		return possible // init containers run again in a new sandbox
	case !b.init && (b.exitCodeLost() || happened(b.term) || len(b.failedProbesBy(b.lastSeen)) > 0):
		// A failed probe counts as a failure whatever the exit code, unless a back-off makes the kubelet forget it.
		return possible
	default:
		return impossible
	}
}

func (b *boot) checkRestart() {
	b.checkRestartIsCounted()
	if !b.ended() {
		return
	}
	t := b.test(Restart)
	if b.next != nil {
		next := b.next.entries[0]
		t.note(FailedAfterExit,
			b.restartPolicy() == corev1.RestartPolicyOnFailure && len(b.failedProbesBy(next.Time)) > 0)
		t.showing(b.moments(b.exit, next)...).brokenIf(b.restartByPolicy() == impossible && !b.outdated(),
			symptom.Restarted, "was restarted against its restart policy")
		return
	}
	// A status may show a new boot whose journal has not arrived.
	replaced := b.Latest().Container(b.spec.Name).Boot() > b.number
	if replaced || b.restartByPolicy() != certain || occurred(b.deleted) || b.endedByKubelet() {
		return
	}
	t = t.showing(b.moments(b.term, b.exit)...)
	if b.Latest().Finished() {
		t.broken(symptom.NotRestarted, "was not restarted, and the pod ended as %s", b.Latest().Status.Phase)
	} else if overdue := b.restartOverdueBy(); overdue > 0 && !b.mayAwaitInitialisation() {
		t.timed(overdue, b.statusTolerance(), symptom.NotRestarted,
			"had not been restarted %v after it ended", round(b.historyEnd.Sub(b.lastSeen)))
	}
}

// mayAwaitInitialisation reports whether the pod has a new sandbox, in which its init containers and sidecars
// come first again.
func (b *boot) mayAwaitInitialisation() bool {
	inits := b.States[0].Spec.InitContainers
	return b.record.LostSandbox && len(inits) > 0 && inits[0].Name != b.spec.Name
}

// restartOverdueBy is how long the history goes on after the back-off, which doubles from 10 s to 5 minutes.
func (b *boot) restartOverdueBy() time.Duration {
	backOff := min(10*time.Second<<min(max(0, b.number-2), 5), 5*time.Minute)
	return b.historyEnd.Sub(b.nextIdle(b.lastSeen)) - backOff - backOffRequeue
}

// checkRestartIsCounted tests that the container ID and restartCount change together.
func (b *boot) checkRestartIsCounted() {
	running := b.runningStatuses()
	if len(running) == 0 {
		return
	}
	t, id := b.test(Restart).showing(b.moments(b.entries[0])...), running[0].ContainerID
	if b.previous != nil && len(b.previous.runningStatuses()) > 0 {
		t.brokenIf(id == b.previous.runningStatuses()[0].ContainerID, symptom.WrongStatus,
			"was reported with the ID of the container that it replaced")
	}
	t.brokenIf(id != running[len(running)-1].ContainerID, symptom.WrongStatus,
		"was replaced, but restartCount stayed at %d", b.number-1)
}
