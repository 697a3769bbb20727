package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	kind "sigs.k8s.io/kind/pkg/cluster"
	kindexec "sigs.k8s.io/kind/pkg/exec"

	"probe-conformance/internal/engine"
	"probe-conformance/internal/process"
)

// kind runs in a process of its own, because its Create cannot be cancelled, finds the engine through
// the environment, and looks for a free port in the network namespace of its caller.
const kindHelper = process.Helper("create-cluster")

func init() { kindHelper.Serve(serveKindRequest) }

type kindRequest struct {
	Engine     engine.Flavour
	Config     *v1alpha4.Cluster
	Image      string
	Kubeconfig string
}

// kindError is a failed creation. Its output is that of the command that failed, and can be long.
type kindError struct {
	reason string
	output string
}

func (e *kindError) Error() string { return "kind says: " + e.reason }

func (h *Host) runKind(ctx context.Context, request kindRequest) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := process.Command(ctx, append(h.engine.Launcher(), self)...)
	cmd.Env = append(append(cmd.Env, h.engine.Env()...), kindHelper.Env(),
		"GOGC=400") // kind starts the engine's client some hundred times, each for a moment.
	var output, reason bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &reason
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := process.WithTimerSlack(cmd.Start); err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(stdin).Encode(request), cmd.Wait()); err != nil {
		if reason.Len() == 0 {
			return err
		}
		return &kindError{reason: fmt.Sprintf("%.300s", strings.TrimSpace(reason.String())), output: output.String()}
	}
	return nil
}

func serveKindRequest() error {
	var request kindRequest
	if err := json.NewDecoder(os.Stdin).Decode(&request); err != nil {
		return err
	}
	go func() {
		// The input ends only if the parent is killed. Take kind's children along.
		_, _ = io.Copy(io.Discard, os.Stdin)
		_ = syscall.Kill(0, syscall.SIGKILL)
	}()
	provider := kind.ProviderWithDocker()
	if request.Engine == engine.Podman {
		provider = kind.ProviderWithPodman()
	}
	err := kind.NewProvider(provider).Create(request.Config.Name,
		kind.CreateWithV1Alpha4Config(request.Config),
		kind.CreateWithNodeImage(request.Image),
		kind.CreateWithKubeconfigPath(request.Kubeconfig),
		// The parent removes the nodes, after it has saved their logs.
		kind.CreateWithRetain(true))
	if failed := kindexec.RunErrorForError(err); failed != nil {
		_, _ = os.Stdout.Write(failed.Output)
	}
	return err
}
