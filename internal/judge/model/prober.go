package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"probe-conformance/internal/witness/wire"
)

// prober is one probe of one boot, and what the kubelet can have made of its answers.
type prober struct {
	*boot
	role                   wire.Role
	probe                  corev1.Probe
	delay, period, timeout time.Duration
	// exists is whether the container has the probe, and witnessed whether its journal should show it.
	exists, witnessed, exec bool
	attempts                []attempt
	// arrived are the probes that this boot got, and that were meant for it.
	arrived []attempt
}

// attempt is a probe that arrived, or one that fell due and may have failed on the way.
type attempt struct {
	// entry is nil if nothing arrived.
	entry    *wire.Entry
	at, done time.Time
	// late is whether it may have been meant for the container before, which the kubelet probes until it notices the new one.
	late bool
	// The kubelet can have counted it as a pass, as a failure, or not at all.
	canPass, canFail, canSkip bool
	// With this attempt, the run of like results may have, or must have, reached its threshold.
	mayPass, mustPass, mayFail, mustFail bool
}

func newProber(b *boot, role wire.Role, admitted corev1.Container) *prober {
	r := &prober{boot: b, role: role, exists: probeOf(admitted, role) != nil}
	if requested := probeOf(b.spec, role); requested != nil {
		r.probe, r.exists, r.exec = *requested, true, requested.Exec != nil
		r.witnessed = reachesWitness(b.spec, role, requested) && (r.exec || !b.record.Blackholed)
	}
	r.probe.SuccessThreshold, r.probe.FailureThreshold = cmp.Or(r.probe.SuccessThreshold, 1), cmp.Or(r.probe.FailureThreshold, 3)
	r.delay, r.period, r.timeout = seconds(r.probe.InitialDelaySeconds), seconds(cmp.Or(r.probe.PeriodSeconds, 10)), seconds(cmp.Or(r.probe.TimeoutSeconds, 1))
	return r
}

func probeOf(c corev1.Container, role wire.Role) *corev1.Probe {
	return map[wire.Role]*corev1.Probe{wire.Startup: c.StartupProbe, wire.Liveness: c.LivenessProbe, wire.Readiness: c.ReadinessProbe}[role]
}

// reachesWitness is whether a probe is aimed at the listener that the container has for its role.
func reachesWitness(c corev1.Container, role wire.Role, probe *corev1.Probe) bool {
	listens := func(protocol, host string, port intstr.IntOrString) bool {
		if i := slices.IndexFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.Name == port.String() }); i >= 0 {
			port = intstr.FromInt32(c.Ports[i].ContainerPort)
		}
		return host == "" && slices.Contains(c.Args, fmt.Sprintf("%s=%s:%s", role, protocol, port.String()))
	}
	switch {
	case probe.Exec != nil:
		return len(probe.Exec.Command) >= 3 && slices.Equal(probe.Exec.Command[:3], []string{wire.Binary, "exec", string(role)})
	case probe.HTTPGet != nil:
		return listens(strings.ToLower(string(cmp.Or(probe.HTTPGet.Scheme, corev1.URISchemeHTTP))), probe.HTTPGet.Host, probe.HTTPGet.Port)
	case probe.TCPSocket != nil:
		return listens("tcp", probe.TCPSocket.Host, probe.TCPSocket.Port)
	default:
		return probe.GRPC != nil && listens("grpc", "", intstr.FromInt32(probe.GRPC.Port))
	}
}

// allowed is the earliest that the kubelet may send the probe.
func (r *prober) allowed() time.Time {
	if r.role == wire.Startup {
		return r.began.Add(r.delay)
	}
	return latest(r.began.Add(r.delay), r.mayStart())
}

// count lists the attempts, and follows the longest and the shortest runs of like results that they allow.
func (r *prober) count() {
	r.attempts, r.arrived = r.attempts[:0], r.arrived[:0]
	if !r.witnessed {
		if r.exists {
			r.attempts = []attempt{{at: r.began, done: r.began, mayPass: true, mayFail: true}}
		}
		return
	}
	r.list()
	successes, failures := int(r.probe.SuccessThreshold), int(r.probe.FailureThreshold)
	var mostPasses, leastPasses, mostFailures, leastFailures int
	// The kubelet keeps its count from one container to the next, unless this probe had the last one stopped.
	if r.previous != nil {
		if _, stopped := r.previous.probers[r.role].first(func(a attempt) bool { return a.mustFail }); !stopped || r.role == wire.Readiness {
			mostPasses, mostFailures = successes, failures
		}
	}
	most := func(run int, can, canSkip bool) int {
		if can {
			return run + 1
		} else if canSkip {
			return run
		}
		return 0
	}
	least := func(run int, canBreak, canSkip bool) int {
		if canBreak {
			return 0
		} else if canSkip {
			return run
		}
		return run + 1
	}
	for i := range r.attempts {
		a := &r.attempts[i]
		mostPasses, mostFailures = most(mostPasses, a.canPass, a.canSkip), most(mostFailures, a.canFail, a.canSkip)
		leastPasses, leastFailures = least(leastPasses, a.canFail, a.canSkip), least(leastFailures, a.canPass, a.canSkip)
		a.mayPass, a.mayFail = a.canPass && mostPasses >= successes, a.canFail && mostFailures >= failures
		sure := !a.canSkip && !a.done.After(r.undisturbed)
		a.mustPass, a.mustFail = sure && leastPasses >= successes, sure && leastFailures >= failures
		if a.entry != nil && !a.late {
			r.arrived = append(r.arrived, *a)
		}
	}
	// A status can arrive before the part of the journal that explains it.
	if unknown := r.last.Add(r.lead() + time.Millisecond); !happened(r.exit) && r.next == nil {
		// The container may have ended since, and cut a slow probe short.
		for i := range r.attempts {
			r.attempts[i].done = earliest(r.attempts[i].done, unknown)
		}
		r.attempts = append(r.attempts, attempt{at: unknown, done: unknown, mayPass: true, mayFail: true})
	}
}

// list fills the gaps between the probes that arrived with those that fell due.
func (r *prober) list() {
	due, begun, closed := r.allowed(), r.mustBegin(), endOfTime
	fill := func(until time.Time) {
		for ; !due.After(until); due = due.Add(r.period) {
			// A closed port surely fails a probe, once the kubelet has had time to begin.
			sure := due.Sub(latest(closed, begun)) > 2*r.period
			r.attempts = append(r.attempts, attempt{at: due, done: due, canFail: true, canSkip: !sure})
		}
	}
	// The kernel completes a TCP probe, so one that comes as the port closes can pass before the witness hears of it.
	closing := func(at time.Time) {
		if fill(at); r.probe.TCPSocket != nil && closed.Equal(endOfTime) && r.allowed().Before(at.Add(r.lead())) {
			r.attempts = append(r.attempts, attempt{at: at, done: at, canPass: true, canSkip: true})
		}
	}
	for i, entry := range r.entries {
		switch {
		case entry.Kind == wire.Booted || entry.Kind == wire.Scripted && entry.Role == r.role:
			if !slices.Contains(entry.Closed, r.role) {
				if !closed.Equal(endOfTime) {
					fill(entry.Time)
				}
				closed = endOfTime
			} else if closed.Equal(endOfTime) {
				if entry.Kind == wire.Scripted {
					closing(entry.Time)
				}
				closed = entry.Time
			}
		case entry.Kind == wire.Requested && entry.Role == r.role && entry.Request.Hop == 0:
			fill(entry.Time.Add(-r.period * 3 / 4))
			a := r.arrival(&r.entries[i])
			r.attempts = append(r.attempts, a)
			// Another may follow at once where the kubelet is catching up, or probes an unready container between periods.
			if due = latest(a.at.Add(r.period), a.done); r.role == wire.Startup && !a.canFail && !a.canSkip && !r.disturbed() {
				due = endOfTime
			}
		}
	}
	// The kubelet goes on probing a container that has exited until it notices.
	until := r.last
	if n := len(r.statuses); (happened(r.exit) || r.next != nil) && n > 0 {
		until = latest(until, r.statuses[n-1].at)
	}
	// If no status shows the end, it may have noticed only as it launched the next.
	if r.next != nil {
		until = latest(until, earliest(r.reportedEnded, r.next.entries[0].Time))
	}
	if fill(r.last); r.over() {
		closing(r.last)
	}
	closed = endOfTime
	// The next container has the same address, so its answers may be counted for this one until then.
	if r.next != nil && !r.exec {
		for _, entry := range r.next.entries {
			if entry.Kind == wire.Requested && entry.Role == r.role && entry.Time.Before(until.Add(r.lead())) {
				fill(entry.Time.Add(-r.period * 3 / 4))
				r.attempts = append(r.attempts, attempt{at: entry.Time, done: entry.Time, canPass: entry.Passed, canFail: true, canSkip: true})
				due = entry.Time.Add(r.period)
			}
		}
	}
	// A history can end before the next container's journal has come, since only a status leads to it.
	awaited := !r.exec && r.Latest().Container(r.spec.Name).Running() && (r.next == nil || !r.next.over() && r.next.last.Before(until))
	// Until a probe has arrived, nothing tells where in its period one falls.
	if _, phased := r.first(func(a attempt) bool { return a.entry != nil }); awaited && !phased && (happened(r.exit) || r.next != nil) {
		due = earliest(due, latest(cmp.Or(r.next, r.boot).last, r.allowed()))
	}
	known := len(r.attempts)
	fill(until)
	for i := known; awaited && i < len(r.attempts); i++ {
		r.attempts[i].canPass = true
	}
}

func (r *prober) arrival(entry *wire.Entry) attempt {
	wait := time.Duration(entry.DelayMillis) * time.Millisecond
	if r.probe.TCPSocket != nil {
		wait = 0
	}
	// The kubelet's clock has run since before the request arrived, and for a command much longer.
	margin := r.ofTimer().excused
	if r.exec {
		margin = 2*time.Second + safetyFactor*r.backlog
	}
	a := attempt{entry: entry, at: entry.Time, done: entry.Time.Add(min(wait, r.timeout))}
	a.canPass = entry.Passed && wait < r.timeout+r.ofTimer().excused || entry.Indirect
	a.canFail = !entry.Passed || wait > r.timeout-margin || entry.Indirect
	sent := entry.Time
	if r.probe.GRPC != nil {
		sent = sent.Add(-r.timeout) // a gRPC probe goes on dialling a closed port until its timeout
	}
	a.late = r.previous != nil && sent.Before(r.named.Add(r.lead()))
	// A result is lost with its container, and thrown away after an error.
	a.canSkip = a.late || entry.Indirect || r.over() && a.done.Add(r.lead()).After(r.last) && r.stopping().After(a.done.Add(r.lead()))
	return a
}

func (r *prober) first(test func(attempt) bool) (attempt, bool) {
	if i := slices.IndexFunc(r.attempts, test); i >= 0 {
		return r.attempts[i], true
	}
	return attempt{at: endOfTime, done: endOfTime}, false
}

// upTo are the probes that had arrived by then, whichever boot they were meant for.
func (r *prober) upTo(t time.Time) []attempt {
	return slices.DeleteFunc(slices.Clone(r.attempts), func(a attempt) bool { return a.entry == nil || a.at.After(t) })
}

// steadyRuns are the stretches in which probes should come a period apart: they are answered at once, and the container is not unready.
func (r *prober) steadyRuns() [][]attempt {
	runs, passes := [][]attempt{nil}, 0
	for i, a := range r.arrived {
		if passes++; !a.mustPass {
			passes = 0
		}
		// One extra readiness probe may already have been asked for.
		steady := (r.role != wire.Readiness || passes > 2) && !a.canSkip && a.done.Sub(a.at) < r.period/2 && a.at.Before(r.undisturbed)
		if last := len(runs) - 1; steady {
			runs[last] = r.arrived[i-len(runs[last]) : i+1]
		} else if len(runs[last]) > 0 {
			runs = append(runs, nil)
		}
	}
	return runs
}
