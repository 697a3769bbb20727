package webhook

import (
	"net/url"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"probe-conformance/tools/prove/webhook/proxy"
)

// catalogue holds every mutation. The case of the same name in tools/prove says what each stands for.
var catalogue = map[string]Mutation{
	"faithful-mesh":             mesh(proxy.Faithful),
	"mesh-always-healthy":       mesh(proxy.AlwaysHealthy),
	"mesh-only-accepts-200":     mesh(proxy.OnlyAccepts200),
	"mesh-ignores-redirects":    mesh(proxy.IgnoresRedirects),
	"mesh-follows-any-redirect": mesh(proxy.FollowsAnyRedirect),
	"mesh-verifies-tls":         mesh(proxy.VerifiesTLS),
	"mesh-sends-own-headers":    mesh(proxy.SendsOwnHeaders),
	"mesh-limits-bodies":        mesh(proxy.LimitsBodies),
	"mesh-dials-loopback":       mesh(proxy.DialsLoopback),
	"mesh-awaits-tcp-greeting":  mesh(proxy.AwaitsTCPGreeting),
	"mesh-drops-grpc-service":   mesh(proxy.DropsGRPCService),
	"mesh-retries-failures":     mesh(proxy.RetriesFailures),
	"tcp-always-open":           {pod: interceptTCP},

	"query-escaped":   eachHTTP(func(get *corev1.HTTPGetAction) { get.Path = (&url.URL{Path: get.Path}).EscapedPath() }),
	"query-dropped":   eachHTTP(func(get *corev1.HTTPGetAction) { get.Path, _, _ = strings.Cut(get.Path, "?") }),
	"headers-dropped": eachHTTP(func(get *corev1.HTTPGetAction) { get.HTTPHeaders = nil }),
	"host-dropped":    eachProbe(dropHost),
	"exec-resplit":    eachProbe(resplitCommand),
	"exec-replaced":   eachPod(replaceExec),

	"startup-dropped":         eachContainer(func(c *corev1.Container) { c.StartupProbe = nil }),
	"liveness-dropped":        eachContainer(func(c *corev1.Container) { c.LivenessProbe = nil }),
	"readiness-dropped":       eachContainer(func(c *corev1.Container) { c.ReadinessProbe = nil }),
	"liveness-from-readiness": eachContainer(func(c *corev1.Container) { copyAsLiveness(c, c.ReadinessProbe) }),
	"liveness-from-startup":   eachContainer(func(c *corev1.Container) { copyAsLiveness(c, c.StartupProbe) }),
	"readiness-added":         eachContainer(addReadiness),
	"hooks-dropped":           eachContainer(func(c *corev1.Container) { c.Lifecycle = nil }),

	"failure-threshold-lowered": eachProbe(func(s podProbe) { s.probe.FailureThreshold = 1 }),
	"failure-threshold-raised":  eachProbe(func(s podProbe) { s.probe.FailureThreshold += 3 }),
	"success-threshold-lowered": eachProbe(func(s podProbe) { s.probe.SuccessThreshold = 1 }),
	"delay-dropped":             eachProbe(func(s podProbe) { s.probe.InitialDelaySeconds = 0 }),
	"period-doubled":            eachProbe(func(s podProbe) { s.probe.PeriodSeconds *= 2 }),
	"delay-doubled":             eachProbe(func(s podProbe) { s.probe.InitialDelaySeconds *= 2 }),
	"timeout-doubled":           eachProbe(func(s podProbe) { s.probe.TimeoutSeconds *= 2 }),
	"timeout-raised":            eachProbe(func(s podProbe) { s.probe.TimeoutSeconds = max(s.probe.TimeoutSeconds, 30) }),
	"timeout-lowered":           eachProbe(func(s podProbe) { s.probe.TimeoutSeconds = 1 }),
	"probe-grace-dropped":       eachProbe(func(s podProbe) { s.probe.TerminationGracePeriodSeconds = nil }),

	"pod-grace-cut":           eachPod(func(pod *corev1.PodSpec) { pod.TerminationGracePeriodSeconds = new(int64(1)) }),
	"restart-always":          eachPod(func(pod *corev1.PodSpec) { pod.RestartPolicy = corev1.RestartPolicyAlways }),
	"restart-never":           eachPod(func(pod *corev1.PodSpec) { pod.RestartPolicy = corev1.RestartPolicyNever }),
	"readiness-gates-dropped": eachPod(func(pod *corev1.PodSpec) { pod.ReadinessGates = nil }),
	"tolerations-added": eachPod(func(pod *corev1.PodSpec) {
		pod.Tolerations = append(pod.Tolerations, corev1.Toleration{Operator: corev1.TolerationOpExists})
	}),
	"sidecars-demoted": eachPod(demoteSidecars),
	"resize-restarts": eachProbe(func(s podProbe) {
		s.container.ResizePolicy = []corev1.ContainerResizePolicy{{ResourceName: corev1.ResourceCPU,
			RestartPolicy: corev1.RestartContainer}}
	}),

	"status-always-started": eachStatus(func(s *corev1.ContainerStatus) { s.Started = new(s.State.Running != nil) }),
	"status-always-ready":   eachStatus(func(s *corev1.ContainerStatus) { s.Ready = s.State.Running != nil }),
	"status-ready-after-restart": eachStatus(func(s *corev1.ContainerStatus) {
		s.Ready = s.Ready || s.RestartCount > 0 && s.State.Running != nil
	}),
	"status-never-recovers": {status: stayMarkedUnready},

	"startup-gate-lost":        {status: stayUnready},
	"new-container-ready":      {status: stayUnready},
	"ready-at-deadline":        keepUnready(0),
	"readiness-inherited":      keepUnready(1),
	"completed-runs-again":     eachProbe(func(s podProbe) { s.probe.FailureThreshold += 2 }),
	"ended-pod-published":      {status: forgetEndedAddress},
	"sidecar-liveness-goes-on": mesh(proxy.HidesLivenessInDrain),

	"invalid-probes-repaired": {pod: repairProbes, podUpdate: repairUpdate},

	"unready-always-published": {service: func(service *corev1.ServiceSpec) { service.PublishNotReadyAddresses = true }},
	"unready-never-published":  {service: func(service *corev1.ServiceSpec) { service.PublishNotReadyAddresses = false }},
	"rollout-settings-lost":    {deployment: loseRolloutSettings},
	"statefulset-unordered": {statefulSet: func(set *appsv1.StatefulSetSpec) {
		set.PodManagementPolicy = appsv1.ParallelPodManagement
	}},
	"terminating-unmarked": {endpoint: unmarkTerminating},

	"endpoints-stuck": {refused: []Rule{rule("endpointslices.discovery.k8s.io", update), rule("endpoints", update)}},
	"workload-status-stuck": {refused: []Rule{rule("deployments/status.apps", update), rule("jobs/status.batch", update),
		rule("poddisruptionbudgets/status.policy", update)}},
	"events-refused": {refused: []Rule{rule("events", create, update)}, mentioning: " probe"},
}

// eachPod edits every pod that has a probe. It leaves others, such as the suite's clients, unchanged.
func eachPod(edit func(*corev1.PodSpec)) Mutation {
	return Mutation{pod: func(pod *corev1.PodSpec, _ string) {
		if hasProbes(pod) {
			edit(pod)
		}
	}}
}

func eachContainer(edit func(*corev1.Container)) Mutation {
	return Mutation{pod: func(pod *corev1.PodSpec, _ string) {
		for c := range containers(pod) {
			edit(c)
		}
	}}
}

func eachStatus(edit func(*corev1.ContainerStatus)) Mutation {
	return Mutation{status: func(status, _ *corev1.PodStatus) {
		for i := range status.ContainerStatuses {
			edit(&status.ContainerStatuses[i])
		}
	}}
}

// stayMarkedUnready keeps the conditions of a pod that the control plane has marked unready while its containers were
// ready.
func stayMarkedUnready(status, old *corev1.PodStatus) {
	isTrue := func(kind corev1.PodConditionType) bool {
		return slices.ContainsFunc(old.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == kind && c.Status == corev1.ConditionTrue
		})
	}
	if isTrue(corev1.ContainersReady) && !isTrue(corev1.PodReady) {
		status.Conditions = old.Conditions
	}
}

func eachProbe(edit func(podProbe)) Mutation {
	return Mutation{pod: func(pod *corev1.PodSpec, _ string) {
		for s := range probes(pod) {
			edit(s)
		}
	}}
}

func eachHTTP(edit func(*corev1.HTTPGetAction)) Mutation {
	return eachProbe(func(s podProbe) {
		if s.probe.HTTPGet != nil {
			edit(s.probe.HTTPGet)
		}
	})
}

func dropHost(s podProbe) {
	if s.probe.HTTPGet != nil {
		s.probe.HTTPGet.Host = ""
	}
	if s.probe.TCPSocket != nil {
		s.probe.TCPSocket.Host = ""
	}
}

// resplitCommand does to the arguments what passing them unquoted through a shell does.
func resplitCommand(s podProbe) {
	if s.probe.Exec != nil {
		s.probe.Exec.Command = strings.Fields(strings.Join(s.probe.Exec.Command, " "))
	}
}

func replaceExec(pod *corev1.PodSpec) {
	for s := range probes(pod) {
		if ports := pod.Containers[0].Ports; s.probe.Exec != nil && len(ports) > 0 {
			s.probe.ProbeHandler = corev1.ProbeHandler{
				TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(ports[0].ContainerPort)},
			}
		}
	}
}

func copyAsLiveness(c *corev1.Container, model *corev1.Probe) {
	if model != nil {
		c.LivenessProbe = model.DeepCopy()
		c.LivenessProbe.SuccessThreshold = 1
	}
}

// addReadiness gives each container that declares a port a standard readiness probe, which it does not serve.
func addReadiness(c *corev1.Container) {
	if c.ReadinessProbe == nil && len(c.Ports) > 0 {
		c.ReadinessProbe = &corev1.Probe{
			ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/healthz", Port: intstr.FromInt32(8081)}},
		}
	}
}

func demoteSidecars(pod *corev1.PodSpec) {
	for _, c := range pod.InitContainers {
		if isSidecar(c) {
			c.RestartPolicy = nil
			pod.Containers = append(pod.Containers, c)
		}
	}
	pod.InitContainers = slices.DeleteFunc(pod.InitContainers, isSidecar)
}

func loseRolloutSettings(deployment *appsv1.DeploymentSpec) {
	deployment.MinReadySeconds = 0
	if update := deployment.Strategy.RollingUpdate; update != nil {
		update.MaxUnavailable = new(intstr.FromString("100%"))
	}
}

func unmarkTerminating(conditions *discoveryv1.EndpointConditions) {
	conditions.Terminating, conditions.Serving = new(false), conditions.Ready
}
