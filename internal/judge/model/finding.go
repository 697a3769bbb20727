package model

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"probe-conformance/internal/english"
	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/report"
	"probe-conformance/internal/witness/wire"
)

// test builds one finding and adds it to its pod's. Start one with the test method of a pod, a boot or a prober.
type test struct {
	Finding
	pod *pod
	// subject begins the sentence that says what was seen.
	subject string
}

// showing sets the events that the report highlights if the rule is not kept.
func (t test) showing(evidence ...timeline.Moment) test {
	t.Evidence = evidence
	return t
}

func (t test) record(grade Grade, symptom, format string, args ...any) {
	t.Grade = grade
	if grade == Kept {
		t.Evidence, t.Circumstances = nil, nil
	} else {
		t.Symptom, t.Seen = symptom, t.subject+" "+fmt.Sprintf(format, args...)
	}
	t.pod.findings = append(t.pod.findings, t.Finding)
}

func (t test) kept() { t.record(Kept, "", "") }

func (t test) broken(symptom, format string, args ...any) { t.record(Broken, symptom, format, args...) }

// brokenIf records a test of an order or a count, which has no tolerance.
func (t test) brokenIf(broken bool, symptom, format string, args ...any) {
	if broken {
		t.broken(symptom, format, args...)
	} else {
		t.kept()
	}
}

// timed records a test of a time that was off by the given amount.
func (t test) timed(off time.Duration, allowed tolerance, symptom, format string, args ...any) {
	t.Timed = true
	t.record(allowed.grade(off), symptom, format, args...)
}

func (t *test) note(circumstance Circumstance, applies bool) {
	if applies {
		t.Circumstances = append(t.Circumstances, circumstance)
	}
}

func (p *pod) test(rule Rule) test {
	t := test{Finding: Finding{Rule: rule, Pod: p.Name}, pod: p, subject: "pod " + p.Name}
	t.note(NeverRestarts, p.Requested.RestartPolicy == corev1.RestartPolicyNever)
	t.note(Terminating, occurred(p.deleted))
	t.note(EndedByKubelet, p.endedByKubelet())
	t.note(NodeRestarted, len(p.record.Restarts) > 0)
	t.note(BesideSidecar, slices.ContainsFunc(p.Requested.InitContainers, func(c corev1.Container) bool {
		return c.StartupProbe != nil
	}))
	return t
}

func (b *boot) test(rule Rule) test {
	t := b.pod.test(rule)
	t.Container, t.Boot, t.subject = b.spec.Name, b.number, timeline.DescribeBoot(b.Name, b.spec.Name, b.number)
	t.note(Sidecar, b.sidecar)
	t.note(NewAtRestart, slices.ContainsFunc(b.record.Restarts, func(at time.Time) bool {
		age := b.onNode(at).Sub(b.began)
		return age > -b.slack() && age < 10*time.Second+statusPrecision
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

// maxEvidence is how many journal entries a finding points at.
const maxEvidence = 6

// moments points at the last few of the entries. It skips zero entries, which stand for events that did not happen.
func (b *boot) moments(entries ...wire.Entry) (moments []timeline.Moment) {
	subject := timeline.Subject(b.Name, b.spec.Name)
	for _, entry := range entries[max(0, len(entries)-maxEvidence):] {
		if happened(entry) {
			moments = append(moments, timeline.Moment{Lane: timeline.LaneOf(entry), Subject: subject, Seq: entry.Seq})
		}
	}
	return moments
}

// probeMoments points at the last few of the probes, and then at the other entries.
func (b *boot) probeMoments(probes []attempt, others ...wire.Entry) []timeline.Moment {
	var entries []wire.Entry
	for _, a := range probes[max(0, len(probes)-maxEvidence):] {
		entries = append(entries, *a.entry)
	}
	return b.moments(append(entries, others...)...)
}

// statusMoment points at what the container's status said at the given time.
func (b *boot) statusMoment(lane report.Lane, at time.Time) timeline.Moment {
	return timeline.Moment{Lane: lane, Subject: timeline.Subject(b.Name, b.spec.Name), At: at.Add(b.clockOffset)}
}

// probeCount gives words such as "3 liveness probes".
func (r *prober) probeCount(n int) string { return english.Count(n, string(r.role)+" probe") }

// answersBy describes the last run of equal results before the given time, as the end of a sentence.
func (r *prober) answersBy(t time.Time) string {
	if !r.journaled {
		return ""
	}
	run, passing := 0, false
	var last wire.Entry
	for _, a := range r.attempts {
		if a.entry == nil || a.done.After(t) {
			continue
		}
		if a.can(pass) != passing {
			run, passing = 0, a.can(pass)
		}
		run, last = run+1, *a.entry
	}
	if run == 0 {
		return fmt.Sprintf("; it had answered no %s probe", r.role)
	}
	return "; it had " + DescribeStreak(run, passing, last, r.probe)
}

// DescribeStreak gives words such as "failed its last 3 liveness probes (it answered 500)".
func DescribeStreak(length int, passed bool, last wire.Entry, probe corev1.Probe) string {
	verb, probes := "failed", string(last.Role)+" probe"
	if passed {
		verb = "passed"
	}
	if length > 1 {
		probes = english.Count(length, probes)
	}
	return fmt.Sprintf("%s its last %s%s", verb, probes, describeAnswer(last, probe))
}

// describeAnswer gives the witness's answer to a probe in brackets. For a slow answer it adds the probe's timeout.
func describeAnswer(entry wire.Entry, probe corev1.Probe) string {
	switch {
	case entry.Reply == "":
		return ""
	case entry.DelayMillis > 0:
		return fmt.Sprintf(" (it answered %s, and the timeout is %v)", entry.Reply, timeoutOf(probe))
	default:
		return fmt.Sprintf(" (it answered %s)", entry.Reply)
	}
}
