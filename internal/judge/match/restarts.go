package match

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"probe-conformance/internal/judge/model"
	"probe-conformance/internal/judge/symptom"
	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/witness/wire"
)

// BeLaunchedAfter waits for the container to run, now that the sidecar before it can pass its startup probe.
func BeLaunchedAfter(sidecar string) PodMatcher {
	return onPod("launched-after-sidecar", "to run once sidecar "+sidecar+" has started", func(v PodView) Finding {
		if v.latestStatus().Running() {
			return holds
		}
		v.Container = sidecar
		return found(v.notYet(wire.Startup), symptom.NeverLaunched, v.moments(v.lastStreak(wire.Startup)...),
			"it never ran; %s", v.lastAnswersOf(sidecar, wire.Startup))
	})
}

// BeLaunchedOnceCompleted waits for a boot of the container, and checks that the same boot of an init container had
// ended by then.
func BeLaunchedOnceCompleted(initContainer string) PodMatcher {
	return onPod("launched-after-init", "to run once "+initContainer+" has completed", func(v PodView) Finding {
		launches := v.entriesOf(wire.Booted)
		earlier := v
		earlier.Container = initContainer
		outlasts := func(entry wire.Entry) bool { return entry.Time.After(launches[0].Time) }
		switch {
		case len(launches) == 0:
			return unproven("it has not run")
		case len(earlier.entries(outlasts)) > 0:
			return found(Violated, symptom.LaunchedEarly, v.moments(launches[0]), "it ran while %s was still running",
				initContainer)
		case len(earlier.entriesOf(wire.Exited)) == 0:
			return unproven("the end of %s has not been seen", initContainer)
		}
		return holds
	})
}

// NeverHaveRun checks that no status has shown the container, or that boot of it, running or ended.
func NeverHaveRun() PodMatcher {
	return onPod("never-run", "not to have run", func(v PodView) Finding {
		ran := func(state timeline.PodState) bool { return v.status(state).Boot() >= max(1, v.Boot) }
		if slices.ContainsFunc(v.Pod.States, ran) {
			return found(Violated, symptom.LaunchedEarly, v.moments(v.entriesOf(wire.Booted)...), "it ran")
		}
		return holds
	})
}

// NeverHaveRestarted checks that the container is running, and that neither its status nor its journal shows a stop.
func NeverHaveRestarted() PodMatcher {
	return onPod("never-restarted", "never to have been restarted", PodView.neverRestarted)
}

func (v PodView) neverRestarted() Finding {
	status := v.latestStatus()
	stopped := len(v.entriesOf(wire.Termed)) > 0 && !v.Pod.Latest().Terminating()
	if stopped || status.RestartCount > 0 || status.Termination() != nil {
		return v.unexpectedEnd()
	}
	if !status.Running() {
		return v.notRunning()
	}
	return holds
}

// Survive waits for this many more probes of a role, with no restart before or during them.
func Survive(probes int, role wire.Role) PodMatcher {
	want := fmt.Sprintf("to get %s without being restarted", probeCount(probes, role))
	return onPod("survive:"+string(role), want, func(v PodView) Finding {
		return firstThatFails(v.neverRestarted(), v.enoughMore(probes, role))
	})
}

// BeKilledBy waits for one boot to get SIGTERM, however many probes of the role that takes.
func BeKilledBy(role wire.Role) PodMatcher {
	want := fmt.Sprintf("to be killed for failing its %s probe", role)
	return onPod("killed-by:"+string(role), want, func(v PodView) Finding { return v.killed(role) })
}

func (v PodView) killed(role wire.Role) Finding {
	if len(v.entriesOf(wire.Termed)) > 0 {
		return holds
	}
	if replaced := v.model().ReplacedWithoutSigterm(); replaced != nil {
		return v.violated(replaced)
	}
	if v.replaced() {
		return v.unexpectedEnd()
	}
	return found(v.notYet(role), symptom.NotKilled, v.moments(v.lastStreak(role)...),
		"it was not stopped; %s", v.lastAnswers(role))
}

// BeKilledAtThreshold waits for one boot to get SIGTERM after exactly failureThreshold failures in a row.
func BeKilledAtThreshold(role wire.Role) PodMatcher {
	want := fmt.Sprintf("to be killed when its %s probe reaches its failure threshold", role)
	return onPod("killed-at-threshold:"+string(role), want, func(v PodView) Finding {
		wrong := v.model().KilledOffThreshold()
		if wrong == nil {
			return v.killed(role)
		}
		// This spec expects a kill, so one that has no cause yet is early.
		if wrong.Symptom != symptom.KilledLate {
			wrong.Symptom = symptom.KilledEarly
		}
		return v.violated(wrong)
	})
}

// BeKilledBeforeThreshold waits for a restarted container to get SIGTERM after fewer than failureThreshold failures,
// because the kubelet is still counting those of the previous boot.
func BeKilledBeforeThreshold(role wire.Role) PodMatcher {
	want := fmt.Sprintf("to be killed after fewer failed %s probes than its failure threshold", role)
	return onPod("killed-before-threshold:"+string(role), want, func(v PodView) Finding {
		switch failed := v.failedProbes(role); {
		case len(failed) < int(v.settings(role).FailureThreshold):
			return v.killed(role)
		case v.Boot > 1 && model.MayHaveFailed(v.record(), v.Pod, v.Container, v.Boot-1, role):
			return found(Untestable, "", v.moments(failed[0]),
				"the restart took so long that the previous container may have reached the threshold")
		default:
			return found(Violated, symptom.KilledLate, v.moments(failed...), "it failed %d", len(failed))
		}
	})
}

// BeReplaced waits for the status to show a new container in place of one boot, in the same pod at the same address.
// It does not require a lastState, because the kubelet's garbage collector can remove that during the restart.
func BeReplaced() PodMatcher {
	return onPod("replaced", "to be replaced by a new container", func(v PodView) Finding {
		if v.latestStatus().Boot() <= v.Boot {
			return v.notReplaced()
		}
		states := filter(v.Pod.States, v.covers)
		if len(states) == 0 {
			return holds // the boot was too short for any status to show it
		}
		if before, now := last(states).Status.PodIP, v.Pod.Latest().Status.PodIP; before != "" && now != before {
			return found(Violated, symptom.PodRecreated, nil, "the pod's address changed from %s to %s", before, now)
		}
		return holds
	})
}

func (v PodView) notReplaced() Finding {
	exits := v.entriesOf(wire.Exited)
	if now := v.Pod.Latest(); now.Finished() {
		return found(Violated, symptom.NotRestarted, v.moments(exits...), "the pod ended as %s", now.Status.Phase)
	}
	if len(exits) == 0 {
		return found(v.notYet(wire.Liveness), symptom.NotKilled, nil,
			"it is still running; %s", v.lastAnswers(wire.Liveness))
	}
	status := Unproven
	if v.model().RestartIsLate() {
		status = Overdue
	}
	return found(status, symptom.NotRestarted, v.moments(exits...), "it exited and nothing took its place")
}

// End waits for the pod to finish in a phase, with no restart.
func End(phase corev1.PodPhase) PodMatcher {
	return onPod("pod-ends", "to end as "+string(phase), func(v PodView) Finding {
		now, exits := v.Pod.Latest().Status.Phase, v.entriesOf(wire.Exited)
		switch {
		case v.latestStatus().RestartCount > 0:
			return found(Violated, symptom.Restarted, v.moments(v.entriesOf(wire.Booted)...),
				"its container %s was restarted", v.Container)
		case now == phase:
			return holds
		case len(exits) > 0:
			return found(Overdue, symptom.WrongPhase, v.moments(exits...),
				"it is %s, although its container has exited", now)
		default:
			return found(v.notYet(wire.Liveness), symptom.NotKilled, nil,
				"it is %s; %s", now, v.lastAnswers(wire.Liveness))
		}
	})
}

// BackOff waits for the container to be in CrashLoopBackOff.
func BackOff() PodMatcher {
	return onPod("back-off", "to be in CrashLoopBackOff", func(v PodView) Finding {
		for _, state := range v.Pod.States {
			if waiting := v.status(state).State.Waiting; waiting != nil && waiting.Reason == "CrashLoopBackOff" {
				return holds
			}
		}
		// A short back-off may be over before any status shows it, but not this many of them.
		const enoughKills = 5
		switch kills := v.entriesOf(wire.Termed); {
		case len(kills) >= enoughKills:
			return found(Violated, symptom.NoBackOff, v.moments(kills...),
				"it was killed %d times with no back-off", len(kills))
		case v.Pod.Latest().Finished():
			return v.notReplaced()
		case len(kills) == 0:
			return v.killed(wire.Liveness)
		default:
			return unproven("it has been killed only %s", count(len(kills), "time"))
		}
	})
}

// NotHaveBeenStopped checks that the container has not got SIGTERM. Its pod may be terminating.
func NotHaveBeenStopped() PodMatcher {
	return onPod("not-stopped", "not to have been stopped yet", func(v PodView) Finding {
		if terms := v.entriesOf(wire.Termed); len(terms) > 0 {
			return found(Violated, symptom.StoppedEarly, v.moments(terms...), "it got SIGTERM")
		}
		return holds
	})
}

// notRunning is the finding for a container that an assertion needs, and that is not running.
func (v PodView) notRunning() Finding {
	if v.replaced() {
		return v.unexpectedEnd()
	}
	if terms := v.entriesOf(wire.Termed); len(terms) > 0 && !v.Pod.Latest().Terminating() {
		return found(Overdue, symptom.Restarted, v.moments(terms...), "the kubelet stopped it, and it is not running")
	}
	return unproven("it is not running")
}

// unexpectedEnd is the finding for a container that has ended. It blames the kubelet only if that sent SIGTERM.
func (v PodView) unexpectedEnd() Finding {
	terms := v.entriesOf(wire.Termed)
	if len(terms) == 0 {
		return unproven("the container ended, and its journal does not say why")
	}
	v.Boot = last(terms).Boot
	return found(Violated, symptom.Restarted, v.moments(last(terms)), "it was killed; %s", v.lastAnswers(wire.Liveness))
}
