// Package symptom lists the ways in which a spec can fail or a rule can be broken.
// Reports record these IDs, and known bugs and baselines match on them, so a value never changes.
package symptom

import "probe-conformance/internal/witness/wire"

// Symptoms in the probes that a container got.
const (
	ProbesMissing       = "probes-missing"
	ProbedEarly         = "probed-early"
	ProbedLate          = "probed-late"
	ProbedBeforeStartup = "probed-before-startup"
	WrongPeriod         = "wrong-period"
	Overlap             = "overlap"
	TimeoutTooLong      = "timeout-too-long"
	TimeoutTooShort     = "timeout-too-short"
	NotCutOff           = "not-cut-off"
	WrongRequest        = "wrong-request"
	ConnectionReused    = "connection-reused"
)

// UnexpectedProbe is the symptom of a probe that should not have been sent, such as "unexpected-startup".
func UnexpectedProbe(role wire.Role) string { return "unexpected-" + string(role) }

// Symptoms in a pod's status. "Became" is a change that had no cause, and "stayed" is a change that did not come.
const (
	BecameReady      = "became-ready"
	BecameUnready    = "became-unready"
	BecameStarted    = "became-started"
	BecameNotStarted = "became-not-started"
	StayedReady      = "stayed-ready"
	StayedUnready    = "stayed-unready"
	StayedStarted    = "stayed-started"
	StayedNotStarted = "stayed-not-started"
	ReadyWhenEnded   = "ready-when-ended"
	StillRunning     = "still-running"
	WrongCondition   = "wrong-condition"
	WrongExitCode    = "wrong-exit-code"
	WrongPhase       = "wrong-phase"
	WrongStatus      = "wrong-status"
)

// Symptoms in how a container was launched, stopped and restarted.
const (
	LaunchedEarly       = "launched-early"
	NeverLaunched       = "never-launched"
	HookSkipped         = "hook-skipped"
	KilledEarly         = "killed-early"
	KilledLate          = "killed-late"
	KilledBeforeStartup = "killed-before-startup"
	NotKilled           = "not-killed"
	StoppedEarly        = "stopped-early"
	PreStopSkipped      = "prestop-skipped"
	NoSigterm           = "no-sigterm"
	GraceTooLong        = "grace-too-long"
	GraceTooShort       = "grace-too-short"
	Restarted           = "restarted"
	NotRestarted        = "not-restarted"
	NoBackOff           = "no-back-off"
	PodRecreated        = "pod-recreated"
)

// Symptoms in endpoints, traffic and DNS.
const (
	StaleEndpoint       = "stale-endpoint"
	MissingEndpoint     = "missing-endpoint"
	WrongEndpoint       = "wrong-endpoint"
	UnreadyPodPublished = "unready-pod-published"
	StaleTraffic        = "stale-traffic"
	NotRefused          = "not-refused"
	NoAnswer            = "no-answer"
	StaleDNS            = "stale-dns"
	NotNXDomain         = "not-nxdomain"
)

// Symptoms in the API server's validation and in events.
const (
	Accepted     = "accepted"
	Refused      = "refused"
	EventMissing = "event-missing"
	EventLeaks   = "event-leaks"
)
