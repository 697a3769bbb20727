package suites

// These are the sources of the behaviours: the documentation that promises one, or else the code that implements it.
const (
	site       = "https://kubernetes.io/docs/"
	probeDocs  = site + "concepts/workloads/pods/probes/"
	taskDocs   = site + "tasks/configure-pod-container/configure-liveness-readiness-startup-probes/"
	podDocs    = site + "concepts/workloads/pods/pod-lifecycle/"
	sidecarDoc = site + "concepts/workloads/pods/sidecar-containers/"
	initDocs   = site + "concepts/workloads/pods/init-containers/"
	sliceDocs  = site + "concepts/services-networking/endpoint-slices/"
	dnsDocs    = site + "concepts/services-networking/dns-pod-service/"
	serviceDoc = site + "concepts/services-networking/service/"
	policyDocs = site + "concepts/services-networking/network-policies/"
	proxyDocs  = site + "reference/networking/virtual-ips/"
	deployDocs = site + "concepts/workloads/controllers/deployment/"
	setDocs    = site + "concepts/workloads/controllers/statefulset/"
	budgetDocs = site + "tasks/run-application/configure-pdb/"
	taintDocs  = site + "concepts/scheduling-eviction/taint-and-toleration/"
	levelDocs  = site + "concepts/security/pod-security-standards/"

	dnsSpec = "https://github.com/kubernetes/dns/blob/master/docs/specification.md"
	coreAPI = "https://github.com/kubernetes/api/blob/v0.37.2/core/v1/types.go"
	keps    = "https://github.com/kubernetes/enhancements/issues/"

	code           = "https://github.com/kubernetes/kubernetes/blob/v1.37.2/pkg/"
	workerCode     = code + "kubelet/prober/worker.go"
	proberCode     = code + "kubelet/prober/prober.go"
	probesCode     = code + "kubelet/prober/prober_manager.go"
	httpCode       = code + "probe/http/http.go"
	urlCode        = code + "probe/http/request.go"
	execCode       = code + "probe/exec/exec.go"
	validationCode = code + "apis/core/validation/validation.go"
	proxyCode      = code + "proxy/iptables/proxier.go"

	udpFix      = "https://github.com/kubernetes/kubernetes/pull/127780"
	lastUDPFix  = "https://github.com/kubernetes/kubernetes/pull/139629"
	endedPodFix = "https://github.com/kubernetes/kubernetes/pull/110255"
	pulls       = "https://github.com/kubernetes/kubernetes/pull/"
	queryChange = "https://github.com/kubernetes/kubernetes/pull/25064"
)
