package model

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"

	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/witness/wire"
)

// Recovery is how long a kubelet takes to find its feet again after a restart.
const Recovery = 15 * time.Second

// pod is a history, arranged for the rules.
type pod struct {
	timeline.Pod
	noise
	record timeline.Record
	// lag turns the node's clock into ours. Unless synchronized, it may be too great by any amount.
	lag          time.Duration
	synchronized bool
	// boots are in the order of launch, and those of one container in order of time.
	boots []*boot
	// deleted is when the pod was seen to be terminating, and end when the observing stopped.
	deleted, end time.Time
	// meshed is whether admission added a container, through which probes may have to pass.
	meshed bool
	// deletionGrace are the grace periods that deletions named while each container ran.
	deletionGrace map[string][]time.Duration
	// mayEnd is the earliest that no container but sidecars may have been left to run.
	mayEnd   time.Time
	busy     []span
	findings []Finding
}

// boot is one start of a container.
type boot struct {
	*pod
	spec corev1.Container
	// init is set for an init container that is no sidecar, and so runs to its end.
	sidecar, init  bool
	number         int
	previous, next *boot
	entries        []wire.Entry
	// statuses are those that name this boot.
	statuses []status
	probers  map[wire.Role]*prober
	// began is the start time that the kubelet goes by.
	began time.Time
	// These are when a status first showed the boot running, started, and ended or replaced.
	named, reportedStarted, reportedEnded time.Time
	// The zero entry stands for what did not happen.
	preStop, postStart, term, exit wire.Entry
	// last is the last sign of life, restart the first of the kubelet or the runtime to touch the boot, and undisturbed the earlier of the two.
	last, restart, undisturbed time.Time
}

type status struct {
	timeline.ContainerState
	pod timeline.PodState
	at  time.Time
}

// newPod is nil for a history that cannot be read against its statuses.
func newPod(record timeline.Record, history timeline.Pod) *pod {
	p := &pod{Pod: history, record: record, lag: time.Duration(1<<63 - 1), deleted: endOfTime, mayEnd: endOfTime, deletionGrace: map[string][]time.Duration{}}
	for _, journal := range history.Journals {
		if journal.Gap {
			return nil
		} else if len(journal.Entries) > 0 {
			p.lag, p.synchronized = min(p.lag, journal.Lag), p.synchronized || journal.Live
		}
	}
	if len(history.Journals) == 0 || len(history.States) == 0 {
		return nil
	}
	p.end = p.onNode(record.Ended)
	if history.Gone {
		p.end = p.onNode(history.Latest().At)
	}
	if i := slices.IndexFunc(history.States, timeline.PodState.Terminating); i >= 0 {
		p.deleted = p.onNode(history.States[i].At)
	}
	admitted := slices.Concat(history.States[0].Spec.InitContainers, history.States[0].Spec.Containers)
	p.meshed = len(admitted) > len(history.Containers())
	for i, spec := range slices.Concat(history.Requested.InitContainers, history.Requested.Containers) {
		actual := spec
		if j := slices.IndexFunc(admitted, func(c corev1.Container) bool { return c.Name == spec.Name }); j >= 0 {
			actual = admitted[j]
		}
		for _, b := range p.bootsOf(spec) {
			b.sidecar = isSidecar(spec) && i < len(history.Requested.InitContainers)
			b.init = !b.sidecar && i < len(history.Requested.InitContainers)
			for _, role := range roles {
				b.probers[role] = newProber(b, role, actual)
			}
			p.boots = append(p.boots, b)
		}
	}
	// Which probes were steady is known only once they are counted, and what counts as a sure answer depends on the noise.
	p.countProbes()
	p.measureNoise()
	p.countProbes()
	p.listBusySpans()
	for _, b := range p.boots {
		p.mayEnd = earliest(p.mayEnd, b.mayEndPod())
	}
	return p
}

// isSidecar is for an init container.
func isSidecar(c corev1.Container) bool {
	return ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
}

func (p *pod) countProbes() {
	for _, b := range p.boots {
		for _, role := range roles {
			b.probers[role].count()
		}
	}
}

func (p *pod) onNode(ours time.Time) time.Time { return ours.Add(-p.lag) }

func (p *pod) bootsOf(spec corev1.Container) (boots []*boot) {
	var b *boot
	entries, first := p.Journals[spec.Name].Entries, 0
	for i, entry := range entries {
		if b == nil || entry.Boot != b.number {
			// Without a status, the start is put well before the first entry.
			b = &boot{pod: p, spec: spec, number: entry.Boot, previous: b, probers: map[wire.Role]*prober{}, began: entry.Time.Add(-5 * time.Second)}
			b.named, b.reportedStarted, b.reportedEnded, first = endOfTime, endOfTime, endOfTime, i
			if b.previous != nil {
				b.previous.next = b
			}
			boots = append(boots, b)
		}
		b.entries = entries[first : i+1]
		b.note(entry)
	}
	replaced := 0
	for _, state := range p.States {
		s := status{state.Container(spec.Name), state, p.onNode(state.At)}
		for ; replaced < min(len(boots), s.Boot()-1); replaced++ {
			boots[replaced].reportedEnded = earliest(boots[replaced].reportedEnded, s.at)
		}
		if n := s.Boot(); n >= 1 && n <= len(boots) {
			boots[n-1].show(s)
		}
		if grace := state.DeletionGracePeriodSeconds; grace != nil && s.Running() {
			p.deletionGrace[spec.Name] = append(p.deletionGrace[spec.Name], seconds(*grace))
		}
	}

	for _, b := range boots {
		b.restart = endOfTime
		for _, restart := range p.record.Restarts {
			if at := p.onNode(restart); at.Add(Recovery).After(b.began) && (!b.over() || at.Before(b.last.Add(Recovery))) {
				b.restart = earliest(b.restart, at)
			}
		}
		b.undisturbed = earliest(b.last, b.restart)
	}
	return boots
}

func (b *boot) show(s status) {
	b.statuses = append(b.statuses, s)
	if s.Running() && b.named.Equal(endOfTime) {
		b.began, b.named = s.State.Running.StartedAt.Time, s.at
	}
	if !s.Running() {
		b.reportedEnded = earliest(b.reportedEnded, s.at)
	} else if s.HasStarted() {
		b.reportedStarted = earliest(b.reportedStarted, s.at)
	}
}

func (b *boot) note(entry wire.Entry) {
	switch b.last = entry.Time; {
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

func happened(entry wire.Entry) bool { return entry.Kind != "" }

func timeOf(entry wire.Entry) time.Time {
	if !happened(entry) {
		return endOfTime
	}
	return entry.Time
}

func answered(entry wire.Entry) time.Time {
	return entry.Time.Add(time.Duration(entry.DelayMillis) * time.Millisecond)
}

// stopping is when the kubelet began to stop the container.
func (b *boot) stopping() time.Time { return earliest(timeOf(b.preStop), timeOf(b.term)) }

func (b *boot) disturbed() bool { return !b.restart.Equal(endOfTime) }

// over is whether the boot is known to have ended.
func (b *boot) over() bool { return happened(b.exit) || b.next != nil || b.termination() != nil }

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

// kubeletBefore is also true of a kubelet whose version is unknown.
func (p *pod) kubeletBefore(release string) bool {
	v, err := version.ParseGeneric(p.record.Kubelet)
	return err != nil || v.LessThan(version.MustParseGeneric(release))
}

func (b *boot) subject() string { return timeline.Subject(b.Name, b.spec.Name) }
