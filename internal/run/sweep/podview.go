package sweep

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"probe-conformance/internal/spec/observe"
)

const requestTimeout = 10 * time.Second

// podView is the latest list of a batch's pods. It polls, where a watch would hide an outage of the API server.
type podView struct {
	client  typedcorev1.PodInterface
	options metav1.ListOptions

	mu     sync.Mutex
	pods   []corev1.Pod
	outage bool
}

func (v *podView) follow(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var following sync.WaitGroup
	following.Go(func() {
		for observe.Pause(ctx, pollInterval) {
			v.refresh(ctx)
		}
	})
	return func() {
		cancel()
		following.Wait()
	}
}

func (v *podView) refresh(ctx context.Context) {
	request, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	list, err := v.client.List(request, v.options)
	v.mu.Lock()
	defer v.mu.Unlock()
	if err == nil {
		v.pods = list.Items
	} else if ctx.Err() == nil {
		v.outage = true
	}
}

// disturbed is whether the API server has failed to answer at any time in the batch.
func (v *podView) disturbed() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.outage
}

func (v *podView) get(name string) (pod corev1.Pod, listed bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	i := slices.IndexFunc(v.pods, func(pod corev1.Pod) bool { return pod.Name == name })
	if i < 0 {
		return corev1.Pod{}, false
	}
	return v.pods[i], true
}

func (v *podView) containerReady(podName, container string) bool {
	pod, _ := v.get(podName)
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
		return status.Name == container && status.Ready
	})
}
