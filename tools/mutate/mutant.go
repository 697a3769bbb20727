package main

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"probe-conformance/fixtures"
	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/witness/wire"
)

// mutation is one way for a kubelet or a controller to be wrong.
type mutation struct {
	name  string
	alter func(*mutant)
}

// mutant is a copy of one pod's history, and its Services', that is being altered.
type mutant struct {
	*timeline.Pod
	record  *timeline.Record
	changed bool
}

func (m mutation) apply(original timeline.Record) (timeline.Record, bool) {
	record, changed := original, false
	record.Pods, record.Services = slices.Clone(original.Pods), slices.Clone(original.Services)
	for i := range record.Pods {
		pod := &record.Pods[i]
		pod.Requested, pod.Journals, pod.States = *pod.Requested.DeepCopy(), maps.Clone(pod.Journals), slices.Clone(pod.States)
		altered := &mutant{Pod: pod, record: &record}
		m.alter(altered)
		changed = changed || altered.changed
	}
	return record, changed
}

// set notes whether the history is any different for it.
func set[Value comparable](m *mutant, field *Value, value Value) {
	m.changed, *field = m.changed || *field != value, value
}

// asked changes what the pod asked for, and leaves what happened. So a kubelet that was right comes to have used another setting.
func asked(change func(*mutant, *corev1.Container)) func(*mutant) {
	return func(m *mutant) {
		for _, containers := range [][]corev1.Container{m.Requested.InitContainers, m.Requested.Containers} {
			for i := range containers {
				change(m, &containers[i])
			}
		}
	}
}

// askedOf first gives the probe its defaults.
func askedOf(role wire.Role, change func(*mutant, *corev1.Probe)) func(*mutant) {
	return asked(func(m *mutant, c *corev1.Container) {
		if probe := *fixtures.ProbeField(c, role); probe != nil {
			for field, value := range map[*int32]int32{&probe.PeriodSeconds: 10, &probe.TimeoutSeconds: 1, &probe.SuccessThreshold: 1, &probe.FailureThreshold: 3} {
				if *field == 0 {
					*field = value
				}
			}
			change(m, probe)
		}
	})
}

// journalled replaces each entry by what change returns. It is also given those before, as they were.
func journalled(change func(before []wire.Entry, entry wire.Entry) []wire.Entry) func(*mutant) {
	return func(m *mutant) {
		for name, journal := range m.Journals {
			var entries []wire.Entry
			for i, entry := range journal.Entries {
				entries = append(entries, change(journal.Entries[:i], entry)...)
			}
			m.changed = m.changed || !slices.EqualFunc(entries, journal.Entries, func(a, b wire.Entry) bool {
				return a.Kind == b.Kind && a.Time.Equal(b.Time) && a.Passed == b.Passed && a.DelayMillis == b.DelayMillis
			})
			slices.SortStableFunc(entries, func(a, b wire.Entry) int { return a.Time.Compare(b.Time) })
			for i := range entries {
				entries[i].Seq = i + 1
			}
			journal.Entries = entries
			m.Journals[name] = journal
		}
	}
}

func isProbe(entry wire.Entry, role wire.Role) bool {
	return entry.Kind == wire.Requested && entry.Role == role && entry.Request.Hop == 0
}

// count is how many of the entries are of that boot and pass the test.
func count(entries []wire.Entry, boot int, test func(wire.Entry) bool) (n int) {
	for _, entry := range entries {
		if entry.Boot == boot && test(entry) {
			n++
		}
	}
	return n
}

// probed is journalled for one kind of probe, which it numbers from 1 in each boot.
func probed(role wire.Role, change func(number int, probe wire.Entry) []wire.Entry) func(*mutant) {
	return journalled(func(before []wire.Entry, entry wire.Entry) []wire.Entry {
		if !isProbe(entry, role) {
			return []wire.Entry{entry}
		}
		return change(1+count(before, entry.Boot, func(e wire.Entry) bool { return isProbe(e, role) }), entry)
	})
}

// absentIf leaves the sign of life that an idle witness would have written.
func absentIf(absent bool, entry wire.Entry) []wire.Entry {
	if absent {
		return []wire.Entry{{Kind: wire.Idle, Boot: entry.Boot, Time: entry.Time}}
	}
	return []wire.Entry{entry}
}

func later(entry wire.Entry, by time.Duration) wire.Entry {
	entry.Time = entry.Time.Add(by)
	return entry
}

func reported(change func(*mutant, timeline.PodState)) func(*mutant) {
	return func(m *mutant) {
		for i := range m.States {
			m.States[i].Pod = m.States[i].DeepCopy()
			change(m, m.States[i])
		}
	}
}

func setCondition(m *mutant, state timeline.PodState, kind corev1.PodConditionType, value bool) {
	for i := range state.Status.Conditions {
		if condition := &state.Status.Conditions[i]; condition.Type == kind {
			set(m, &condition.Status, map[bool]corev1.ConditionStatus{true: corev1.ConditionTrue, false: corev1.ConditionFalse}[value])
		}
	}
}

// reportedOf changes each container's status. The pod's conditions follow, as they would in a kubelet that believed it.
func reportedOf(change func(*mutant, timeline.PodState, *corev1.ContainerStatus)) func(*mutant) {
	return reported(func(m *mutant, state timeline.PodState) {
		allReady := func() bool {
			return !slices.ContainsFunc(m.Containers(), func(c corev1.Container) bool { return !state.Container(c.Name).Ready })
		}
		before := allReady()
		for _, statuses := range [][]corev1.ContainerStatus{state.Status.InitContainerStatuses, state.Status.ContainerStatuses} {
			for i := range statuses {
				change(m, state, &statuses[i])
			}
		}
		if now := allReady(); now != before {
			setCondition(m, state, corev1.ContainersReady, now)
			setCondition(m, state, corev1.PodReady, now)
		}
	})
}

// earlier is whether a status of the same container, before this one, passed the test.
func (m *mutant) earlier(state timeline.PodState, status *corev1.ContainerStatus, test func(timeline.ContainerState) bool) bool {
	return slices.ContainsFunc(m.States, func(s timeline.PodState) bool {
		return s.At.Before(state.At) && s.Container(status.Name).ContainerID == status.ContainerID && test(s.Container(status.Name))
	})
}

// delivered shifts in time each status in which a field has turned to a value, and keeps the statuses in order.
func delivered(turned func(before, now timeline.ContainerState) bool, by time.Duration) func(*mutant) {
	return func(m *mutant) {
		for i := 1; i < len(m.States); i++ {
			if slices.ContainsFunc(m.Containers(), func(c corev1.Container) bool {
				return turned(m.States[i-1].Container(c.Name), m.States[i].Container(c.Name))
			}) {
				set(m, &m.States[i].At, m.States[i].At.Add(by))
			}
			if m.States[i].At.Before(m.States[i-1].At) {
				m.States[i].At = m.States[i-1].At
			}
		}
		m.States = slices.DeleteFunc(m.States, func(state timeline.PodState) bool { return state.At.After(m.record.Ended) })
		m.Gone = m.Gone && by < 0
	}
}

// listed changes the pod's endpoints. It is also given the one before, as altered.
func listed(change func(before timeline.Endpoint, e *timeline.Endpoint, publishesUnready bool)) func(*mutant) {
	return func(m *mutant) {
		for i := range m.record.Services {
			service := &m.record.Services[i]
			service.States = slices.Clone(service.States)
			var before timeline.Endpoint
			for j := range service.States {
				all := maps.Clone(service.States[j].Endpoints)
				all[m.Name] = slices.Clone(all[m.Name])
				for k, e := range all[m.Name] {
					change(before, &e, service.PublishesUnready)
					set(m, &all[m.Name][k], e)
					before = e
				}
				service.States[j].Endpoints = all
			}
		}
	}
}
