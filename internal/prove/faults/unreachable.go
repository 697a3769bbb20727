package faults

import (
	"context"
	"fmt"
	"net/netip"

	corev1 "k8s.io/api/core/v1"

	"probe-conformance/internal/target"
)

// UnreachablePods drops each shared node's own TCP to its pods. Traffic between pods goes on.
type UnreachablePods struct{}

// ClusterWide is true.
func (UnreachablePods) ClusterWide() bool { return true }

func (UnreachablePods) inject(ctx context.Context, site Site) error {
	return changeDropRules(ctx, site, "%[1]s -I %[2]s && %[1]s -C %[2]s")
}

func (UnreachablePods) undo(ctx context.Context, site Site) error {
	return changeDropRules(ctx, site, "while %[1]s -C %[2]s 2>/dev/null; do %[1]s -D %[2]s || exit; done")
}

// changeDropRules runs a script, a format that takes the iptables command and the rule, for each pod subnet.
func changeDropRules(ctx context.Context, site Site, script string) error {
	return site.onSharedNodes(ctx, func(node target.Node, object *corev1.Node) error {
		if len(object.Spec.PodCIDRs) == 0 {
			return fmt.Errorf("node %s has no pod subnet", node.Name)
		}
		for _, cidr := range object.Spec.PodCIDRs {
			subnet, err := netip.ParsePrefix(cidr)
			if err != nil {
				return fmt.Errorf("the pod subnet of node %s: %w", node.Name, err)
			}
			iptables := "iptables -w"
			if subnet.Addr().Is6() {
				iptables = "ip6tables -w"
			}
			if _, err := node.Run(ctx, "sh", "-c", fmt.Sprintf(script, iptables, fmt.Sprintf("OUTPUT -d %s -p tcp -j DROP", subnet))); err != nil {
				return err
			}
		}
		return nil
	})
}
