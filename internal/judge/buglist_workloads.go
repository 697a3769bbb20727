package judge

// workloadBugs are in the controllers that count ready pods. The kubelet's version stands for theirs.
var workloadBugs = []Bug{
	{
		Title:    "A DaemonSet's update does not count an old unready pod against maxUnavailable",
		Link:     issues + "123232",
		Versions: []Range{{"1.21.0", "1.29.10"}, {"1.30.0", "1.30.6"}},
		IDs:      []string{"workloads/daemonset-stops-at-unready"},
		Symptoms: []string{noSymptom},
		Steps:    []string{"old-pod-outlasts-second-update"},
	},
	{
		Title:    "A DaemonSet's counts go stale while it cannot create a pod",
		Link:     issues + "112010",
		Versions: []Range{{"1.21.0", "1.25.6"}, {"1.26.0", "1.26.1"}},
		IDs:      []string{"workloads/daemonset-counts-over-quota"},
		Symptoms: []string{noSymptom},
		Steps:    []string{"counts-ready-pod"},
	},
	{
		Title:    "A StatefulSet's counts go stale while it cannot create a pod",
		Link:     issues + "108837",
		Versions: []Range{{"1.21.0", "1.23.16"}, {"1.24.0", "1.24.10"}},
		IDs:      []string{"workloads/statefulset-counts-when-stuck"},
		Symptoms: []string{noSymptom},
		Steps:    []string{"counts-ready-pod"},
	},
	{
		Title:    "While one pod is unready, a ReplicaSet does not count another as available after minReadySeconds",
		Link:     issues + "108266",
		Versions: []Range{{"1.21.0", "1.34.0"}},
		IDs:      []string{"workloads/available-one-by-one"},
		Symptoms: []string{noSymptom},
		Steps:    []string{"both-available"},
	},
	{
		Title:    "A StatefulSet counts a ready pod as available late, by up to another minReadySeconds",
		Link:     issues + "119352",
		Versions: []Range{{"1.22.0", "1.35.1"}},
		IDs:      []string{"workloads/statefulset-available-in-time"},
		Symptoms: []string{noSymptom},
		Steps:    []string{"available-in-time"},
		Race:     true,
	},
	{
		Title:    "The update of a StatefulSet with parallel pod management ignores minReadySeconds",
		Link:     issues + "119234",
		Versions: []Range{{"1.22.0", "1.34.0"}},
		IDs:      []string{"workloads/statefulset-update-waits"},
		Symptoms: []string{noSymptom},
		Steps:    []string{"waits-for-min-ready"},
	},
	{
		Title:    "A Job counts the pods that it has just deleted as ready",
		Link:     issues + "125185",
		Versions: []Range{{"1.23.0", "1.31.0"}},
		IDs:      []string{"workloads/job-drops-deleted-pod"},
		Symptoms: []string{noSymptom},
		Steps:    []string{"none-ready-once-none-active"},
	},
}
