package target

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Run runs a program inside the node and returns its standard output.
func (n Node) Run(ctx context.Context, argv ...string) (string, error) {
	return n.Feed(ctx, nil, argv...)
}

// Feed is like Run, and gives the program a standard input.
func (n Node) Feed(ctx context.Context, input io.Reader, argv ...string) (string, error) {
	if len(n.Shell) == 0 {
		return "", fmt.Errorf("node %s is not in a kind cluster that this program made, "+
			"so nothing can be run inside it", n.Name)
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, n.Shell[0], slices.Concat(n.Shell[1:], argv)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = input, &stdout, &stderr, time.Second
	if err := cmd.Run(); err != nil {
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		return stdout.String(), fmt.Errorf("running %.80q in node %s: %w: %s", strings.Join(argv, " "), n.Name, err,
			strings.TrimSpace(stderr.String()))
	}
	return stdout.String(), nil
}

// script runs the commands in one shell, since entering the node costs more than most of them.
func (n Node) script(ctx context.Context, commands ...string) (string, error) {
	return n.Run(ctx, "sh", "-ec", strings.Join(commands, "\n"))
}

// Kubelet tells systemd to "start", "stop" or "restart" the kubelet. Its containers go on running.
func (n Node) Kubelet(ctx context.Context, verb string) error {
	_, err := n.Run(ctx, "systemctl", verb, "kubelet")
	return err
}

// KubeletLog returns what the kubelet has logged since then.
func (n Node) KubeletLog(ctx context.Context, since time.Time) (string, error) {
	return n.Run(ctx, "journalctl", "--unit=kubelet", "--no-pager", "--quiet", "--output=cat",
		fmt.Sprintf("--since=@%d", max(since.Unix(), 0)))
}

// UpdatedImage is a second name for the fixture image. A container that is given it is replaced.
func (t *Target) UpdatedImage() string { return t.Image + "-updated" }

// TagUpdatedImage makes that name known to a node.
func (t *Target) TagUpdatedImage(ctx context.Context, node Node) error {
	_, err := node.Run(ctx, "ctr", "--namespace=k8s.io", "images", "tag", "--force", t.Image, t.UpdatedImage())
	return err
}

// KillSandbox kills the sandbox of the pod with that UID, without the kubelet's knowledge.
func (n Node) KillSandbox(ctx context.Context, pod types.UID) error {
	filter := `labels."io.kubernetes.pod.uid"==` + string(pod) + `,labels."io.cri-containerd.kind"==sandbox`
	_, err := n.Run(ctx, "env", "CONTAINERD_NAMESPACE=k8s.io", "sh", "-ec",
		`ctr tasks kill --signal KILL "$(ctr containers list --quiet "$1")"`, "sh", filter)
	return err
}
