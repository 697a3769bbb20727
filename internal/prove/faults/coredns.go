package faults

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const coreDNS = "coredns"

var dnsPods = metav1.ListOptions{LabelSelector: "k8s-app=kube-dns"}

// NoDNS scales CoreDNS to zero.
type NoDNS struct{}

// ClusterWide is true.
func (NoDNS) ClusterWide() bool { return true }

func (NoDNS) inject(ctx context.Context, site Site) error { return scaleDNS(ctx, site, 0) }

// Clusters of ours run one replica.
func (NoDNS) undo(ctx context.Context, site Site) error { return scaleDNS(ctx, site, 1) }

func scaleDNS(ctx context.Context, site Site, replicas int) error {
	patch := fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas)
	if _, err := site.Client.AppsV1().Deployments(metav1.NamespaceSystem).Patch(ctx, coreDNS, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return err
	}
	return site.Cluster.AwaitDNS(ctx, replicas)
}

func deleteDNSPods(ctx context.Context, site Site) error {
	return site.Client.CoreV1().Pods(metav1.NamespaceSystem).DeleteCollection(ctx, metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))}, dnsPods)
}
