package kind

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"probe-conformance/internal/kind/nodeimage"
	"probe-conformance/internal/target"
)

// The add-ons.
const (
	// NetworkPolicies is sigs.k8s.io/kube-network-policies.
	NetworkPolicies = "network-policies"
	// Servers is an image of real servers, for the specs of those.
	Servers = "servers"
)

// addOns holds the path of each that was asked for.
type addOns struct{ policyAgent, serversImage string }

// BuildAddOns fills the cache ahead of a run.
func (h *Host) BuildAddOns(ctx context.Context) error {
	_, err := h.buildAddOns(ctx)
	return err
}

func (h *Host) buildAddOns(ctx context.Context) (built addOns, err error) {
	if slices.Contains(h.stack.AddOnNames(), Servers) {
		if err := nodeimage.CheckHost(); err != nil {
			return built, fmt.Errorf("the servers' image cannot be built because %w: run as root on Debian, or leave %s out of --add-ons", err, Servers)
		}
		if built.serversImage, err = h.Builder().Servers(ctx); err != nil {
			return built, err
		}
	}
	if slices.Contains(h.stack.AddOnNames(), NetworkPolicies) {
		tools, err := h.Builder().Program(ctx, "kube-network-policies")
		if err != nil {
			return built, err
		}
		built.policyAgent = filepath.Join(tools, "cmd")
	}
	return built, nil
}

// runPolicyAgent reads the program from its input. It needs no image, since the agent works on the node's own network anyway.
const runPolicyAgent = `cat >/usr/local/bin/kube-network-policies
chmod +x /usr/local/bin/kube-network-policies
systemd-run --unit=kube-network-policies --property=Restart=always --property=RestartSec=1 --setenv=KUBECONFIG=/etc/kubernetes/admin.conf \
	/usr/local/bin/kube-network-policies --disable-nri`

func (c *Cluster) installAddOns(ctx context.Context, spec Spec) error {
	ownNetwork := c.image.built && !c.Target.UsersStack
	c.Target.WithoutPolicies = ownNetwork && spec.addOns.policyAgent == ""
	if spec.addOns.serversImage != "" && !spec.Topology.onlyForBlackhole() {
		c.Target.ServersImage = nodeimage.ServersImage
		var workers []string
		for _, node := range c.Target.NodesWith(target.Ordinary) {
			workers = append(workers, node.Name)
		}
		if err := c.LoadArchive(ctx, spec.addOns.serversImage, workers...); err != nil {
			return err
		}
	}
	if spec.addOns.policyAgent == "" {
		return nil
	}
	program, err := os.ReadFile(spec.addOns.policyAgent)
	if err != nil {
		return err
	}
	kubeconfig, err := c.ControlPlane().Run(ctx, "cat", "/etc/kubernetes/admin.conf")
	if err != nil {
		return err
	}
	return c.onEveryNode(ctx, func(ctx context.Context, node target.Node) error {
		if _, err := node.Feed(ctx, strings.NewReader(kubeconfig), "sh", "-ec", "cd /etc/kubernetes; cat >new; mv new admin.conf"); err != nil {
			return err
		}
		_, err := node.Feed(ctx, bytes.NewReader(program), "sh", "-ec", runPolicyAgent)
		return err
	})
}
