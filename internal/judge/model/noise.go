package model

import (
	"slices"
	"time"

	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/witness/wire"
)

// noise is how unsteady a node was, by signs in a pod's history that do not depend on any rule being kept.
type noise struct {
	// jitter is the longest that a process was seen to wait for a processor.
	jitter time.Duration
	// backlog is that, or the longest that the node took, beyond the usual, to launch the pod or to report a new container.
	backlog time.Duration
}

func (p *pod) measureNoise() {
	// An idle witness writes this often, a start time is cut to seconds, the kubelet lists containers once a second, and a sandbox takes a while to make.
	const beat, cut, relist, launch = 2500 * time.Millisecond, time.Second, 1200 * time.Millisecond, 3 * time.Second
	for _, b := range p.boots {
		for i := 1; i < len(b.entries); i++ {
			p.jitter = max(p.jitter, b.entries[i].Time.Sub(b.entries[i-1].Time)-beat)
			if b.entries[i].Time.After(timeOf(b.term)) {
				p.jitter = max(p.jitter, b.entries[i].Time.Sub(b.entries[i-1].Time)-2*wire.BeatAfterTerm)
			}
		}
		if !b.named.Equal(endOfTime) {
			p.jitter = max(p.jitter, b.entries[0].Time.Sub(b.began)-cut)
			p.backlog = max(p.backlog, b.named.Sub(b.entries[0].Time)-relist)
		}
		for _, role := range roles {
			p.jitter = max(p.jitter, b.probers[role].unevenness())
		}
	}
	p.backlog = max(p.backlog, p.jitter, p.launchTime()-launch)
}

// launchTime is from the kubelet's first word of a pod to its first container. A starved runtime shows here, while the kubelet and the witness still get their share.
func (p *pod) launchTime() time.Duration {
	first := endOfTime
	for _, b := range p.boots {
		first = earliest(first, b.entries[0].Time)
	}
	i := slices.IndexFunc(p.States, func(s timeline.PodState) bool { return len(s.Status.ContainerStatuses) > 0 })
	if i < 0 || len(p.boots) == 0 {
		return 0
	}
	return first.Sub(p.onNode(p.States[i].At))
}

// unevenness is the most that one gap between probes differed from the next, whole periods aside.
func (r *prober) unevenness() (most time.Duration) {
	for _, run := range r.steadyRuns() {
		for i := 2; i < len(run) && !r.exec; i++ {
			change := run[i].at.Sub(run[i-1].at) - run[i-1].at.Sub(run[i-2].at)
			most = max(most, (change - change.Round(r.period)).Abs())
		}
	}
	return most
}

// tolerance is how far off a time may be. Beyond usual and up to excused, the history is too noisy to tell.
type tolerance struct{ usual, excused time.Duration }

func (t tolerance) grade(off time.Duration) Grade {
	switch {
	case off <= t.usual:
		return Kept
	case off <= t.excused:
		return Noisy
	default:
		return Broken
	}
}

// A history has few samples of the noise, and the worst moment may be well beyond them.
const safetyFactor = 3

// ofTimer is for what hangs on one of the kubelet's timers alone, measured more than once.
func (n noise) ofTimer() tolerance {
	const usual = 250 * time.Millisecond
	return tolerance{usual, usual + safetyFactor*n.jitter}
}

// ofProbe is for the arrival of a single probe, which a lost packet or the runtime may hold up.
func (n noise) ofProbe(exec bool) tolerance {
	if exec {
		return n.ofRuntime()
	}
	return tolerance{1500 * time.Millisecond, 3500*time.Millisecond + safetyFactor*n.jitter}
}

// ofSignal is for the time between two signals, which one call to the runtime sends.
func (n noise) ofSignal() tolerance {
	return tolerance{time.Second, 1500*time.Millisecond + 2*n.backlog}
}

// ofRuntime is for what waits its turn in the kubelet and then in the runtime.
func (n noise) ofRuntime() tolerance {
	return tolerance{4 * time.Second, 8*time.Second + safetyFactor*n.backlog}
}

// ofReport is for what also passes through the API server. Kubernetes promises no time, and clients are rate-limited.
func (n noise) ofReport() tolerance {
	return tolerance{5 * time.Second, 15*time.Second + safetyFactor*n.backlog}
}

// lead is how long before its cause an effect may seem to come, since the witness takes a moment to write.
func (n noise) lead() time.Duration { return 400*time.Millisecond + safetyFactor*n.jitter }

var roles = []wire.Role{wire.Startup, wire.Liveness, wire.Readiness}
