package main

import "probe-conformance/tools/prove/faults"

// admission completes a case whose fault is the mutation of the same name.
func admission(c Case) Case {
	c.Fault = faults.Admission(c.Name)
	return c
}

const resetDirect = "FORWARD -s $PODS -p tcp --dport 8080 --syn -m conntrack ! --ctstate DNAT -j REJECT " +
	"--reject-with tcp-reset"

var harmless = []Case{
	admission(Case{
		Name:    "faithful-mesh",
		Summary: "A mesh injects a sidecar and sends HTTP, TCP and gRPC probes through it, correctly", AlsoRun: ".*",
	}),
	{
		Name: "hidden-policy", Summary: "A policy that the suite cannot see drops all traffic from pods",
		Fault:        faults.Drop("", "FORWARD -s $PODS"),
		Inconclusive: "endpoints/(one-container-unready|traffic-moves-and-returns)|dns/cluster-ip-ignores-readiness",
		AlsoRun:      "endpoints/conditions-follow-readiness",
	},
	{
		Name: "mesh-forbids-direct-traffic", Summary: "Connections to a pod's own IP are reset, and Services work",
		Fault:        faults.NodeScript{Inject: "iptables -w -I " + resetDirect, Undo: "iptables -w -D " + resetDirect},
		Inconclusive: "endpoints/(one-container-unready|named-port)",
		AlsoRun:      "endpoints/traffic-moves-and-returns|dns/cluster-ip-ignores-readiness",
	},
}

// The steps at which many cases fail.
const (
	requestStep     = "request:.*"
	startupGateStep = "held-by-startup"
	killStep        = "killed-(by|at-threshold):.*"
	// Readiness that comes too soon shows at either, by when its status arrives.
	unreadyStep = "stay:unready|be:ready"
)

// injected are faults that clusters have in the field.
var injected = []Case{
	// A mesh that carries probes and gets one thing wrong.
	admission(Case{
		Name: "mesh-always-healthy", Summary: "A mesh answers 200 whatever the app says",
		MustFail: "(readiness/follows|liveness/restarts-on-failure|startup/gates-other-probes|" +
			"sidecar/readiness-counts)-(http|tcp|grpc)",
		Step:    startupGateStep + "|" + unreadyStep + "|" + killStep,
		Symptom: "probed-before-startup|became-(ready|started)|not-killed",
		AlsoRun: "grpc/(serving-status|errors-fail|wrong-port-fails|plaintext-by-default)|" +
			"termination/readiness-continues-(tcp|grpc)|http/named-port",
	}),
	admission(Case{
		Name: "mesh-only-accepts-200", Summary: "A mesh takes only 200 for success",
		MustFail: "http/status-codes", Step: "be:ready", Symptom: "stayed-unready",
	}),
	admission(Case{
		Name: "mesh-ignores-redirects", Summary: "A mesh passes a redirect without following it",
		MustFail: "http/follows-local-redirects", Step: "be:unready", Symptom: "stayed-ready",
	}),
	admission(Case{
		Name: "mesh-follows-any-redirect", Summary: "A mesh follows redirects to other hosts",
		MustFail: "http/stops-at-foreign-redirect", Step: "be:ready", Symptom: "stayed-unready",
	}),
	admission(Case{
		Name: "mesh-verifies-tls", Summary: "A mesh verifies the app's certificate",
		MustFail: "http/https-skips-verification", Step: "be:started", Symptom: "stayed-not-started",
	}),
	admission(Case{
		Name: "mesh-sends-own-headers", Summary: "A mesh sends its own headers in place of the kubelet's",
		MustFail: "http/(default-request|custom-headers)", Step: requestStep, Symptom: "wrong-request",
	}),
	admission(Case{
		Name: "mesh-limits-bodies", Summary: "A mesh fails a response that overflows its buffer",
		MustFail: "http/large-body-passes", Step: "be:ready", Symptom: "stayed-unready",
	}),
	admission(Case{
		Name: "mesh-dials-loopback", Summary: "A mesh probes localhost, not the pod's IP",
		MustFail: "http/loopback-listener-fails", Step: unreadyStep, Symptom: "became-ready",
	}),
	admission(Case{
		Name: "mesh-awaits-tcp-greeting", Summary: "A mesh wants a TCP server to speak first",
		MustFail: "tcp/(open-passes-closed-fails|hang-up-passes)", Step: "be:ready", Symptom: "stayed-unready",
	}),
	admission(Case{
		Name: "mesh-drops-grpc-service", Summary: "A mesh leaves the service out of gRPC checks",
		MustFail: "grpc/service-name", Step: requestStep, Symptom: "wrong-request",
	}),
	admission(Case{
		Name: "mesh-retries-failures", Summary: "A mesh retries a failed probe twice",
		MustFail: "timing/(liveness|readiness)-failure-threshold", Step: killStep + "|lose-readiness",
		Symptom: "killed-late|stayed-ready",
	}),
	admission(Case{
		Name: "tcp-always-open", Summary: "A proxy accepts TCP probes, so they pass with nothing listening",
		Issues:   []string{"linkerd/linkerd2#7777"},
		MustFail: "tcp/open-passes-closed-fails|readiness/follows-tcp", Step: unreadyStep, Symptom: "became-ready",
	}),

	// An injector or a policy engine that rewrites, drops or adds probes.
	admission(Case{
		Name: "query-escaped", Summary: "The query is escaped into the path",
		Issues:   []string{"knative/serving#14357", "hashicorp/consul#12528"},
		MustFail: "http/query-(string|is-literal)", Step: requestStep, Symptom: "wrong-request",
	}),
	admission(Case{
		Name: "query-dropped", Summary: "The query is cut off",
		MustFail: "http/query-(string|is-literal)", Step: requestStep, Symptom: "wrong-request",
	}),
	admission(Case{
		Name: "headers-dropped", Summary: "A probe's headers are lost",
		Issues:   []string{"istio/istio#23482", "istio/istio#46087"},
		MustFail: "http/(custom-headers|header-names-ignore-case|host-header|empty-value-removes-header)",
		Step:     requestStep, Symptom: "wrong-request",
	}),
	admission(Case{
		Name: "host-dropped", Summary: "A probe's host field is stripped, not refused",
		MustFail: "http/host-field|pod/ipv6-host|validation/pod-security-refuses-host",
		Step:     "probed:readiness|not-admitted|" + requestStep, Symptom: "probes-missing|accepted|wrong-request",
	}),
	admission(Case{
		Name: "exec-resplit", Summary: "A command's arguments are joined and split again, as by a shell",
		MustFail: "exec/no-shell", Step: requestStep, Symptom: "wrong-request",
	}),
	admission(Case{
		Name: "exec-replaced", Summary: "Exec probes are replaced by TCP probes of the pod's first port",
		MustFail: "exec/(exit-codes|large-output)|" +
			"(readiness/follows|liveness/restarts-on-failure|startup/gates-other-probes)-exec",
		Step:    startupGateStep + "|" + unreadyStep + "|survive:.*",
		Symptom: "probed-before-startup|became-(ready|started)|probes-missing",
		AlsoRun: "(sidecar/readiness-counts|termination/readiness-continues)-exec|http/query-by-exec",
	}),
	admission(Case{
		Name: "startup-dropped", Summary: "Startup probes are dropped",
		MustFail: "startup/(gates-other-probes-http|threshold-restarts|hands-over-to-liveness|" +
			"reruns-after-(restart|crash)-http)",
		Step: startupGateStep + "|" + killStep, Symptom: "probed-before-startup|became-started|not-killed",
		AlsoRun: "startup/reruns-after-crash-exec|sidecar/startup-reruns-after-restart",
	}),
	admission(Case{
		Name: "liveness-from-readiness", Summary: "The readiness probe is copied as the liveness probe",
		MustFail: "readiness/failures-never-restart", Step: "survive:.*", Symptom: "restarted",
	}),
	admission(Case{
		Name: "liveness-from-startup", Summary: "The startup probe is copied as the liveness probe",
		MustFail: "startup/runs-until-first-pass", Step: "stay:started", Symptom: "restarted",
	}),
	admission(Case{
		Name: "invalid-probes-repaired", Summary: "Invalid probes, and changes to probes, are taken out silently",
		MustFail: "validation/(one-handler|no-negative-numbers|malformed-handlers|success-threshold|probe-grace|" +
			"grpc-port|no-probes-on-init-containers|probes-are-immutable)",
		Step: "not-admitted", Symptom: "accepted",
	}),

	// The same, for settings.
	admission(Case{
		Name: "failure-threshold-lowered", Summary: "failureThreshold is set to 1",
		MustFail: "timing/(liveness|readiness)-failure-threshold|startup/threshold-restarts",
		Step:     killStep + "|stay:ready", Symptom: "killed-early|became-unready",
	}),
	admission(Case{
		Name: "failure-threshold-raised", Summary: "failureThreshold is raised by 3",
		MustFail: "timing/(liveness|readiness)-failure-threshold|startup/threshold-restarts",
		Step:     killStep + "|lose-readiness", Symptom: "killed-late|stayed-ready",
	}),
	admission(Case{
		Name: "success-threshold-lowered", Summary: "successThreshold is set to 1",
		MustFail: "timing/success-threshold", Step: unreadyStep, Symptom: "became-ready",
	}),
	admission(Case{
		Name: "delay-dropped", Summary: "initialDelaySeconds is dropped",
		MustFail: "timing/initial-delay", Step: "keep:model/initial-delay", Symptom: "probed-early",
	}),
	admission(Case{
		Name: "delay-doubled", Summary: "initialDelaySeconds is doubled",
		MustFail: "timing/initial-delay", Step: "keep:model/initial-delay", Symptom: "probes-missing|probed-late",
	}),
	admission(Case{
		Name: "period-doubled", Summary: "periodSeconds is doubled",
		MustFail: "timing/period|validation/defaults", Step: "keep:model/period|defaults-of-startup",
		Symptom: "wrong-period|",
	}),
	admission(Case{
		Name: "timeout-raised", Summary: "timeoutSeconds is raised to 30",
		MustFail: "(http|grpc|exec)/timeout-fails|timing/(liveness|startup)-timeout", Step: killStep + "|be:unready",
		Symptom: "killed-late|not-killed|stayed-ready",
	}),
	admission(Case{
		Name: "timeout-doubled", Summary: "timeoutSeconds is doubled",
		MustFail: "http/timeout-fails|timing/default-timeout", Step: "be:unready", Symptom: "stayed-ready",
	}),
	admission(Case{
		Name: "timeout-lowered", Summary: "timeoutSeconds is set to 1",
		MustFail: "http/timeout-fails|timing/liveness-timeout", Step: killStep + "|be:ready",
		Symptom: "killed-early|stayed-unready",
	}),
	admission(Case{
		Name: "probe-grace-dropped", Summary: "A probe's own grace period is dropped",
		MustFail: "termination/probe-grace-(liveness|startup)", Step: "keep:model/grace-period", Symptom: "grace-too-long",
	}),
	admission(Case{
		Name: "pod-grace-cut", Summary: "The pod's grace period is cut to 1 s",
		MustFail: "termination/(probe-kill-is-graceful|probe-grace-not-for-deletion)",
		Step:     "keep:model/(graceful|grace-period)|outlive-sigterm", Symptom: "grace-too-short|prestop-skipped",
	}),
	admission(Case{
		Name: "hooks-dropped", Summary: "Lifecycle hooks are dropped",
		MustFail: "termination/probe-kill-is-graceful|startup/waits-for-post-start",
		Step:     "keep:model/graceful|held-by-post-start", Symptom: "hook-skipped|prestop-skipped",
	}),
	admission(Case{
		Name: "restart-always", Summary: "restartPolicy is set to Always",
		MustFail: "liveness/never-ends-pod|startup/failure-ends-never-pod", Step: "pod-ends", Symptom: "restarted",
	}),
	admission(Case{
		Name: "readiness-gates-dropped", Summary: "Readiness gates are stripped",
		MustFail: "readiness/gates", Step: unreadyStep, Symptom: "became-ready",
	}),
	admission(Case{
		Name: "sidecars-demoted", Summary: "Sidecars are turned into ordinary containers",
		MustFail: "sidecar/(startup-holds-later-containers|liveness-restarts-it-alone|start-and-stop-in-order)",
		Step:     "replaced|never-run", Symptom: "not-restarted|launched-early",
		AlsoRun: "sidecar/startup-(failure-restarts-it|survives-crashes)",
	}),

	// What follows from readiness: Services, workloads and events.
	admission(Case{
		Name: "unready-never-published", Summary: "publishNotReadyAddresses is forced off",
		MustFail: "(endpoints|dns)/publish-not-ready", Step: "endpoint:.*|endpoint-listed|resolve",
		Symptom: "stale-endpoint|no-answer",
	}),
	admission(Case{
		Name: "terminating-unmarked", Summary: "EndpointSlices lose their terminating and serving conditions",
		MustFail: "termination/(endpoint-conditions|traffic-drains)", Step: "endpoint:.*|endpoint-listed|reach-only",
		Symptom: "stale-endpoint|no-answer",
	}),
	admission(Case{
		Name: "endpoints-stuck", Summary: "A policy refuses updates to EndpointSlices",
		MustFail: "endpoints/conditions-follow-readiness", Step: "endpoint:.*|endpoint-listed", Symptom: "stale-endpoint",
	}),
	admission(Case{
		Name: "rollout-settings-lost", Summary: "A Deployment's minReadySeconds and maxUnavailable are overridden",
		MustFail: "workloads/(counts-follow-readiness|rollout-stops-at-unready)",
		Step:     "ready-not-yet-available|rollout-stops",
	}),
	admission(Case{
		Name: "statefulset-unordered", Summary: "A StatefulSet's podManagementPolicy is set to Parallel",
		MustFail: "workloads/statefulset-waits-for-readiness", Step: "second-pod-waits",
	}),
	admission(Case{
		Name: "workload-status-stuck", Summary: "A policy refuses status updates to Deployments, Jobs and disruption budgets",
		MustFail: "workloads/(counts-follow-readiness|(budget|job)-counts-ready-pods)",
		Step:     "ready-not-yet-available|one-of-two-evictable|job-counts-ready-pod",
	}),
	admission(Case{
		Name: "events-refused", Summary: "A policy refuses the events about probes",
		MustFail: "events/(unhealthy|killing)", Step: "event:(Killing|Unhealthy)", Symptom: "event-missing",
	}),

	// A kubelet that reports wrongly. The specs of the second case do not look at what it alters, so only the model can
	// catch it.
	admission(Case{
		Name: "status-always-ready", Summary: "Status updates call every running container ready",
		MustFail: "readiness/one-container-decides|pod/(static|host-network)",
		Step:     "be:unready|model/(conditions|ready)", Symptom: "stayed-ready|wrong-condition|became-ready",
	}),
	admission(Case{
		Name: "status-always-started", Summary: "Status updates call every running container started",
		MustFail: "startup/failure-ends-never-pod", Step: "model/started", Symptom: "became-started",
	}),

	// These also run specs that hold a node, and so take turns.
	admission(Case{
		Name: "status-ready-after-restart", Summary: "Status updates call every restarted container ready",
		MustFail: "kubelet/crash-while-down|pod/(image-update|new-sandbox)-resets-readiness",
		Step:     "be:unready|always:unready", Symptom: "stayed-ready|became-ready",
	}),
	admission(Case{
		Name: "status-never-recovers", Summary: "A pod that was marked unready with its node stays so",
		Issues:   []string{"kubernetes/kubernetes#84931", "kubernetes/kubernetes#120256"},
		MustFail: "kubelet/return-restores-readiness", Step: "be:ready", Symptom: "stayed-unready",
	}),
	admission(Case{
		Name: "tolerations-added", Summary: "Every pod is made to tolerate every taint",
		MustFail: "node/tainted", Step: "avoids-tainted-node",
	}),
	admission(Case{
		Name: "resize-restarts", Summary: "Every container is set to restart when it is resized",
		MustFail: "pod/resize-keeps-probes", Step: "survive:.*", Symptom: "restarted",
	}),
	admission(Case{
		Name: "unready-always-published", Summary: "publishNotReadyAddresses is forced on",
		// A UDP flow is no catcher: kube-proxy ends flows to a pod that is not serving, published or not, so they drift
		// to the ready one.
		MustFail: "endpoints/(one-container-unready|traffic-moves-and-returns|named-port|" +
			"affinity-yields-to-readiness|node-port|local-policy)|dns/headless-waits-for-readiness",
		Step:    "endpoint:.*|endpoint-listed|reach-(only|nobody)|client-moves",
		Symptom: "stale-endpoint|stale-traffic|unready-pod-published",
		AlsoRun: "node/(taint-spares-running-pods|blackhole-comes-and-goes)|" +
			"dns/(own-name-deadlock|srv-follows-readiness)|workloads/first-replica-serves",
	}),
	admission(Case{
		Name: "readiness-dropped", Summary: "Readiness probes are dropped",
		MustFail: "readiness/(follows-http|one-container-decides|resets-after-restart)|node/blackholed-probes|" +
			"pod/old-name-inherits-nothing|workloads/daemonset-stops-at-unready",
		Step: unreadyStep, Symptom: "became-ready",
		AlsoRun: "termination/readiness-continues-http",
	}),
	admission(Case{
		Name: "readiness-added", Summary: "A container with no readiness probe is given one that it cannot pass",
		MustFail: "readiness/ready-without-probe", Step: "be:ready", Symptom: "stayed-unready",
		AlsoRun: "dns/resolves-without-probe|node/blackholed-without-probe",
	}),
	admission(Case{
		Name: "liveness-dropped", Summary: "Liveness probes are dropped",
		MustFail: "liveness/(restarts-on-failure-http|independent-of-readiness)|kubelet/probes-go-on-without-api",
		Step:     killStep + "|survive:.*", Symptom: "not-killed|probes-missing", AlsoRun: "node/blackholed-liveness",
	}),
	admission(Case{
		Name: "restart-never", Summary: "restartPolicy is set to Never",
		MustFail: "liveness/(on-failure-restarts|siblings-keep-running)", Step: "replaced", Symptom: "not-restarted",
		AlsoRun: "liveness/repeated-kills-back-off|kubelet/restart-keeps-restarting",
	}),

	// Nodes and add-ons.
	{
		Name: "runtime-kills-at-once", Summary: "The runtime sends SIGKILL where it is asked for SIGTERM",
		Fault:    faults.Signal(15, 9),
		MustFail: "termination/probe-grace-liveness", Step: killStep, Symptom: "no-sigterm",
	},
	{
		Name: "runtime-loses-sigkill", Summary: "The runtime sends SIGCONT where it is asked for SIGKILL",
		Fault:    faults.Signal(9, 18),
		MustFail: "termination/probe-grace-liveness", Step: "keep:model/grace-period", Symptom: "grace-too-long",
	},
	{
		Name: "runtime-refuses-exec-when-stopping", Summary: "The runtime refuses an exec in a container that it is stopping",
		Issues: []string{"cri-o/cri-o#7160"}, Fault: faults.NoExecWhileStopping(),
		MustFail: "termination/readiness-continues-exec", Step: "stay:ready", Symptom: "probes-missing",
	},
	{
		Name: "kubelet-cannot-reach-pods", Summary: "A node's own TCP to its pods is dropped",
		Fault: faults.Drop("", "OUTPUT -d $PODS -p tcp"), BreaksWholePath: true,
		MustFail: "readiness/follows-(http|tcp|grpc)", Step: "stay:unready", Symptom: "restarted",
		AlsoRun: "http/ignores-proxy-variables|validation/http-defaults",
	},
	{
		Name: "kube-proxy-frozen", Summary: "kube-proxy is stopped with SIGSTOP", Fault: faults.Freeze("", "kube-proxy"),
		BreaksWholePath: true,
		MustFail:        "endpoints/(one-container-unready|traffic-moves-and-returns)", Step: "reach-(only|nobody)",
		Symptom: "no-answer",
	},
	{
		Name: "dns-stale", Summary: "CoreDNS caches answers for 300 s", Fault: faults.StaleDNS{},
		MustFail: "dns/headless-(waits-for|follows)-readiness", Step: "resolve|not-resolve",
		Symptom: "stale-dns|no-answer", AlsoRun: "dns/srv-follows-readiness",
	},
	{
		Name: "dns-gone", Summary: "CoreDNS is scaled to zero", Fault: faults.NoDNS{}, BreaksWholePath: true,
		MustFail: "dns/(resolves-without-probe|cluster-ip-ignores-readiness)", Step: "resolve", Symptom: "no-answer",
		AlsoRun: "dns/(subdomain-without-hostname|ptr-for-ready-pod)",
	},
}
