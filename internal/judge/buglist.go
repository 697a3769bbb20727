package judge

const issues = "https://github.com/kubernetes/kubernetes/issues/"

var startupAfterRestart = []string{
	"startup/reruns-after-restart", "startup/reruns-after-restart-http", "startup/reruns-after-crash-exec", "startup/reruns-after-crash-http",
	"sidecar/startup-reruns-after-restart",
}

// KnownBugs are the upstream bugs that the suite finds, listed so that they are told from new ones. The first ID of each is the behaviour that shows it best.
var KnownBugs = []Bug{
	{
		Title:     "A restarted container inherits `started`, so its other probes run before its startup probe",
		Link:      issues + "141155",
		Versions:  []Range{{"1.35.0", ""}},
		IDs:       startupAfterRestart,
		Symptoms:  []string{"probed-before-startup", "became-started"},
		RacingIDs: []string{"startup/reruns-after-crash-exec", "startup/reruns-after-crash-http"},
	},
	{
		Title:    "A kubelet restart makes an unready pod ready for a moment",
		Link:     issues + "135795",
		Versions: []Range{{"1.21.0", "1.35.0"}},
		IDs:      []string{"kubelet/restart-keeps-pod-unready", "kubelet/restart-keeps-startup-gate"},
		Symptoms: []string{"became-ready"},
	},
	{
		Title:    "A kubelet restart makes a pod that is still starting ready for good",
		Link:     issues + "142305",
		Versions: []Range{{"1.35.0", ""}},
		IDs:      []string{"kubelet/restart-keeps-startup-gate"},
		Symptoms: []string{"became-ready"},
	},
	{
		Title:    "After a kubelet restart, a sidecar's startup probe keeps a crashed container from being restarted",
		Link:     issues + "136910",
		Versions: []Range{{"1.35.0", "1.35.4"}},
		IDs:      []string{"kubelet/restart-keeps-restarting"},
		Symptoms: []string{"not-restarted"},
	},
	{
		Title:    "Exec readiness probes stop once a pod is terminating",
		Link:     issues + "140881",
		Versions: []Range{{"1.35.0", "1.35.11"}, {"1.36.3", "1.36.7"}},
		IDs:      []string{"termination/readiness-continues-exec"},
		Symptoms: []string{"probes-missing"},
	},
	{
		Title:    "In a pod that never restarts, a sidecar that was down when a probe fell due is not probed again",
		Link:     issues + "132826",
		Versions: []Range{{"1.29.0", "1.33.6"}, {"1.34.0", "1.34.2"}},
		IDs:      []string{"sidecar/startup-survives-crashes", "sidecar/startup-failure-restarts-it", "sidecar/liveness-restarts-it-alone"},
		Symptoms: []string{"never-launched", "probes-missing"},
		Race:     true,
	},
	{
		Title:    "kube-proxy keeps a UDP flow on a pod that has turned unready",
		Link:     issues + "125467",
		Versions: []Range{{"1.29.0", "1.29.10"}, {"1.30.0", "1.30.6"}, {"1.31.0", "1.31.2"}},
		InProxy:  true,
		IDs:      []string{"endpoints/udp-flow-moves"},
		Symptoms: []string{"stale-traffic"},
	},
	{
		Title:    "The names of a probe's headers are case-sensitive",
		Link:     issues + "117182",
		Versions: []Range{{"1.21.0", "1.24.14"}, {"1.25.0", "1.25.10"}, {"1.26.0", "1.26.5"}, {"1.27.0", "1.27.2"}},
		IDs:      []string{"http/header-names-ignore-case"},
		Symptoms: []string{"wrong-request", "probes-missing"},
	},
	{
		Title:    "Readiness probes stop once a pod is terminating",
		Link:     issues + "110309",
		Versions: []Range{{"1.22.0", "1.22.11"}, {"1.23.0", "1.23.8"}, {"1.24.0", "1.24.2"}},
		IDs: []string{
			"termination/readiness-continues-http", "termination/readiness-continues-tcp", "termination/readiness-continues-grpc",
			"termination/readiness-continues-exec", "termination/endpoint-conditions", "termination/liveness-stops",
		},
		Symptoms: []string{"probes-missing", "stayed-ready"},
	},
	{
		Title:    "A restarted container never gets its startup probe",
		Link:     issues + "102230",
		Versions: []Range{{"1.21.0", "1.21.1"}},
		IDs:      startupAfterRestart,
		Symptoms: []string{"probed-before-startup", "became-started"},
	},
}
