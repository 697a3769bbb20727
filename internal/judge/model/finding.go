package model

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/witness/wire"
)

// test is a finding in the making.
type test struct {
	Finding
	pod     *pod
	subject string
}

func (t test) on(evidence ...timeline.Moment) test {
	t.Evidence = evidence
	return t
}

func (t test) grade(grade Grade, symptom, format string, args ...any) {
	t.Grade = grade
	if grade == Kept {
		t.Evidence, t.Circumstances = nil, nil
	} else {
		t.Symptom, t.Seen = symptom, t.subject+" "+fmt.Sprintf(format, args...)
	}
	t.pod.findings = append(t.pod.findings, t.Finding)
}

// never is for what no delay can explain.
func (t test) never(happened bool, symptom, format string, args ...any) {
	grade := Kept
	if happened {
		grade = Broken
	}
	t.grade(grade, symptom, format, args...)
}

// within is for a time that was off by so much.
func (t test) within(off time.Duration, limit tolerance, symptom, format string, args ...any) {
	t.Timed = true
	t.grade(limit.grade(off), symptom, format, args...)
}

func (p *pod) test(rule Rule) test {
	t := test{Finding: Finding{Rule: rule, Pod: p.Name}, pod: p, subject: "pod " + p.Name}
	t.note(NeverRestarts, p.Requested.RestartPolicy == corev1.RestartPolicyNever)
	t.note(Terminating, !p.deleted.Equal(endOfTime))
	t.note(NodeRestarted, len(p.record.Restarts) > 0)
	t.note(BesideSidecar, slices.ContainsFunc(p.Requested.InitContainers, func(c corev1.Container) bool { return c.StartupProbe != nil }))
	return t
}

func (b *boot) test(rule Rule) test {
	t := b.pod.test(rule)
	t.Container, t.Boot, t.subject = b.spec.Name, b.number, fmt.Sprintf("%s (boot %d)", b.subject(), b.number)
	t.note(Sidecar, b.sidecar)
	t.note(NewAtRestart, slices.ContainsFunc(b.record.Restarts, func(at time.Time) bool {
		age := b.onNode(at).Sub(b.began)
		return age > -b.lead() && age < 11*time.Second // the start is cut to whole seconds
	}))
	t.note(NeverRestarts, b.spec.RestartPolicy != nil && *b.spec.RestartPolicy == corev1.ContainerRestartPolicyNever)
	t.note(Restarted, b.number > 1)
	t.note(HasStartupProbe, b.spec.StartupProbe != nil)
	return t
}

func (r *prober) test(rule Rule) test {
	t := r.boot.test(rule)
	t.Role = r.role
	t.note(ExecProbe, r.exec)
	t.note(SetsHeaders, r.probe.HTTPGet != nil && len(r.probe.HTTPGet.HTTPHeaders) > 0)
	return t
}

func (t *test) note(circumstance Circumstance, holds bool) {
	if holds {
		t.Circumstances = append(t.Circumstances, circumstance)
	}
}

// few is how many events a finding points at.
const few = 6

// moments points at the last few of the entries that happened.
func (b *boot) moments(entries ...wire.Entry) (moments []timeline.Moment) {
	for _, entry := range entries[max(0, len(entries)-few):] {
		if happened(entry) {
			moments = append(moments, timeline.Moment{Lane: timeline.LaneOf(entry), Subject: b.subject(), Seq: entry.Seq})
		}
	}
	return moments
}

// lastOf gives the entries of the last few probes, and then more.
func lastOf(probes []attempt, more ...wire.Entry) (entries []wire.Entry) {
	for _, a := range probes[max(0, len(probes)-few):] {
		entries = append(entries, *a.entry)
	}
	return append(entries, more...)
}
