package model

// Rule is one promise that holds for every container. Reports record its ID, so that never changes.
type Rule struct{ ID, Promise, Source string }

const (
	site      = "https://kubernetes.io/docs/concepts/"
	probeDocs = site + "workloads/pods/probes/"
	podDocs   = site + "workloads/pods/pod-lifecycle/"
	settings  = probeDocs + "#configure-probes"
	coreAPI   = "https://github.com/kubernetes/api/blob/v0.37.2/core/v1/types.go"
)

// The rules for which probe may run when, and how often.
var (
	StartupFirst = Rule{
		"model/startup-first",
		"A container gets no liveness or readiness probe until it has passed its startup probe",
		probeDocs + "#startup-probe",
	}
	StartupOnce = Rule{
		"model/startup-once",
		"A container that has started gets no more startup probes",
		probeDocs + "#startup-probe",
	}
	InitialDelay = Rule{
		"model/initial-delay",
		"A probe begins once its initialDelaySeconds are over, and within a period of that",
		settings,
	}
	Period = Rule{
		"model/period",
		"A probe comes every periodSeconds, and more often only to an unready container",
		settings,
	}
	KeepsProbing = Rule{
		"model/keeps-probing",
		"Probes go on for as long as they apply, and readiness probes during termination too",
		probeDocs + "#readiness-probe",
	}
	Timeout = Rule{
		"model/timeout",
		"A probe waits for its answer for timeoutSeconds, no more and no less",
		settings,
	}
)

// The rules for what a status says.
var (
	Started = Rule{
		"model/started",
		"A container is started from when its postStart hook has ended and its startup probe has passed",
		coreAPI,
	}
	Ready = Rule{
		"model/ready",
		"A started container is ready after successThreshold passes in a row, " +
			"and unready at first and after failureThreshold failures in a row",
		settings,
	}
	Ended = Rule{
		"model/ended",
		"A container that has ended is reported so, with its exit code, and is not ready",
		coreAPI,
	}
	Conditions = Rule{
		"model/conditions",
		"A pod is ready when all its containers are and its readiness gates are true",
		podDocs + "#pod-conditions",
	}
	Phase = Rule{
		"model/phase",
		"A pod has succeeded or failed only once its containers have ended, as their exit codes say, " +
			"and is then not ready",
		podDocs + "#pod-phase",
	}
	Endpoints = Rule{
		"model/endpoints",
		"A ready pod has an endpoint, which serves while the pod is ready, " +
			"and is ready while it serves and is not terminating",
		site + "services-networking/endpoint-slices/#conditions",
	}
)

// The rules for when a container is launched, stopped and restarted.
var (
	LaunchOrder = Rule{
		"model/launch-order",
		"A container is launched only after the init containers before it have completed, " +
			"and the sidecars before it have started",
		site + "workloads/pods/sidecar-containers/#sidecar-containers-and-pod-lifecycle",
	}
	Kill = Rule{
		"model/kill",
		"A container is stopped after failureThreshold failed liveness or startup probes in a row, " +
			"and otherwise only with its pod",
		settings,
	}
	Graceful = Rule{
		"model/graceful",
		"A container that is stopped gets its preStop hook, and then SIGTERM",
		podDocs + "#pod-termination-flow",
	}
	GracePeriod = Rule{
		"model/grace-period",
		"SIGKILL comes when the grace period ends: that of the probe which failed, or else the pod's",
		probeDocs + "#probe-level-terminationgraceperiodseconds",
	}
	Restart = Rule{
		"model/restart",
		"A container that has ended is restarted if its restart policy says so, and only then, " +
			"and the status counts each restart",
		podDocs + "#restart-policy",
	}
)

// Rules lists every rule.
var Rules = []Rule{
	StartupFirst, StartupOnce, InitialDelay, Period, KeepsProbing, Timeout,
	Started, Ready, Ended, Conditions, Phase, Endpoints,
	LaunchOrder, Kill, Graceful, GracePeriod, Restart,
}
