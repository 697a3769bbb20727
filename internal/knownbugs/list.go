package knownbugs

const issues = "https://github.com/kubernetes/kubernetes/issues/"

var startupAfterRestart = []string{
	"startup/reruns-after-restart", "startup/reruns-after-restart-http", "startup/reruns-after-crash-exec", "startup/reruns-after-crash-http",
	"sidecar/startup-reruns-after-restart",
}

// List is the known bugs. The first ID of each is the behaviour that shows it best.
var List = []Bug{
	{
		Title:    "A restarted container inherits `started`, so its other probes run before its startup probe",
		Link:     issues + "141155",
		Versions: []Range{{"1.35.0", "1.38.0"}},
		IDs:      startupAfterRestart,
		Symptoms: []string{"probed-before-startup", "became-started"},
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
		Versions: []Range{{"1.35.0", "1.38.0"}},
		IDs:      []string{"kubelet/restart-keeps-startup-gate"},
		Symptoms: []string{"became-ready"},
	},
	{
		Title:    "A restarted container never gets its startup probe",
		Link:     issues + "102230",
		Versions: []Range{{"1.21.0", "1.21.2"}},
		IDs:      startupAfterRestart,
		Symptoms: []string{"probed-before-startup", "became-started"},
	},
}
