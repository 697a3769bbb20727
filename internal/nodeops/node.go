// Package nodeops acts inside a node of a cluster that we made: it breaks the node, restores it and reads its logs.
package nodeops

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// Node is a node that we can run programs in.
type Node struct {
	Name string
	// Shell is a command prefix that runs a program inside the node.
	Shell []string
}

// Run runs a program inside the node and returns its standard output.
func (n Node) Run(ctx context.Context, argv ...string) (string, error) {
	if len(n.Shell) == 0 {
		return "", fmt.Errorf("node %s is not in a cluster of ours, so nothing can be run inside it", n.Name)
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, n.Shell[0], slices.Concat(n.Shell[1:], argv)...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	if err := cmd.Run(); err != nil {
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		return stdout.String(), fmt.Errorf("running %.80q in node %s: %w: %s", strings.Join(argv, " "), n.Name, err, strings.TrimSpace(stderr.String()))
	}
	return stdout.String(), nil
}

// script runs the commands in one shell, since entering the node costs more than most of them.
func (n Node) script(ctx context.Context, commands ...string) (string, error) {
	return n.Run(ctx, "sh", "-ec", strings.Join(commands, "\n"))
}
