package driver

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"probe-conformance/fixtures"
)

// WriteEndpoints does for a Service with no selector what its owner would: it lists the session's running pods in an
// Endpoints object, each as ready or not by its latest status. The object is deleted with the Service.
//
//nolint:staticcheck // Endpoints is deprecated, but the controller that mirrors it is what is under test.
func (s *Session) WriteEndpoints(ctx context.Context, service string) error {
	subset := corev1.EndpointSubset{Ports: []corev1.EndpointPort{{Name: "web", Port: fixtures.TrafficPort}}}
	pods, _ := s.Snapshot()
	for _, history := range pods {
		pod := history.Latest()
		address := corev1.EndpointAddress{
			IP: pod.Status.PodIP, TargetRef: &corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name},
		}
		switch {
		case address.IP == "" || pod.Terminating() || pod.Finished():
		case pod.Ready():
			subset.Addresses = append(subset.Addresses, address)
		default:
			subset.NotReadyAddresses = append(subset.NotReadyAddresses, address)
		}
	}
	endpoints := &corev1.Endpoints{ObjectMeta: metav1.ObjectMeta{Name: service}}
	if s.NameAndLabel(&endpoints.ObjectMeta); len(subset.Addresses)+len(subset.NotReadyAddresses) > 0 {
		endpoints.Subsets = []corev1.EndpointSubset{subset}
	}
	client := s.Client.CoreV1().Endpoints(s.Namespace)
	_, err := client.Update(ctx, endpoints, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = client.Create(ctx, endpoints, metav1.CreateOptions{})
	}
	return err
}
