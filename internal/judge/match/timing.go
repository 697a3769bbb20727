package match

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/witness/wire"
)

// Every time compared here is read from the node's clock.

func round(d time.Duration) time.Duration { return d.Round(100 * time.Millisecond) }

// startedAt is when the status says that the view's boot began, cut to whole seconds as the kubelet has it.
func (v PodView) startedAt() (time.Time, bool) {
	for _, state := range filter(v.Pod.States, v.covers) {
		if running := v.status(state).State.Running; running != nil {
			return running.StartedAt.Time, true
		}
	}
	return time.Time{}, false
}

// WaitOutDelay waits for one boot's probes, none of which may come before the initial delay is over.
func WaitOutDelay(role wire.Role) PodMatcher {
	return onPod(fmt.Sprintf("no %s probe before its initial delay", role), func(v PodView) Finding {
		began, known := v.startedAt()
		if !known {
			return v.notRunning()
		}
		delay, probes := time.Duration(v.spec(role).InitialDelaySeconds)*time.Second, v.Probes(role)
		early := filter(probes, func(probe wire.Entry) bool { return probe.Time.Sub(began) < delay })
		if status := v.judgeUnwanted(early); status != Holds {
			return found(status, "probed-early", v.moments(early...), "%s got one %v after it began, with a delay of %v", v, round(last(early).Time.Sub(began)), delay)
		}
		return v.count(probes[len(early):], 1, role, "")
	})
}

// BeProbedEachPeriod waits for gaps between probes whose median is the period, give or take a quarter.
func BeProbedEachPeriod(gaps int, role wire.Role) PodMatcher {
	return onPod(fmt.Sprintf("a %s probe each period", role), func(v PodView) Finding {
		probes, period := v.fresh(v.Probes(role)), v.cycle(role)
		var seen []time.Duration
		for i := 1; i < len(probes); i++ {
			seen = append(seen, probes[i].Time.Sub(probes[i-1].Time))
		}
		slices.Sort(seen)
		if len(seen) == 0 {
			return found(v.waiting(role), "probes-missing", nil, "%s got %s", v, Count(len(probes), string(role)+" probe"))
		}
		median, status := seen[len(seen)/2], Unproven
		if wrong := (median - period).Abs() > period/4; len(seen) >= gaps && !wrong {
			return holds
		} else if len(seen) >= gaps {
			status = Violated
		} else if wrong {
			status = v.waiting(role)
		}
		return found(status, "wrong-period", v.moments(probes...), "the median of %s was %v, with a period of %v", Count(len(seen), "gap"), round(median), period)
	})
}

// HaveBeenProbedBetweenPeriods is that two probes came less than half a period apart.
func HaveBeenProbedBetweenPeriods(role wire.Role) PodMatcher {
	return onPod(fmt.Sprintf("an extra %s probe between periods", role), func(v PodView) Finding {
		probes := v.Probes(role)
		for i := 1; i < len(probes); i++ {
			if probes[i].Time.Sub(probes[i-1].Time) < v.cycle(role)/2 {
				return holds
			}
		}
		return found(v.waiting(role), "probes-missing", v.moments(probes...), "%s got none", v)
	})
}

// NeverOverlap waits for slow probes, each of which must begin after the one before was answered.
func NeverOverlap(probes int, role wire.Role) PodMatcher {
	return onPod(fmt.Sprintf("one %s probe at a time", role), func(v PodView) Finding {
		seen := v.Probes(role)
		for i := 1; i < len(seen); i++ {
			if gap := seen[i].Time.Sub(seen[i-1].Time); gap.Milliseconds() < int64(seen[i-1].DelayMillis) {
				return found(Violated, "overlap", v.moments(seen[i-1:i+1]...), "%s got one %v into another", v, round(gap))
			}
		}
		return v.count(seen, probes, role, "")
	})
}

// BeProbedSoonAfterStartup waits for the role's first probe, which must follow startup's success within the limit.
func BeProbedSoonAfterStartup(role wire.Role, limit time.Duration) PodMatcher {
	return onPod(fmt.Sprintf("a %s probe within %v of startup passing", role, limit), func(v PodView) Finding {
		passes, probes := filter(v.Probes(wire.Startup), v.succeeded), v.Probes(role)
		if len(passes) == 0 {
			return v.count(passes, 1, wire.Startup, "passing ")
		}
		until := last(v.journal().Entries)
		if len(probes) > 0 {
			until = probes[0]
		}
		if waited := until.Time.Sub(passes[0].Time); waited > limit {
			return found(Violated, "probed-late", v.moments(passes[0], until), "%s had got none after %v", v, round(waited))
		}
		if len(probes) == 0 {
			return found(Unproven, "", nil, "%s has got none yet", v)
		}
		return holds
	})
}

// BeGivenGrace waits for a boot that ignores SIGTERM to be killed: not before the grace period is over, and not much after.
// The period begins with the preStop hook, if there is one.
func BeGivenGrace(grace time.Duration) PodMatcher {
	// A busy kubelet takes time to deliver both signals, and the status has whole seconds.
	const early, late = 2500 * time.Millisecond, 12 * time.Second
	return onPod(fmt.Sprintf("SIGTERM, then SIGKILL after %v", grace), func(v PodView) Finding {
		terms := v.entriesOf(wire.Termed)
		if len(terms) == 0 {
			return v.killed(wire.Liveness)
		}
		began := slices.Concat(v.Probes(wire.PreStop), terms)[0]
		lastSign := last(v.entries(func(wire.Entry) bool { return true }))
		if lived := lastSign.Time.Sub(began.Time); lived > grace+late {
			return found(Violated, "grace-too-long", v.moments(terms...), "%s still ran %v later", v, round(lived))
		}
		end := v.termination()
		if end == nil && last(v.journal().Entries).Boot > v.Boot && lastSign.Kind != wire.Exited {
			// The garbage collector can take lastState away. The journal then shows a kill, and the latest that it can have come.
			end = &corev1.ContainerStateTerminated{ExitCode: timeline.KilledExitCode, FinishedAt: metav1.NewTime(lastSign.Time.Add(witnessBeat))}
		}
		if end == nil {
			return found(Unproven, "", nil, "no status shows the end of %s", v)
		}
		if lived := end.FinishedAt.Sub(began.Time); lived < grace-early {
			return found(Violated, "grace-too-short", v.moments(terms...), "%s was killed about %v later", v, max(0, lived).Round(time.Second))
		}
		if end.ExitCode != timeline.KilledExitCode {
			return found(Violated, "wrong-exit-code", v.moments(terms...), "%s ended with code %d", v, end.ExitCode)
		}
		return holds
	})
}

// OutliveTermBy waits for a container to get SIGTERM, and to be running this long afterwards.
func OutliveTermBy(span time.Duration) PodMatcher {
	return onPod(fmt.Sprintf("it to be running %v after SIGTERM", span), func(v PodView) Finding {
		terms := v.entriesOf(wire.Termed)
		ended := v.Pod.Gone || !v.status(v.Pod.Latest()).Running()
		switch {
		case len(terms) == 0:
			return found(v.waiting(wire.Liveness), "not-killed", nil, "%s got no SIGTERM", v)
		case last(v.journal().Entries).Time.Sub(terms[0].Time) >= span:
			return holds
		case ended:
			return found(Overdue, "grace-too-short", v.moments(terms...), "%s was killed sooner", v)
		default:
			return found(Unproven, "", nil, "the journal of %s does not go that far", v)
		}
	})
}

// HaveRunPreStop is that the hook ran to its end before SIGTERM came.
func HaveRunPreStop() PodMatcher {
	return onPod("the preStop hook to finish before SIGTERM", func(v PodView) Finding {
		terms, hooks := v.entriesOf(wire.Termed), v.Probes(wire.PreStop)
		switch {
		case len(terms) == 0:
			return v.killed(wire.Liveness)
		case len(hooks) == 0 || terms[0].Time.Sub(hooks[0].Time).Milliseconds() < int64(hooks[0].DelayMillis):
			return found(Violated, "prestop-skipped", v.moments(terms...), "%s got SIGTERM first", v)
		default:
			return holds
		}
	})
}

// BeHeldByPostStart waits for the container to be started, which may not be reported while its slow hook runs.
func BeHeldByPostStart() PodMatcher {
	return onPod("it to be started only after its postStart hook", func(v PodView) Finding {
		if finding := BeReady().Check(v); finding.Status != Holds {
			return finding
		}
		hooks := v.Probes(wire.PostStart)
		if len(hooks) == 0 {
			return found(v.waiting(wire.PostStart), "hook-skipped", nil, "%s is ready, and its hook has not run", v)
		}
		done := hooks[0].Time.Add(time.Duration(hooks[0].DelayMillis) * time.Millisecond)
		if early := filter(v.Probes(wire.Startup), func(probe wire.Entry) bool { return probe.Time.Before(done) }); len(early) > 0 {
			return found(Violated, "probed-early", v.moments(early...), "%s was probed while the hook ran", v)
		}
		return v.count(v.Probes(wire.Startup), 1, wire.Startup, "")
	})
}
