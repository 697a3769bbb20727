// Package model states what Kubernetes promises for any container, and checks histories against that.
// It is pure, and its cost is linear in the length of a history. Every time in it is on the node's clock.
package model

import (
	"slices"
	"time"

	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/witness/wire"
)

// Grade is how a history stands to a rule.
type Grade int

// The grades.
const (
	// Kept: the history put the rule to the test, and it held.
	Kept Grade = iota
	// Noisy: a time was off, by no more than the noise in the history can explain.
	Noisy
	// Broken: no delay or noise explains what happened.
	Broken
)

// Finding is one test of a rule.
type Finding struct {
	Rule  Rule
	Grade Grade
	// Container and Boot are empty for a finding about a whole pod, and Role for one about no probe.
	Pod, Container string
	Boot           int
	Role           wire.Role
	// These are set unless the rule was kept.
	Symptom, Seen string
	Evidence      []timeline.Moment
	Circumstances []Circumstance
	// Timed is whether the test was of how long something took, and not of an order or a count.
	Timed bool
}

// Circumstance is something about a container that known bugs depend on.
type Circumstance string

// The circumstances.
const (
	Sidecar         Circumstance = "sidecar"
	BesideSidecar   Circumstance = "beside a sidecar with a startup probe"
	HasStartupProbe Circumstance = "with a startup probe"
	Restarted       Circumstance = "restarted"
	NeverRestarts   Circumstance = "in a pod that never restarts"
	Terminating     Circumstance = "terminating"
	ExecProbe       Circumstance = "probed by exec"
	SetsHeaders     Circumstance = "with headers of its own"
	OwnGracePeriod  Circumstance = "failed a probe that has its own grace period"
	FailedAfterExit Circumstance = "under OnFailure, with probes that may have failed after its exit"
	NodeRestarted   Circumstance = "after a restart of the kubelet or the runtime"
	NewAtRestart    Circumstance = "under 10 s old at that restart"
)

// Check tests every rule on every pod and Service of a record.
func Check(record timeline.Record) []Finding {
	var findings []Finding
	for _, history := range record.Pods {
		p := newPod(record, history)
		if p == nil {
			continue
		}
		for _, b := range p.boots {
			b.checkProbing()
			b.checkStatus()
			b.checkLife()
		}
		p.checkConditions()
		p.checkPhase()
		for _, service := range record.Services {
			p.checkEndpoints(service)
		}
		findings = append(findings, p.findings...)
	}
	return findings
}

// Violations are the findings that show a rule broken.
func Violations(record timeline.Record) []Finding {
	return slices.DeleteFunc(Check(record), func(f Finding) bool { return f.Grade != Broken })
}

func round(d time.Duration) time.Duration { return d.Round(100 * time.Millisecond) }

func seconds[N int32 | int64](n N) time.Duration { return time.Duration(n) * time.Second }

// endOfTime is the time of what has not happened. It is near enough that a duration until then cannot overflow.
var endOfTime = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }
func latest(times ...time.Time) time.Time   { return slices.MaxFunc(times, time.Time.Compare) }
