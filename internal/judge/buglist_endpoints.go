package judge

import (
	"probe-conformance/internal/judge/model"
	"probe-conformance/internal/judge/symptom"
)

// staleEndpoints is the rule that is broken when a Service's endpoints stop following its pods.
var staleEndpoints = map[model.Rule][]string{model.Endpoints: {symptom.StaleEndpoint, symptom.MissingEndpoint}}

// endpointBugs are in kube-proxy, or in the controllers that write endpoints. The kubelet's version stands for the
// controllers'.
var endpointBugs = []Bug{
	{
		Title:    "kube-proxy keeps a UDP flow on a pod that has turned unready",
		Link:     issues + "125467",
		Versions: []Range{{"1.29.0", "1.29.10"}, {"1.30.0", "1.30.6"}, {"1.31.0", "1.31.2"}},
		InProxy:  true,
		IDs:      []string{"endpoints/udp-flow-moves", "endpoints/udp-flow-leaves-last-pod"},
		Symptoms: []string{symptom.StaleTraffic},
		Steps:    []string{"flow-moves", "reach-nobody"},
	},
	{
		Title:    "kube-proxy 1.21 keeps a UDP flow on a pod that has turned unready",
		Link:     sources + "v1.21.0/pkg/proxy/endpoints.go",
		Versions: []Range{{"1.21.0", "1.22.0"}}, // seen on 1.21.0, and not on 1.22.4
		InProxy:  true,
		IDs:      []string{"endpoints/udp-flow-moves", "endpoints/udp-flow-leaves-last-pod"},
		Symptoms: []string{symptom.StaleTraffic},
		Steps:    []string{"flow-moves", "reach-nobody"},
	},
	{
		Title:    "kube-proxy keeps a UDP flow on a Service's last pod after that has turned unready",
		Link:     issues + "139628",
		Versions: []Range{{"1.32.0", "1.37.0"}},
		InProxy:  true,
		IDs:      []string{"endpoints/udp-flow-leaves-last-pod"},
		Symptoms: []string{symptom.StaleTraffic},
		Steps:    []string{"reach-nobody"},
	},
	{
		Title:    "A pod that its kubelet has ended stays in the endpoints",
		Link:     issues + "109414",
		Versions: []Range{{"1.21.0", "1.22.11"}, {"1.23.0", "1.23.8"}, {"1.24.0", "1.24.2"}},
		IDs:      []string{"endpoints/ended-pod-leaves"},
		Symptoms: []string{symptom.StaleEndpoint},
		Steps:    []string{"endpoint-dropped"},
	},
	{
		Title:    "A pod that ends while it is unready stays in the endpoints until something else changes",
		Link:     sources + "v1.37.2/staging/src/k8s.io/endpointslice/util/controller_utils.go",
		Versions: []Range{{"1.21.0", ""}},
		IDs:      []string{"endpoints/ended-unready-pod-leaves"},
		Symptoms: []string{symptom.StaleEndpoint},
		Steps:    []string{"endpoint-dropped"},
	},
	{
		Title:    "The Endpoints object leaves out a pod whose sidecar has the port that the Service names",
		Link:     issues + "127958",
		Versions: []Range{{"1.29.0", "1.32.0"}},
		IDs:      []string{"endpoints/sidecar-named-port"},
		Symptoms: []string{noSymptom},
		Steps:    []string{"under-addresses"},
	},
	{
		Title:    "A Service that names a sidecar's port gets an EndpointSlice with no port, and so no traffic",
		Link:     issues + "128825",
		Versions: []Range{{"1.29.0", "1.33.0"}},
		IDs:      []string{"endpoints/sidecar-named-port"},
		Symptoms: []string{symptom.StaleEndpoint},
		Steps:    []string{"endpoint:ready"},
		Rules:    staleEndpoints,
		When:     when(model.SidecarPort),
	},
	{
		Title:    "The unready addresses of an Endpoints object are mirrored as ready",
		Link:     issues + "102683",
		Versions: []Range{{"1.21.0", "1.21.2"}},
		IDs:      []string{"endpoints/mirror-keeps-readiness"},
		Symptoms: []string{symptom.UnreadyPodPublished},
		Steps:    []string{"never-ready-endpoint"},
		Rules:    map[model.Rule][]string{model.Endpoints: {symptom.WrongEndpoint, symptom.StaleEndpoint}},
		When:     when(model.Mirrored),
	},
	{
		Title:      "A mirrored EndpointSlice stays after its Service has got a selector",
		Link:       issues + "105987",
		Versions:   []Range{{"1.21.0", "1.21.7"}, {"1.22.0", "1.22.4"}},
		IDs:        []string{"endpoints/selector-ends-mirroring"},
		Symptoms:   []string{symptom.StaleEndpoint},
		Steps:      []string{"endpoint:unready"},
		AlsoBreaks: staleEndpoints,
	},
	{
		Title:    "A mirrored EndpointSlice that someone edits is not restored",
		Link:     issues + "124131",
		Versions: []Range{{"1.21.0", "1.31.0"}},
		IDs:      []string{"endpoints/mirror-undoes-edits"},
		Symptoms: []string{noSymptom},
		Steps:    []string{"restored"},
	},
	{
		Title:      "A pod whose node no longer exists stops all updates of its Service's EndpointSlices",
		Link:       issues + "107927",
		Versions:   []Range{{"1.21.0", "1.24.3"}},
		IDs:        []string{"endpoints/follow-beside-missing-node"},
		Symptoms:   []string{symptom.StaleEndpoint},
		Steps:      []string{"endpoint:unready"},
		AlsoBreaks: staleEndpoints,
	},
	{
		Title:      "An EndpointSlice that a finalizer holds stops all updates of its Service's EndpointSlices",
		Link:       issues + "108779",
		Versions:   []Range{{"1.21.0", "1.22.11"}, {"1.23.0", "1.23.8"}, {"1.24.0", "1.24.2"}},
		IDs:        []string{"endpoints/follow-beside-held-slice"},
		Symptoms:   []string{symptom.StaleEndpoint},
		Steps:      []string{"endpoint:unready"},
		AlsoBreaks: staleEndpoints,
	},
	{
		Title:      "Of two pods with the same address, one overwrites the other's endpoint",
		Link:       issues + "115907",
		Versions:   []Range{{"1.21.0", "1.26.3"}},
		IDs:        []string{"pod/shared-address"},
		Symptoms:   []string{symptom.StaleEndpoint},
		Steps:      []string{"lists-both"},
		AlsoBreaks: staleEndpoints,
	},
	{
		Title:    "kube-proxy sends a ready pod nothing if a terminating endpoint has the same address",
		Link:     issues + "135266",
		Versions: []Range{{"1.21.0", "1.36.0"}},
		IDs:      []string{"endpoints/reused-address"},
		Symptoms: []string{symptom.NoAnswer},
		Steps:    []string{"ready-listed-first", "ready-listed-last"},
		InProxy:  true,
	},
}
