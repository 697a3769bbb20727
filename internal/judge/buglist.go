package judge

import (
	"slices"

	"probe-conformance/internal/judge/model"
	"probe-conformance/internal/judge/symptom"
	"probe-conformance/internal/witness/wire"
)

const (
	issues  = "https://github.com/kubernetes/kubernetes/issues/"
	sources = "https://github.com/kubernetes/kubernetes/blob/"
)

var startupAfterRestart = []string{
	"startup/reruns-after-restart",
	"startup/reruns-after-restart-http",
	"startup/reruns-after-crash-exec",
	"startup/reruns-after-crash-http",
	"sidecar/startup-reruns-after-restart",
}

var (
	// heldByStartup is the step at which a restarted container must wait for its own startup probe.
	heldByStartup = []string{"held-by-startup"}
	// takenAsStarted lists the rules that are broken when a container counts as started without its startup probe.
	takenAsStarted = map[model.Rule][]string{
		model.StartupFirst: {symptom.ProbedBeforeStartup},
		model.Started:      {symptom.BecameStarted},
		model.Ready:        {symptom.BecameReady},
		model.InitialDelay: {symptom.ProbesMissing, symptom.ProbedLate},
		model.KeepsProbing: {symptom.ProbesMissing},
		model.LaunchOrder:  {symptom.LaunchedEarly},
		model.Kill:         {symptom.KilledBeforeStartup},
	}
	// probesStop lists the rules that are broken when probes stop coming.
	probesStop = map[model.Rule][]string{
		model.InitialDelay: {symptom.ProbesMissing},
		model.KeepsProbing: {symptom.ProbesMissing},
	}
)

func when(circumstances ...model.Circumstance) []model.Circumstance { return circumstances }

// KnownBugs are the upstream bugs that the suite finds, listed so that new ones stand out.
var KnownBugs = slices.Concat(nodeBugs, endpointBugs, workloadBugs)

// noSymptom is that of a comparison by one of Gomega's own matchers.
const noSymptom = ""

// nodeBugs are in the kubelet or the runtime.
var nodeBugs = []Bug{
	{
		Title:     "A restarted container inherits `started`, so its other probes run before its startup probe",
		Link:      issues + "141155",
		Versions:  []Range{{"1.35.0", ""}},
		IDs:       startupAfterRestart,
		Symptoms:  []string{symptom.ProbedBeforeStartup, symptom.BecameStarted},
		Steps:     heldByStartup,
		Rules:     takenAsStarted,
		When:      when(model.Restarted, model.HasStartupProbe),
		RacingIDs: []string{"startup/reruns-after-crash-exec", "startup/reruns-after-crash-http"},
	},
	{
		Title:    "A kubelet restart makes an unready pod ready for a moment",
		Link:     issues + "135795",
		Versions: []Range{{"1.21.0", "1.35.0"}},
		IDs: []string{
			"kubelet/restart-keeps-pod-unready",
			"kubelet/restart-keeps-new-pod-unready",
			"kubelet/restart-keeps-startup-gate",
		},
		Symptoms: []string{symptom.BecameReady},
		Steps:    []string{"stay:unready", "always:unready"},
		Rules: map[model.Rule][]string{
			model.Ready:        {symptom.BecameReady},
			model.Started:      {symptom.BecameStarted},
			model.StartupFirst: {symptom.ProbedBeforeStartup},
		},
		When: when(model.NodeRestarted),
	},
	{
		Title:    "A kubelet restart makes a pod that is still starting ready for good",
		Link:     issues + "142305",
		Versions: []Range{{"1.35.0", ""}},
		IDs:      []string{"kubelet/restart-keeps-startup-gate"},
		Symptoms: []string{symptom.BecameReady},
		Steps:    []string{"stay:unready"},
		Rules:    takenAsStarted,
		When:     when(model.NodeRestarted, model.HasStartupProbe),
	},
	{
		Title:      "After a kubelet restart, a container that the API server has not heard of inherits readiness",
		Link:       issues + "141473",
		Versions:   []Range{{"1.35.0", "1.38.0"}},
		IDs:        []string{"kubelet/restart-forgets-replaced-container"},
		Symptoms:   []string{symptom.BecameReady},
		Steps:      []string{"stay:unready", "always:unready"},
		AlsoBreaks: map[model.Rule][]string{model.Ready: {symptom.BecameReady}},
	},
	{
		Title:    "After a kubelet restart, a sidecar's startup probe keeps a crashed container from being restarted",
		Link:     issues + "136910",
		Versions: []Range{{"1.35.0", "1.35.4"}},
		IDs:      []string{"kubelet/restart-keeps-restarting"},
		Symptoms: []string{symptom.NotRestarted},
		Steps:    []string{"replaced"},
		Rules:    map[model.Rule][]string{model.Restart: {symptom.NotRestarted}},
		When:     when(model.NodeRestarted, model.BesideSidecar),
	},
	{
		Title:    "Exec readiness probes stop once a pod is terminating",
		Link:     issues + "140881",
		Versions: []Range{{"1.35.0", "1.35.11"}, {"1.36.3", "1.36.7"}},
		IDs:      []string{"termination/readiness-continues-exec"},
		Symptoms: []string{symptom.ProbesMissing},
		Steps:    []string{"stay:ready"},
		Rules:    probesStop,
		When:     when(model.Terminating, model.ExecProbe),
	},
	{
		Title:    "In a pod that never restarts, a sidecar that was down when a probe fell due is not probed again",
		Link:     issues + "132826",
		Versions: []Range{{"1.29.0", "1.33.6"}, {"1.34.0", "1.34.2"}},
		IDs: []string{
			"sidecar/startup-survives-crashes",
			"sidecar/startup-failure-restarts-it",
			"sidecar/liveness-restarts-it-alone",
		},
		Symptoms: []string{symptom.NeverLaunched, symptom.ProbesMissing},
		Steps:    []string{"launched-after-sidecar", "probed:liveness"},
		// A container that has no worker for its startup probe counts as started.
		Rules: takenAsStarted,
		When:  when(model.Sidecar, model.Restarted, model.NeverRestarts),
		Race:  true,
	},
	{
		Title:    "A sidecar's liveness probe goes on while its pod is terminating",
		Link:     issues + "141766",
		Versions: []Range{{"1.29.0", ""}},
		IDs:      []string{"sidecar/liveness-stops-on-termination"},
		Symptoms: []string{symptom.UnexpectedProbe(wire.Liveness)},
		Steps:    []string{"probes-stop:liveness"},
	},
	{
		Title:    "The names of a probe's headers are case-sensitive",
		Link:     issues + "117182",
		Versions: []Range{{"1.21.0", "1.24.14"}, {"1.25.0", "1.25.10"}, {"1.26.0", "1.26.5"}, {"1.27.0", "1.27.2"}},
		IDs:      []string{"http/header-names-ignore-case"},
		Symptoms: []string{symptom.WrongRequest, symptom.ProbesMissing},
		Steps:    []string{"request:liveness", "request:readiness"},
		Rules:    probesStop,
		When:     when(model.SetsHeaders),
	},
	{
		Title:    "Readiness probes stop once a pod is terminating",
		Link:     issues + "110309",
		Versions: []Range{{"1.22.0", "1.22.11"}, {"1.23.0", "1.23.8"}, {"1.24.0", "1.24.2"}},
		IDs: []string{
			"termination/readiness-continues-http",
			"termination/readiness-continues-tcp",
			"termination/readiness-continues-grpc",
			"termination/readiness-continues-exec",
			"termination/endpoint-conditions",
			"termination/liveness-stops",
		},
		Symptoms: []string{symptom.ProbesMissing, symptom.StayedReady},
		Steps:    []string{"stay:ready", "be:unready", "probes-stop:liveness"},
		// The kubelet removes the probes' workers, and then treats the container as if it had no probes.
		Rules: map[model.Rule][]string{
			model.InitialDelay: {symptom.ProbesMissing},
			model.KeepsProbing: {symptom.ProbesMissing},
			model.Ready:        {symptom.StayedReady, symptom.BecameReady},
		},
		When: when(model.Terminating),
	},
	{
		Title:    "A restarted container never gets its startup probe",
		Link:     issues + "102230",
		Versions: []Range{{"1.21.0", "1.21.1"}},
		// The worker of a startup probe that has passed is removed, and its metrics with it.
		IDs:      append(slices.Clone(startupAfterRestart), "metrics/probe-total"),
		Symptoms: []string{symptom.ProbedBeforeStartup, symptom.BecameStarted, noSymptom},
		Steps:    []string{"held-by-startup", "probe-counts"},
		Rules:    takenAsStarted,
		When:     when(model.Restarted, model.HasStartupProbe),
	},
	{
		Title: "containerd waits two minutes beyond an exec probe's timeout for a child that holds its " +
			"output, unless drain_exec_sync_io_timeout is set",
		Link:         "https://github.com/containerd/containerd/issues/10094",
		Versions:     []Range{{"1.7.0", ""}},
		InContainerd: true,
		IDs:          []string{"servers/redis-hangs-in-a-pipeline"},
		Symptoms:     []string{symptom.NotRestarted},
		Steps:        []string{"reported:ready:1"},
	},
	{
		Title:        "On a host with cgroup v1, a restart of containerd can cost a pod its sandbox",
		Link:         "https://github.com/containerd/containerd/blob/v1.7.24/runtime/v2/shim_load.go",
		Versions:     []Range{{"1.7.24", "1.7.25"}}, // no other 1.7 release has been tried
		InContainerd: true,
		IDs:          []string{"pod/runtime-restart-keeps-probes"},
		Symptoms:     []string{symptom.Restarted},
		Steps:        []string{"survive:liveness"},
		Rules:        map[model.Rule][]string{model.Kill: {symptom.Restarted, symptom.KilledEarly}},
		Race:         true,
	},
	{
		Title:    "A kubelet restart makes an unready container ready for a moment, if that is under 10 s old",
		Link:     sources + "v1.37.3/pkg/kubelet/prober/prober_manager.go",
		Versions: []Range{{"1.35.0", ""}},
		IDs:      []string{"kubelet/restart-keeps-new-pod-unready"},
		Symptoms: []string{symptom.BecameReady},
		Steps:    []string{"stay:unready", "always:unready"},
		Rules:    map[model.Rule][]string{model.Ready: {symptom.BecameReady}},
		When:     when(model.NewAtRestart),
	},
	{
		Title:    "A failed probe that ends a pod gets the pod's grace period, and not its own",
		Link:     sources + "v1.37.2/pkg/kubelet/kuberuntime/kuberuntime_manager.go",
		Versions: []Range{{"1.21.0", ""}},
		Rules:    map[model.Rule][]string{model.GracePeriod: {symptom.GraceTooLong, symptom.GraceTooShort}},
		When:     when(model.NeverRestarts, model.OwnGracePeriod),
	},
	{
		Title:    "A container that has completed is run again, if a probe fails before the kubelet notices the exit",
		Link:     sources + "v1.37.3/pkg/kubelet/pod_workers.go",
		Versions: []Range{{"1.21.0", ""}},
		IDs:      []string{"liveness/completed-stays-completed"},
		Symptoms: []string{symptom.Restarted},
		Steps:    []string{"pod-ends"},
		Rules:    map[model.Rule][]string{model.Restart: {symptom.Restarted}},
		When:     when(model.FailedAfterExit),
		Race:     true,
	},
	{
		Title:    "A pod that is past its deadline loses its probes, and its containers are then reported started and ready",
		Link:     sources + "v1.34.3/pkg/kubelet/prober/worker.go",
		Versions: []Range{{"1.21.0", ""}},
		IDs:      []string{"termination/deadline-makes-nothing-ready"},
		Symptoms: []string{symptom.BecameReady},
		Steps:    []string{"always:unready"},
		Rules: map[model.Rule][]string{
			model.Ready:        {symptom.BecameReady},
			model.Started:      {symptom.BecameStarted},
			model.InitialDelay: {symptom.ProbesMissing},
			model.KeepsProbing: {symptom.ProbesMissing},
		},
		When: when(model.EndedByKubelet),
		Race: true,
	},
	{
		Title:     "A startup probe that has passed is run again, if the next one falls due before the status changes",
		Link:      issues + "117153",
		Versions:  []Range{{"1.21.0", "1.32.0"}},
		IDs:       []string{"startup/slow-pass-is-the-last", "startup/runs-until-first-pass"},
		Symptoms:  []string{symptom.UnexpectedProbe(wire.Startup)},
		Steps:     []string{"passed-once:startup"},
		Rules:     map[model.Rule][]string{model.StartupOnce: {symptom.UnexpectedProbe(wire.Startup)}},
		When:      when(model.BeforeStarted),
		RacingIDs: []string{"startup/runs-until-first-pass"},
	},
	{
		Title:    "A sidecar gets no SIGTERM if its pod is deleted before a later sidecar has run",
		Link:     issues + "125880",
		Versions: []Range{{"1.29.0", "1.29.8"}, {"1.30.0", "1.30.4"}},
		IDs:      []string{"sidecar/stopped-while-starting"},
		Symptoms: []string{symptom.NotKilled},
		Steps:    []string{"outlive-sigterm"},
	},
	{
		Title:    "In a new sandbox, a pod whose sidecar has not started stays in the phase Running",
		Link:     issues + "127793",
		Versions: []Range{{"1.29.0", "1.33.0"}},
		IDs:      []string{"pod/new-sandbox-waits-for-sidecar"},
		Symptoms: []string{noSymptom},
		Steps:    []string{"pending"},
	},
	{
		Title:    "In a new sandbox, the main containers are launched before the init containers have completed",
		Link:     issues + "120247",
		Versions: []Range{{"1.28.0", "1.28.2"}},
		IDs:      []string{"pod/new-sandbox-waits-for-init"},
		Symptoms: []string{symptom.LaunchedEarly},
		Steps:    []string{"launched-after-init"},
	},
	{
		Title:    "A pod that its kubelet ends is reported as both failed and ready",
		Link:     issues + "108594",
		Versions: []Range{{"1.22.0", "1.22.11"}, {"1.23.0", "1.23.8"}, {"1.24.0", "1.24.2"}},
		IDs:      []string{"termination/ended-pod-is-unready"},
		Symptoms: []string{symptom.ReadyWhenEnded},
		Steps:    []string{"keep:" + model.Phase.ID},
		Rules:    map[model.Rule][]string{model.Phase: {symptom.ReadyWhenEnded}},
		Race:     true,
	},
	{
		Title:    "The event for an exec probe that timed out gives no reason",
		Link:     issues + "106111",
		Versions: []Range{{"1.21.0", "1.23.0"}},
		IDs:      []string{"events/exec-timeout"},
		Symptoms: []string{symptom.EventMissing},
		Steps:    []string{"event:Unhealthy"},
	},
	{
		Title:    "The readiness probe that should follow a passed startup probe at once waits for its period",
		Link:     issues + "99979",
		Versions: []Range{{"1.21.0", "1.22.0"}},
		IDs:      []string{"startup/readiness-follows-at-once", "timing/extra-readiness-probes"},
		Symptoms: []string{symptom.ProbesMissing, symptom.ProbedLate},
		Steps:    []string{"probed-after-startup:readiness", "extra-probe:readiness"},
	},
	{
		Title:    "Liveness probes go on while a pod is terminating",
		Link:     issues + "107473",
		Versions: []Range{{"1.21.0", "1.22.0"}},
		IDs:      []string{"termination/liveness-stops"},
		Symptoms: []string{symptom.UnexpectedProbe(wire.Liveness)},
		Steps:    []string{"probes-stop:liveness"},
	},
}
