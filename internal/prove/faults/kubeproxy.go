package faults

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"probe-conformance/internal/kind"
	"probe-conformance/internal/target"
)

// FrozenKubeProxy stops kube-proxy on each shared node. Its rules stay as they are, and its pod looks healthy.
type FrozenKubeProxy struct{}

// ClusterWide is true.
func (FrozenKubeProxy) ClusterWide() bool { return true }

func (FrozenKubeProxy) inject(ctx context.Context, site Site) error {
	return setKubeProxyStopped(ctx, site, true)
}

func (FrozenKubeProxy) undo(ctx context.Context, site Site) error {
	return setKubeProxyStopped(ctx, site, false)
}

func setKubeProxyStopped(ctx context.Context, site Site, stopped bool) error {
	signal := "-CONT"
	if stopped {
		signal = "-STOP"
	}
	// A node has a process namespace of its own, so this finds no other node's kube-proxy.
	const script = `pid=$(pidof -s kube-proxy); kill "$0" "$pid"; cut -d ' ' -f 3 "/proc/$pid/stat"`
	return site.onSharedNodes(ctx, func(node target.Node, _ *corev1.Node) error {
		return kind.Settle(ctx, "kube-proxy to take the signal", func(ctx context.Context) error {
			out, err := node.Run(ctx, "sh", "-ec", script, signal)
			if state := strings.TrimSpace(out); err == nil && (state == "T") != stopped {
				return fmt.Errorf("kube-proxy on %s is in state %s after kill %s", node.Name, state, signal)
			}
			return err
		})
	})
}
