package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"probe-conformance/internal/judge/timeline"
)

// script runs a shell script on the node, with the arguments in $1, $2 and so on. ctr sees the kubelet's containers.
func (n *Node) script(ctx context.Context, text string, args ...string) error {
	_, err := n.host.Run(ctx, append([]string{"env", "CONTAINERD_NAMESPACE=k8s.io", "sh", "-ec", text, "sh"}, args...)...)
	return err
}

// RestartRuntime restarts containerd. The containers keep running.
func (n *Node) RestartRuntime(ctx context.Context) {
	n.spec.logAction("restarting the runtime")
	n.spec.restartedRuntime = n.spec.node.Runtime
	n.spec.restarts = append(n.spec.restarts, time.Now())
	must(n.script(ctx, "systemctl restart containerd"), "restarting the runtime")
}

// Kill sends SIGKILL to a container through the runtime, without the kubelet's knowledge.
func (n *Node) Kill(ctx context.Context, pod *Pod) {
	n.spec.logAction("killing %s", pod.describe())
	_, id, _ := strings.Cut(pod.history().Latest().Container(pod.container).ContainerID, "://")
	must(n.script(ctx, `ctr tasks kill --signal KILL "$1"`, id), "killing a container")
}

// KillSandbox kills the pod's sandbox. The kubelet then stops the containers, and starts them in a new sandbox.
func (n *Node) KillSandbox(ctx context.Context, pod *Pod) {
	n.spec.logAction("killing the sandbox of pod %s", pod.name)
	n.spec.stops = append(n.spec.stops, time.Now())
	n.spec.lostSandbox = true
	must(n.host.KillSandbox(ctx, pod.history().Latest().UID), "killing a sandbox")
}

// UpdateImage changes a container's image to another tag of the same one, so that the kubelet replaces the container.
func (n *Node) UpdateImage(ctx context.Context, pod *Pod) {
	must(setting.Target.TagUpdatedImage(ctx, n.host), "tagging the image")
	n.spec.logAction("updating the image of %s", pod.describe())
	n.spec.stops = append(n.spec.stops, time.Now())
	pod.patch(ctx, fmt.Appendf(nil, `{"spec": {"containers": [{"name": %q, "image": %q}]}}`, pod.container,
		setting.Target.UpdatedImage()))
}

// DeployStatic writes the manifest of a static pod, and returns its mirror pod once the witnesses run.
func (n *Node) DeployStatic(ctx context.Context, pod *corev1.Pod) *Pod {
	s, mirror := n.spec, pod.Name+"-"+n.Name()
	must(s.PreparePod(pod, setting.DefaultNode), "preparing a static pod")
	pod.APIVersion, pod.Kind = "v1", "Pod"
	manifest, err := json.Marshal(pod)
	must(err, "encoding a static pod")
	path := "/etc/kubernetes/manifests/" + pod.Name + ".json"
	restore("removing a static pod", func(ctx context.Context) error { return n.script(ctx, `rm -f "$1"`, path) })
	// The file is moved into place. Otherwise the kubelet could read it half written, and not look again for 20 s.
	must(n.script(ctx, `printf %s "$2" >/etc/kubernetes/new; mv /etc/kubernetes/new "$1"`, path, string(manifest)),
		"writing a static pod")
	s.awaitLaunch(ctx, 1, func(history timeline.Pod) bool { return history.Name == mirror })
	return s.pod(mirror)
}
