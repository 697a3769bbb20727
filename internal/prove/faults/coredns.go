package faults

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"probe-conformance/internal/target"
)

const coreDNS = "coredns"

var dnsPods = metav1.ListOptions{LabelSelector: "k8s-app=kube-dns"}

// NoDNS scales CoreDNS to zero.
type NoDNS struct{}

// ClusterWide is true.
func (NoDNS) ClusterWide() bool { return true }

func (NoDNS) inject(ctx context.Context, site Site) error {
	if err := scaleDNS(ctx, site, 0); err != nil {
		return err
	}
	return settle(ctx, func(ctx context.Context) error {
		list, err := site.Client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, dnsPods)
		if err == nil && len(list.Items) > 0 {
			return fmt.Errorf("pod %s is still there", list.Items[0].Name)
		}
		return err
	})
}

// Clusters of ours run one replica.
func (NoDNS) undo(ctx context.Context, site Site) error {
	if err := scaleDNS(ctx, site, 1); err != nil {
		return err
	}
	return awaitDNS(ctx, site)
}

func scaleDNS(ctx context.Context, site Site, replicas int) error {
	patch := fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas)
	_, err := site.Client.AppsV1().Deployments(metav1.NamespaceSystem).Patch(ctx, coreDNS, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

func deleteDNSPods(ctx context.Context, site Site) error {
	return site.Client.CoreV1().Pods(metav1.NamespaceSystem).DeleteCollection(ctx, metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))}, dnsPods)
}

// awaitDNS returns once no old pod remains and every shared node reaches a new one through the Service.
func awaitDNS(ctx context.Context, site Site) error {
	core := site.Client.CoreV1()
	return settle(ctx, func(ctx context.Context) error {
		list, err := core.Pods(metav1.NamespaceSystem).List(ctx, dnsPods)
		if err != nil {
			return err
		}
		if len(list.Items) == 0 || slices.ContainsFunc(list.Items, leavingOrUnready) {
			return errors.New("CoreDNS is not ready")
		}
		service, err := core.Services(metav1.NamespaceSystem).Get(ctx, "kube-dns", metav1.GetOptions{})
		if err != nil {
			return err
		}
		return site.onSharedNodes(ctx, func(node target.Node, _ *corev1.Node) error {
			reached, err := node.CanReach(ctx, net.JoinHostPort(service.Spec.ClusterIP, "53"))
			if err == nil && !reached {
				return fmt.Errorf("node %s does not reach the DNS Service", node.Name)
			}
			return err
		})
	})
}

func leavingOrUnready(pod corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || !slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
	})
}
