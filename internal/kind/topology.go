package kind

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"probe-conformance/internal/kind/release"
	"probe-conformance/internal/target"
	kindconfigs "probe-conformance/kind-configs"
)

// DefaultConfig names kind-configs/tainted.yaml.
const DefaultConfig = "default"

const (
	maxConfigBytes = 1 << 20
	// nftablesSince is the first minor whose kube-proxy has that mode without a feature gate.
	nftablesSince = 31
)

// ConfigNames are the built-in configs that a run can choose.
func ConfigNames() []string { return []string{DefaultConfig, "nftables", "dual-stack"} }

// Topology is a kind config.
type Topology struct {
	// Name ends the names of the clusters made from it.
	Name   string
	config *v1alpha4.Cluster
}

// LoadTopology takes one of ConfigNames, or the path of a kind config.
func LoadTopology(nameOrPath string) (Topology, error) {
	switch {
	case nameOrPath == DefaultConfig || nameOrPath == "tainted":
		return builtIn("tainted"), nil
	case slices.Contains(ConfigNames(), nameOrPath):
		return builtIn(nameOrPath), nil
	}
	content, err := readConfig(nameOrPath)
	if err != nil {
		return Topology{}, fmt.Errorf("--config %q is not a readable file (%w): give a kind config, or one of %s", nameOrPath, err, strings.Join(ConfigNames(), ", "))
	}
	topology, err := parseTopology("custom", content)
	if err != nil {
		return Topology{}, fmt.Errorf("--config %q is not a usable kind config (%w): start from kind-configs/tainted.yaml", nameOrPath, err)
	}
	return topology, nil
}

// WithWorkers is a control plane and that many ordinary workers.
func WithWorkers(workers int) Topology {
	config := builtIn("tainted").config
	config.Nodes = append(config.Nodes[:1], slices.Repeat([]v1alpha4.Node{{Role: v1alpha4.WorkerRole}}, workers)...)
	return Topology{Name: "workers", config: config}
}

// Blackholed is kind-configs/blackholed.yaml with the same kind of network as t.
func (t Topology) Blackholed() Topology {
	twin := builtIn("blackholed")
	twin.config.Networking.IPFamily = t.config.Networking.IPFamily
	twin.config.Networking.KubeProxyMode = t.config.Networking.KubeProxyMode
	return twin
}

// Has is whether a worker has the role.
func (t Topology) Has(role target.Role) bool {
	return slices.ContainsFunc(t.config.Nodes, func(n v1alpha4.Node) bool {
		return n.Role == v1alpha4.WorkerRole && target.Role(n.Labels[target.RoleLabel]) == role
	})
}

// Supports refuses a release that could not come up in this topology.
func (t Topology) Supports(version release.Version) error {
	if t.config.Networking.KubeProxyMode == v1alpha4.NFTablesProxyMode && !version.IsZero() && version.Minor < nftablesSince {
		return fmt.Errorf("kube-proxy's nftables mode needs Kubernetes 1.%d or newer, not %s: choose another version or config", nftablesSince, version)
	}
	return nil
}

func builtIn(name string) Topology {
	content, readErr := kindconfigs.Files.ReadFile(name + ".yaml")
	topology, err := parseTopology(name, content)
	if err := errors.Join(readErr, err); err != nil {
		panic(err)
	}
	return topology
}

func readConfig(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, maxConfigBytes+1))
	if len(content) > maxConfigBytes {
		return nil, errors.New("it is over 1 MiB")
	}
	return content, err
}

func parseTopology(name string, content []byte) (Topology, error) {
	t := Topology{Name: name, config: &v1alpha4.Cluster{}}
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	decoder.KnownFields(true)
	if err := decoder.Decode(t.config); errors.Is(err, io.EOF) {
		return t, errors.New("it is empty")
	} else if err != nil {
		return t, fmt.Errorf("%.200s", strings.Join(strings.Fields(err.Error()), " "))
	}
	// kind takes a node with no role for a control plane.
	controlPlane := func(n v1alpha4.Node) bool { return n.Role == v1alpha4.ControlPlaneRole || n.Role == "" }
	switch {
	case t.config.Kind != "Cluster" || t.config.APIVersion != "kind.x-k8s.io/v1alpha4":
		return t, errors.New("it is not a Cluster of kind.x-k8s.io/v1alpha4")
	case !slices.ContainsFunc(t.config.Nodes, controlPlane):
		return t, errors.New("it has no control plane")
	case !t.Has(target.Ordinary):
		return t, errors.New("it has no ordinary worker")
	case t.config.Networking.DisableDefaultCNI || t.config.Networking.KubeProxyMode == "none":
		return t, errors.New("it turns off the pod network or kube-proxy, which the specs need")
	}
	return t, nil
}
