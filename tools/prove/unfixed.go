package main

// unfixedBugs have no fix in any release, so none can be the control. The control has a webhook that hides the bug,
// which shows that the spec can pass.
var unfixedBugs = []Case{
	admission(Case{
		Name: "startup-gate-lost", FaultHidesBug: true, Issues: []string{"kubernetes/kubernetes#135795"},
		Summary: "A restarted kubelet calls a container started. Every release does, so the control holds those " +
			"updates back",
		MustFail: "kubelet/restart-keeps-startup-gate", Step: "stay:unready", Symptom: "became-ready",
	}),
	admission(Case{
		Name: "new-container-ready", FaultHidesBug: true,
		Summary: "A restarted kubelet calls a new container ready. Every release does, so the control holds those " +
			"updates back",
		MustFail: "kubelet/restart-keeps-new-pod-unready", Step: "stay:unready|always:unready", Symptom: "became-ready",
	}),
	admission(Case{
		Name: "ended-pod-published", FaultHidesBug: true,
		Summary: "An unready pod that ends stays in the endpoints. It does in every release, so the control takes " +
			"its address out of its status",
		MustFail: "endpoints/ended-unready-pod-leaves", Step: "endpoint-dropped", Symptom: "stale-endpoint",
	}),
	admission(Case{
		Name: "sidecar-liveness-goes-on", FaultHidesBug: true, Issues: []string{"kubernetes/kubernetes#141766"},
		Summary: "A terminating pod's sidecar gets liveness probes. It does in every release, so the control has a " +
			"mesh that keeps them from it",
		MustFail: "sidecar/liveness-stops-on-termination", Step: "probes-stop:liveness", Symptom: "unexpected-liveness",
	}),
	admission(Case{
		Name: "ready-at-deadline", FaultHidesBug: true,
		Summary: "A container that has passed no probe is called ready at its pod's deadline. The control keeps it " +
			"unready in the status",
		MustFail: "termination/deadline-makes-nothing-ready", Step: "always:unready", Symptom: "became-ready",
	}),
	admission(Case{
		Name: "completed-runs-again", FaultHidesBug: true,
		Summary: "A container that completes during a probe is run again. The control raises the probe's threshold, " +
			"so that the one failure does not count",
		MustFail: "liveness/completed-stays-completed", Step: "pod-ends", Symptom: "restarted",
	}),
	admission(Case{
		Name: "readiness-inherited", FaultHidesBug: true, Issues: []string{"kubernetes/kubernetes#141473"},
		Summary: "On " + newest.Version + ", a restarted kubelet gives a container the readiness of the one that it " +
			"replaced. The control keeps it unready in the status",
		Bad: newest, Compiled: true,
		MustFail: "kubelet/restart-forgets-replaced-container", Step: "stay:unready|always:unready",
		Symptom: "became-ready",
	}),
}
