package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
)

// kubeletPatch makes room for many small pods at once. A kubeadm that does not know a field drops it.
const kubeletPatch = `kind: KubeletConfiguration
failCgroupV1: false
maxPods: 250
kubeAPIQPS: 100
kubeAPIBurst: 200
`

// cgroupfsPatch matches containerd's driver in the images that we build.
const cgroupfsPatch = `kind: KubeletConfiguration
cgroupDriver: cgroupfs
`

// These choose ECDSA keys, which cost far less than RSA ones to make and to shake hands with.
// kind applies the one for the API that it speaks to the kubeadm at hand.
const (
	ecdsaPatchV1Beta3 = `apiVersion: kubeadm.k8s.io/v1beta3
kind: ClusterConfiguration
featureGates: {PublicKeysECDSA: true}
`
	ecdsaPatchV1Beta4 = `apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
encryptionAlgorithm: ECDSA-P256
`
)

// flag is an extra argument of a component, which is named by its path in kubeadm's ClusterConfiguration.
type flag struct{ component, name, value string }

// separateEtcdHTTP lets etcd serve gRPC directly, not through its HTTP server. The etcd of an old official image lacks the flag.
var separateEtcdHTTP = flag{"etcd/local", "listen-client-http-urls", "https://localhost:2382"}

// controlPlaneFlags suit a cluster that lives for minutes on a busy machine.
func controlPlaneFlags(controlPlanes int) []flag {
	flags := []flag{
		{"etcd/local", "unsafe-no-fsync", "true"},
		{"controllerManager", "kube-api-qps", "200"},
		{"controllerManager", "kube-api-burst", "400"},
		// It would otherwise make RSA keys for a certificate that nothing verifies.
		{"controllerManager", "tls-cert-file", "/etc/kubernetes/pki/apiserver.crt"},
		{"controllerManager", "tls-private-key-file", "/etc/kubernetes/pki/apiserver.key"},
	}
	if controlPlanes == 1 {
		// A starved leader would lose its lease and exit.
		flags = append(flags, flag{"controllerManager", "leader-elect", "false"}, flag{"scheduler", "leader-elect", "false"})
	}
	return flags
}

// kindConfig is the spec's topology with the tuning that every cluster gets. None of it bears on probes.
// The topology's own patches come last, and so prevail.
func (s Spec) kindConfig(name string) *v1alpha4.Cluster {
	config := s.Topology.config.DeepCopy()
	config.Name = name
	if config.FeatureGates == nil {
		config.FeatureGates = map[string]bool{}
	}
	maps.Copy(config.FeatureGates, s.FeatureGates)
	if config.Networking.DNSSearch == nil {
		// The host's search domains would lengthen every lookup of a missing name.
		config.Networking.DNSSearch = &[]string{}
	}

	workers := 0
	for _, node := range config.Nodes {
		if node.Role == v1alpha4.WorkerRole {
			workers++
		}
	}
	patches, flags := []string{kubeletPatch, ecdsaPatchV1Beta3, ecdsaPatchV1Beta4}, controlPlaneFlags(len(config.Nodes)-workers)
	if s.Image.built {
		config.Networking.DisableDefaultCNI = true
		patches, flags = append(patches, cgroupfsPatch), append(flags, separateEtcdHTTP)
	}
	config.KubeadmConfigPatches = slices.Concat(patches, []string{flagsPatch(flags)}, config.KubeadmConfigPatches)
	return config
}

// flagsPatch names no API version, so kind translates it for the kubeadm at hand.
func flagsPatch(flags []flag) string {
	argsOf := map[string][]string{}
	for _, f := range flags {
		argsOf[f.component] = append(argsOf[f.component], fmt.Sprintf("%q: %q", f.name, f.value))
	}
	patch := "kind: ClusterConfiguration\n"
	for _, component := range slices.Sorted(maps.Keys(argsOf)) {
		patch += fmt.Sprintf("%s: {extraArgs: {%s}}%s\n", strings.ReplaceAll(component, "/", ": {"),
			strings.Join(argsOf[component], ", "), strings.Repeat("}", strings.Count(component, "/")))
	}
	return patch
}
