package gather

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"

	"probe-conformance/internal/explain/evidence"
	"probe-conformance/internal/witness/control"
)

// tunnel is a port-forward on which a probe is replayed. It lasts until its context ends.
type tunnel struct{ *control.Tunnel }

// errNoTunnel means that the way to the pod failed, which says nothing about the application.
var errNoTunnel = errors.New("no port-forward")

func (v *visit) openTunnel(ctx context.Context, port int) (*tunnel, error) {
	opened, err := control.OpenTunnel(ctx, v.config, v.pod.Namespace, v.pod.Name, port)
	if err != nil {
		v.denied(v.evidence, "create pods/portforward", err)
		return nil, errNoTunnel
	}
	context.AfterFunc(ctx, opened.Close)
	return &tunnel{opened}, nil
}

// conn returns the tunnel as a connection for a client.
func (t *tunnel) conn() net.Conn {
	near, far := net.Pipe()
	go func() { _, _ = io.Copy(t.Data, far) }()
	go func() {
		_, _ = io.Copy(far, t.Data)
		_ = far.Close()
	}()
	return near
}

// end closes our side and says how the connection fared. Only then does the runtime tell whether it was accepted.
func (t *tunnel) end(ctx context.Context) evidence.Result {
	_ = t.Data.Close()
	select {
	case complaint := <-t.Ended:
		switch {
		case ctx.Err() != nil:
		case strings.Contains(strings.ToLower(complaint), "connection refused"):
			return evidence.Refused
		case complaint == "", strings.Contains(complaint, "connection reset"), strings.Contains(complaint, "broken pipe"):
			return evidence.Passed
		}
	case <-ctx.Done():
	}
	return evidence.Unknown
}

// connect opens a TCP connection and sends nothing, as a tcpSocket probe does.
func (v *visit) connect(ctx context.Context, port int, limit time.Duration) evidence.Outcome {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	t, err := v.openTunnel(ctx, port)
	if err != nil {
		return evidence.Outcome{}
	}
	go func() { _, _ = io.Copy(io.Discard, t.Data) }()
	return evidence.Outcome{Result: t.end(ctx)}
}

// exec runs a command in a container and returns its exit code. An error means that it did not run to its end.
func (v *visit) exec(ctx context.Context, container string, command []string, stdout, stderr io.Writer) (int, error) {
	options := &corev1.PodExecOptions{Container: container, Command: command, Stdout: true, Stderr: true}
	address := v.client.CoreV1().RESTClient().Post().Namespace(v.pod.Namespace).Resource("pods").Name(v.pod.Name).
		SubResource("exec").VersionedParams(options, scheme.ParameterCodec).URL()
	direct, err := remotecommand.NewSPDYExecutor(v.config, http.MethodPost, address)
	if err != nil {
		return 0, err
	}
	webSocket, err := remotecommand.NewWebSocketExecutor(v.config, http.MethodGet, address.String())
	if err != nil {
		return 0, err
	}
	// Some proxies in front of an API server pass only WebSockets. Only a failed upgrade is tried again, so that no
	// command runs twice.
	executor, err := remotecommand.NewFallbackExecutor(direct, webSocket, func(err error) bool {
		return err != nil && !apierrors.IsForbidden(err) && strings.Contains(strings.ToLower(err.Error()), "upgrade")
	})
	if err != nil {
		return 0, err
	}
	err = executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: stdout, Stderr: stderr})
	if exit, ok := errors.AsType[exec.CodeExitError](err); ok {
		return exit.Code, nil
	}
	v.denied(v.evidence, "create pods/exec", err)
	return 0, err
}
