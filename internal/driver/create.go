package driver

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"probe-conformance/internal/target"
)

// Objects is the part of a typed client that the driver needs to create an object and later delete it.
type Objects[T metav1.Object] interface {
	Create(ctx context.Context, object T, options metav1.CreateOptions) (T, error)
	Get(ctx context.Context, name string, options metav1.GetOptions) (T, error)
	Delete(ctx context.Context, name string, options metav1.DeleteOptions) error
}

type deletion func(context.Context, metav1.DeleteOptions) error

// Create makes an object that NameAndLabel has named, and remembers it for DeleteAll. It retries as Request does.
func Create[T metav1.Object](ctx context.Context, s *Session, client Objects[T], object T) (T, error) {
	s.mu.Lock()
	s.deletions = append(s.deletions, func(ctx context.Context, options metav1.DeleteOptions) error {
		return client.Delete(ctx, object.GetName(), options)
	})
	s.mu.Unlock()
	return Request(ctx, s, func(ctx context.Context) (T, error) {
		created, err := client.Create(ctx, object, metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) { // An earlier try made it, and the answer was lost.
			return client.Get(ctx, object.GetName(), metav1.GetOptions{})
		}
		return created, err
	})
}

// Adapt gives a fixture's pod this cluster's image, pull secrets and tolerations, and sends it to the node.
func (s *Session) Adapt(pod *corev1.PodSpec, node target.Node) {
	s.Target.Adapt(pod, node)
	if pod.Subdomain != "" {
		pod.Subdomain = s.FullName(pod.Subdomain)
	}
}

// PreparePod makes a fixture's pod ready to submit, and has it recorded once it exists.
// The user's patch comes last, because behaviour is judged by the pod as the fixture wrote it.
func (s *Session) PreparePod(pod *corev1.Pod, node target.Node) error {
	s.NameAndLabel(&pod.ObjectMeta)
	s.Adapt(&pod.Spec, node)
	s.RecordPods(&pod.ObjectMeta, &pod.Spec)
	if err := s.Target.Shape.Apply(&pod.ObjectMeta, &pod.Spec); err != nil {
		return fmt.Errorf("applying --pod-patch: %w", err)
	}
	return nil
}

// CreatePod creates a fixture's pod on the node, and records it. It changes the pod that it is given, its name too.
func (s *Session) CreatePod(ctx context.Context, pod *corev1.Pod, node target.Node) error {
	if err := s.PreparePod(pod, node); err != nil {
		return err
	}
	_, err := Create(ctx, s, s.Client.CoreV1().Pods(s.Namespace), pod)
	return err
}

// CreateService creates a Service that selects only the session's pods, and records its EndpointSlices.
func (s *Session) CreateService(ctx context.Context, service *corev1.Service) (*corev1.Service, error) {
	s.NameAndLabel(&service.ObjectMeta)
	if service.Spec.Selector != nil {
		service.Spec.Selector[target.SpecLabel] = s.ID
	}
	s.RecordService(service)
	return Create(ctx, s, s.Client.CoreV1().Services(s.Namespace), service)
}

// DeleteAll deletes what the session has created, the newest first, and does not wait for it to go.
// It works after Close and after ctx has ended. It ignores errors, because the run's clean-up finds the rest by label.
func (s *Session) DeleteAll(ctx context.Context, graceSeconds int64) {
	s.mu.Lock()
	deletions := s.deletions
	s.deletions = nil
	s.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx),
		10*time.Second+time.Duration(len(deletions))*time.Second)
	defer cancel()
	for _, remove := range slices.Backward(deletions) {
		_ = remove(ctx, metav1.DeleteOptions{GracePeriodSeconds: &graceSeconds})
	}
}

// AwaitDeletion waits until all of the session's pods are gone, or the timeout has passed.
func (s *Session) AwaitDeletion(ctx context.Context, timeout time.Duration) error {
	return wait.PollUntilContextTimeout(ctx, pollInterval, timeout, true, func(context.Context) (bool, error) {
		pods, _ := s.Snapshot()
		for _, pod := range pods {
			if !pod.Gone {
				return false, nil
			}
		}
		return true, nil
	})
}
