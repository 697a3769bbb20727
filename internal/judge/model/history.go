package model

import (
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"

	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/witness/wire"
)

// Recovery is how long a kubelet takes to resume probing after a restart.
const Recovery = 15 * time.Second

// reading says how far a journal is taken at its word. The rules and their tolerances are the same in both.
type reading int

const (
	// cautious suits any pod. A probe may have been lost on its way, an answer close to the timeout may have counted
	// either way, and a restart of the kubelet or the runtime excuses what follows.
	cautious reading = iota
	// literal suits a spec that has scripted its pod to show one rule. The journal has every probe, each answer
	// counts as it was given, and a restart of the kubelet or the runtime excuses nothing.
	literal
)

// pod is the history of a pod, arranged for the rules.
type pod struct {
	timeline.Pod
	noise
	record  timeline.Record
	reading reading
	// clockOffset is our clock minus the node's. Unless clockKnown is set, it may be too large by any amount.
	clockOffset time.Duration
	clockKnown  bool
	// boots has the containers in the order of launch, and the boots of each container in order of time.
	boots []*boot
	// deleted is when the pod was first seen to be terminating, and historyEnd is when the recording stopped.
	deleted, historyEnd time.Time
	// hasInjectedContainer is set if admission added a container, such as a proxy that probes have to pass through.
	hasInjectedContainer bool
	// deletionGrace lists, for each container, the grace periods that deletions asked for while it ran.
	deletionGrace map[string][]time.Duration
	// sidecarsStoppableFrom is the earliest time at which the sidecars may have been all that was left to run.
	sidecarsStoppableFrom time.Time
	busy                  []span
	findings              []Finding
}

// boot is one start of a container.
type boot struct {
	*pod
	spec corev1.Container
	// init is set for an init container that is not a sidecar, and so runs to completion.
	sidecar, init bool
	// number counts the boots of a container from 1.
	number         int
	previous, next *boot
	entries        []wire.Entry
	// statuses are those that describe this boot.
	statuses []status
	probers  map[wire.Role]*prober
	// began is the start time in the container's status, from which the kubelet counts initial delays.
	began time.Time
	// These are when a status first showed the boot running, started, and ended or replaced.
	reportedRunning, reportedStarted, reportedEnded time.Time
	// Each of these is the zero entry if the event did not happen.
	preStop, postStart, term, exit wire.Entry
	// lastSeen is the time of the boot's last journal entry.
	lastSeen time.Time
	// nodeRestart is the first restart of the kubelet or the runtime that can have affected the boot.
	nodeRestart time.Time
	// judgedUntil is the earlier of lastSeen and nodeRestart. The kubelet is required to act only until then.
	judgedUntil time.Time
}

// status is one version of a container's status, with the time at which it reached us.
type status struct {
	timeline.ContainerState
	pod timeline.PodState
	at  time.Time
}

// newPod returns nil if the history has no status or no journal, or if a journal has a gap.
func newPod(record timeline.Record, history timeline.Pod, reading reading) *pod {
	if len(history.Journals) == 0 || len(history.States) == 0 {
		return nil
	}
	if reading == literal {
		record.Restarts = nil
	}
	if record.LostSandbox {
		history.States = withLostRestarts(history.States)
	}
	p := &pod{
		Pod: history, record: record, reading: reading, clockOffset: math.MaxInt64,
		deleted: never, sidecarsStoppableFrom: never, deletionGrace: map[string][]time.Duration{},
	}
	for _, journal := range history.Journals {
		if journal.Gap {
			return nil
		}
		if len(journal.Entries) > 0 {
			p.clockOffset, p.clockKnown = min(p.clockOffset, journal.Lag), p.clockKnown || journal.Live
		}
	}
	p.historyEnd = p.onNode(record.Ended)
	if history.Gone {
		p.historyEnd = p.onNode(history.Latest().At)
	}
	if i := slices.IndexFunc(history.States, timeline.PodState.Terminating); i >= 0 {
		p.deleted = p.onNode(history.States[i].At)
	}
	p.listBoots()
	// The noise is measured on the probes, and how a slow answer counts depends on the noise. So count twice.
	p.countProbes()
	p.measureNoise()
	p.countProbes()
	p.listBusySpans()
	for _, b := range p.boots {
		p.sidecarsStoppableFrom = earliest(p.sidecarsStoppableFrom, b.earliestSidecarStop())
	}
	return p
}

func (p *pod) listBoots() {
	admitted := slices.Concat(p.States[0].Spec.InitContainers, p.States[0].Spec.Containers)
	p.hasInjectedContainer = len(admitted) > len(p.Containers())
	for i, spec := range slices.Concat(p.Requested.InitContainers, p.Requested.Containers) {
		actual := spec
		if j := slices.IndexFunc(admitted, func(c corev1.Container) bool { return c.Name == spec.Name }); j >= 0 {
			actual = admitted[j]
		}
		isInit := i < len(p.Requested.InitContainers)
		boots := p.splitJournal(spec)
		p.assignStatuses(spec.Name, boots)
		for _, b := range boots {
			b.sidecar, b.init = isInit && isSidecar(spec), isInit && !isSidecar(spec)
			b.findNodeRestart()
			for _, role := range roles {
				b.probers[role] = newProber(b, role, actual)
			}
		}
		p.boots = append(p.boots, boots...)
	}
}

// splitJournal makes one boot for each start of the container that its journal shows.
func (p *pod) splitJournal(spec corev1.Container) (boots []*boot) {
	// Until a status gives the start time, it is put this long before the first entry.
	const longestStart = 5 * time.Second
	var b *boot
	entries, first := p.Journals[spec.Name].Entries, 0
	for i, entry := range entries {
		if b == nil || entry.Boot != b.number {
			b = &boot{
				pod: p, spec: spec, number: entry.Boot, previous: b, probers: map[wire.Role]*prober{},
				began:           entry.Time.Add(-longestStart),
				reportedRunning: never, reportedStarted: never, reportedEnded: never,
			}
			if b.previous != nil {
				b.previous.next = b
			}
			boots, first = append(boots, b), i
		}
		b.entries = entries[first : i+1]
		b.addEntry(entry)
	}
	return boots
}

func (b *boot) addEntry(entry wire.Entry) {
	b.lastSeen = entry.Time
	switch {
	case entry.Kind == wire.Termed && !happened(b.term):
		b.term = entry
	case entry.Kind == wire.Exited:
		b.exit = entry
	case entry.Kind == wire.Requested && entry.Role == wire.PreStop && !happened(b.preStop):
		b.preStop = entry
	case entry.Kind == wire.Requested && entry.Role == wire.PostStart:
		b.postStart = entry
	}
}

// assignStatuses gives each of a container's statuses to the boot that it describes.
func (p *pod) assignStatuses(container string, boots []*boot) {
	replaced := 0
	for _, state := range p.States {
		s := status{state.Container(container), state, p.onNode(state.At)}
		for ; replaced < min(len(boots), s.Boot()-1); replaced++ {
			boots[replaced].reportedEnded = earliest(boots[replaced].reportedEnded, s.at)
		}
		if n := s.Boot(); n >= 1 && n <= len(boots) {
			boots[n-1].addStatus(s)
		}
		if grace := state.DeletionGracePeriodSeconds; grace != nil && s.Running() {
			p.deletionGrace[container] = append(p.deletionGrace[container], seconds(*grace))
		}
	}
}

func (b *boot) addStatus(s status) {
	b.statuses = append(b.statuses, s)
	if s.Running() && !occurred(b.reportedRunning) {
		b.began, b.reportedRunning = s.State.Running.StartedAt.Time, s.at
	}
	if !s.Running() {
		b.reportedEnded = earliest(b.reportedEnded, s.at)
	} else if s.HasStarted() {
		b.reportedStarted = earliest(b.reportedStarted, s.at)
	}
}

func (b *boot) findNodeRestart() {
	b.nodeRestart = never
	for _, restart := range b.record.Restarts {
		at := b.onNode(restart)
		if at.Add(Recovery).After(b.began) && (!b.ended() || at.Before(b.lastSeen.Add(Recovery))) {
			b.nodeRestart = earliest(b.nodeRestart, at)
		}
	}
	b.judgedUntil = earliest(b.lastSeen, b.nodeRestart)
}

func (p *pod) countProbes() {
	for _, b := range p.boots {
		for _, role := range roles {
			b.probers[role].count()
		}
	}
}

// isSidecar reports whether an init container is a sidecar.
func isSidecar(c corev1.Container) bool {
	return ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
}

// onNode converts a time on our clock to the node's.
func (p *pod) onNode(ours time.Time) time.Time { return ours.Add(-p.clockOffset) }

// kubeletBefore reports whether the kubelet is older than a release, or of an unknown version.
func (p *pod) kubeletBefore(release string) bool {
	v, err := version.ParseGeneric(p.record.Kubelet)
	return err != nil || v.LessThan(version.MustParseGeneric(release))
}

func happened(entry wire.Entry) bool { return entry.Kind != "" }

func timeOf(entry wire.Entry) time.Time {
	if !happened(entry) {
		return never
	}
	return entry.Time
}

// delayOf is how long the witness waits before it answers a request.
func delayOf(entry wire.Entry) time.Duration {
	return time.Duration(entry.DelayMillis) * time.Millisecond
}

func answeredAt(entry wire.Entry) time.Time { return entry.Time.Add(delayOf(entry)) }

// stopBegan is when the kubelet began to stop the container.
func (b *boot) stopBegan() time.Time { return earliest(timeOf(b.preStop), timeOf(b.term)) }

// ended reports whether the boot is known to have ended.
func (b *boot) ended() bool { return happened(b.exit) || b.next != nil || b.termination() != nil }

// termination is how the boot ended, if any status says so.
func (b *boot) termination() *corev1.ContainerStateTerminated {
	if n := len(b.statuses); n > 0 && !b.statuses[n-1].Running() {
		return b.statuses[n-1].Termination()
	}
	if b.next != nil && len(b.next.statuses) > 0 && b.next.statuses[0].Running() {
		return b.next.statuses[0].LastTerminationState.Terminated
	}
	return nil
}

// runningStatuses are the statuses that show the boot running.
func (b *boot) runningStatuses() []status {
	return slices.DeleteFunc(slices.Clone(b.statuses), func(s status) bool { return !s.Running() })
}
