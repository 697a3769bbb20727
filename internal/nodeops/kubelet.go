package nodeops

import (
	"context"
	"fmt"
	"time"
)

// StopKubelet stops the kubelet. Its containers go on running.
func (n Node) StopKubelet(ctx context.Context) error { return n.kubelet(ctx, "stop") }

// StartKubelet starts the kubelet, unless it is running.
func (n Node) StartKubelet(ctx context.Context) error { return n.kubelet(ctx, "start") }

// RestartKubelet replaces the kubelet's process.
func (n Node) RestartKubelet(ctx context.Context) error { return n.kubelet(ctx, "restart") }

func (n Node) kubelet(ctx context.Context, verb string) error {
	_, err := n.Run(ctx, "systemctl", verb, "kubelet")
	return err
}

// KubeletLog returns what the kubelet has logged since then.
func (n Node) KubeletLog(ctx context.Context, since time.Time) (string, error) {
	return n.Run(ctx, "journalctl", "--unit=kubelet", "--no-pager", "--quiet", "--output=cat", fmt.Sprintf("--since=@%d", max(since.Unix(), 0)))
}
