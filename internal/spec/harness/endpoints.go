package harness

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/utils/net"

	"probe-conformance/fixtures"
	"probe-conformance/internal/target"
)

// This file is for specs that are declared AsAdministrator: the gate has no right to write endpoints.

// WriteEndpoints lists the spec's pods in the Endpoints object of a Service with no selector, as ready or not as they
// are now.
func (svc *Service) WriteEndpoints(ctx context.Context) {
	svc.spec.logAction("writing the Endpoints of Service %s", svc.name)
	mustRequest(ctx, "writing Endpoints", func(ctx context.Context) (struct{}, error) {
		return struct{}{}, svc.spec.WriteEndpoints(ctx, svc.name)
	})
}

// AddSelector has a Service that had no selector select the spec's pods.
func (svc *Service) AddSelector(ctx context.Context) {
	svc.spec.logAction("giving Service %s a selector", svc.name)
	patch := fmt.Appendf(nil, `{"spec": {"selector": {%q: %q}}}`, target.SpecLabel, svc.spec.ID)
	mustRequest(ctx, "patching the Service", func(ctx context.Context) (*corev1.Service, error) {
		return svc.spec.Client.CoreV1().Services(svc.spec.Namespace).
			Patch(ctx, svc.object.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	})
}

// WriteSlice gives a Service with no selector an EndpointSlice that lists the pod's address once for each of the
// conditions.
func (svc *Service) WriteSlice(ctx context.Context, pod *Pod, conditions ...discoveryv1.EndpointConditions) {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Name: svc.name},
		AddressType: discoveryv1.AddressType("IPv" + utilnet.IPFamilyOfString(pod.IP())),
		Ports:       []discoveryv1.EndpointPort{{Name: new("web"), Port: new(int32(fixtures.TrafficPort))}},
	}
	svc.spec.NameAndLabel(&slice.ObjectMeta)
	slice.Labels[discoveryv1.LabelServiceName] = svc.object.Name
	for _, c := range conditions {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Addresses: []string{pod.IP()}, Conditions: c})
	}
	create(ctx, svc.spec.Client.DiscoveryV1().EndpointSlices(svc.spec.Namespace), slice)
}

// Slices reads the Service's EndpointSlices.
func (svc *Service) Slices(ctx context.Context) []discoveryv1.EndpointSlice {
	return fetch(ctx, "listing EndpointSlices", func(ctx context.Context) (*discoveryv1.EndpointSliceList, error) {
		return svc.spec.Client.DiscoveryV1().EndpointSlices(svc.spec.Namespace).
			List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + svc.object.Name})
	}).Items
}

// PatchSlices applies a merge patch to each of the Service's EndpointSlices.
func (svc *Service) PatchSlices(ctx context.Context, patch string) {
	svc.spec.logAction("patching the EndpointSlices of Service %s with %s", svc.name, patch)
	for _, slice := range svc.Slices(ctx) {
		mustRequest(ctx, "patching an EndpointSlice", func(ctx context.Context) (*discoveryv1.EndpointSlice, error) {
			return svc.spec.Client.DiscoveryV1().EndpointSlices(svc.spec.Namespace).
				Patch(ctx, slice.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		})
	}
}

// HoldSlices keeps the Service's EndpointSlices from going away until the spec ends, with a finalizer.
func (svc *Service) HoldSlices(ctx context.Context) {
	restore("removing finalizers", func(ctx context.Context) error {
		svc.PatchSlices(ctx, `{"metadata": {"finalizers": null}}`)
		return nil
	})
	svc.PatchSlices(ctx, `{"metadata": {"finalizers": ["probe-conformance.invalid/held"]}}`)
}

// StrandPod makes a pod that the spec's Services select, and that has addresses but a node that does not exist.
// That is what the removal of a node leaves, until the control plane collects its pods about a minute later.
func StrandPod(ctx context.Context) {
	s, pod := current, fixtures.Pod("stranded")
	s.logAction("making a pod whose node does not exist")
	s.NameAndLabel(&pod.ObjectMeta)
	pod.Spec.NodeName = s.FullName("gone")
	pods := s.Client.CoreV1().Pods(s.Namespace)
	create(ctx, pods, pod)
	// No kubelet would confirm a graceful deletion. If this one fails, the control plane collects the pod.
	restore("deleting the pod", func(ctx context.Context) error {
		_ = pods.Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
		return nil
	})
	const status = `{"status": {"podIP": "192.0.2.1", "podIPs": [{"ip": "192.0.2.1"}, {"ip": "2001:db8::1"}]}}`
	mustRequest(ctx, "giving the pod its addresses", func(ctx context.Context) (*corev1.Pod, error) {
		return pods.Patch(ctx, pod.Name, types.MergePatchType, []byte(status), metav1.PatchOptions{}, "status")
	})
}
