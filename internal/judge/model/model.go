// Package model states what Kubernetes promises for any container, and checks histories against those rules.
//
// A history has a pod's statuses, and the journal that the witness in each container wrote. A boot is one start of a
// container: the first, or one after a restart. All times in this package are on the node's clock.
// The package does no I/O, and its cost is linear in the length of a history.
package model

import (
	"slices"
	"time"

	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/witness/wire"
)

// Grade is the result of testing a rule.
type Grade int

// The grades, from best to worst.
const (
	// Kept means that the history tested the rule, and the rule held.
	Kept Grade = iota
	// Noisy means that a time was off, but by no more than the load on the node can explain.
	Noisy
	// Broken means that no delay or load explains what happened.
	Broken
)

// Finding is the result of one test of a rule.
type Finding struct {
	Rule  Rule
	Grade Grade
	// Container and Boot are empty if the finding is about a whole pod. Role is empty if it is about no probe.
	Pod, Container string
	Boot           int
	Role           wire.Role
	// Symptom is an ID from package symptom, and Seen says what happened. They are empty if the rule was kept,
	// and so are Evidence and Circumstances.
	Symptom, Seen string
	Evidence      []timeline.Moment
	Circumstances []Circumstance
	// Timed is set if the test was of how long something took, and not of an order or a count.
	Timed bool
}

// Circumstance is a fact about a container that a known bug depends on.
type Circumstance string

// The circumstances.
const (
	Sidecar         Circumstance = "sidecar"
	BesideSidecar   Circumstance = "beside a sidecar with a startup probe"
	HasStartupProbe Circumstance = "with a startup probe"
	Restarted       Circumstance = "restarted"
	NeverRestarts   Circumstance = "in a pod that never restarts"
	Terminating     Circumstance = "terminating"
	EndedByKubelet  Circumstance = "in a pod that is evicted or past its deadline"
	ExecProbe       Circumstance = "probed by exec"
	SetsHeaders     Circumstance = "with headers of its own"
	OwnGracePeriod  Circumstance = "failed a probe that has its own grace period"
	FailedAfterExit Circumstance = "under OnFailure, with probes that may have failed after its exit"
	NodeRestarted   Circumstance = "after a restart of the kubelet or the runtime"
	BeforeStarted   Circumstance = "before the status showed it started"
	Mirrored        Circumstance = "behind a Service with no selector"
	SidecarPort     Circumstance = "behind a Service that targets a sidecar's port by name"
	NewAtRestart    Circumstance = "under 10 s old at that restart"
)

// Check tests every rule on every pod and Service of a record.
func Check(record timeline.Record) []Finding {
	var findings []Finding
	for _, history := range record.Pods {
		p := newPod(record, history, cautious)
		if p == nil {
			continue
		}
		for _, b := range p.boots {
			b.checkProbing()
			b.checkStatus()
			b.checkLaunchOrder()
			b.checkStop()
			b.checkRestart()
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

// Violations returns the findings that show a broken rule.
func Violations(record timeline.Record) []Finding {
	return slices.DeleteFunc(Check(record), func(f Finding) bool { return f.Grade != Broken })
}

// never is the time of an event that has not happened. It is near enough that a duration until then cannot overflow.
var never = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

// statusPrecision is how much earlier than the truth a time in a pod's status can be, since it has whole seconds.
const statusPrecision = time.Second

func occurred(t time.Time) bool { return !t.Equal(never) }

func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func round(d time.Duration) time.Duration { return d.Round(100 * time.Millisecond) }

func seconds[N int32 | int64](n N) time.Duration { return time.Duration(n) * time.Second }
