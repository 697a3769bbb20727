package cluster

import (
	"context"
	"fmt"
	"net"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"

	"probe-conformance/internal/nodeops"
)

const controlPlaneLabel = "node-role.kubernetes.io/control-plane"

// coreDNSPlacement keeps DNS off the nodes that specs break. With one replica a name has one answer
// at a time, and the short period spares the cluster ten seconds of waiting. It goes straight to its node's
// API server, because a connection made before kube-proxy has set up that Service hangs for 30 s.
const coreDNSPlacement = `
{"spec": {"replicas": 1, "strategy": {"rollingUpdate": {"maxUnavailable": "100%"}}, "template": {"spec": {
  "nodeSelector": {"` + controlPlaneLabel + `": ""},
  "containers": [{"name": "coredns",
    "env": [{"name": "KUBERNETES_SERVICE_HOST", "valueFrom": {"fieldRef": {"fieldPath": "status.hostIP"}}}, {"name": "KUBERNETES_SERVICE_PORT", "value": "6443"}],
    "readinessProbe": {"periodSeconds": 1, "timeoutSeconds": 10, "failureThreshold": 30}}]}}}}`

const readEndpointSlices = `[{"op": "add", "path": "/rules/-", "value":
  {"apiGroups": ["discovery.k8s.io"], "resources": ["endpointslices"], "verbs": ["list", "watch"]}}]`

func (c *Cluster) adjustDNS(ctx context.Context) error {
	server, err := version.ParseGeneric(c.Stage.ServerVersion)
	if err != nil {
		return err
	}
	// The CoreDNS that we build is newer than that kubeadm expects.
	if c.image.built && server.Minor() <= 21 {
		if _, err := c.Client.RbacV1().ClusterRoles().Patch(ctx, "system:coredns", types.JSONPatchType, []byte(readEndpointSlices), metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	_, err = c.Client.AppsV1().Deployments(metav1.NamespaceSystem).Patch(ctx, "coredns", types.StrategicMergePatchType, []byte(coreDNSPlacement), metav1.PatchOptions{})
	return err
}

// awaitDNS also proves each node's kube-proxy and its route to the pods of another node.
func (c *Cluster) awaitDNS(ctx context.Context) error {
	err := await(ctx, "CoreDNS to be ready", func(ctx context.Context) (bool, error) {
		deployment, err := c.Client.AppsV1().Deployments(metav1.NamespaceSystem).Get(ctx, "coredns", metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		status := deployment.Status
		return status.ObservedGeneration == deployment.Generation && status.Replicas == 1 && status.UpdatedReplicas == 1 && status.ReadyReplicas == 1, nil
	})
	if err != nil {
		return err
	}
	service, err := c.Client.CoreV1().Services(metav1.NamespaceSystem).Get(ctx, "kube-dns", metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("finding the DNS Service: %w", err)
	}
	return c.onEveryNode(ctx, func(ctx context.Context, node nodeops.Node) error {
		return await(ctx, "node "+node.Name+" to reach the DNS Service", func(ctx context.Context) (bool, error) {
			return node.CanReach(ctx, net.JoinHostPort(service.Spec.ClusterIP, "53"))
		})
	})
}
