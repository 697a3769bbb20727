package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"probe-conformance/internal/report"
	"probe-conformance/internal/run/sweep"
	"probe-conformance/internal/target"
)

// unlistedNodes stands in the node table for nodes that may not be read.
const unlistedNodes = "(all nodes)"

// survey finds out all that it can without changing anything.
func (g *gate) survey(ctx context.Context) error {
	version, err := g.cluster.Version(ctx, g.stepPatience())
	if err != nil {
		return err
	}
	g.target.ServerVersion = version
	g.Report.Clusters = []report.Cluster{target.Facts(g.cluster.Name(), g.cluster.Server, version, nil)}

	ctx, cancel := context.WithTimeout(ctx, g.stepPatience())
	defer cancel()
	if err := g.checkPermissions(ctx); err != nil {
		return err
	}
	nodes, err := g.cluster.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if apierrors.IsForbidden(err) {
		const why = "nodes may not be listed, so none can be swept: grant the ClusterRole from `probe-conformance manifests rbac`"
		g.Report.Nodes = []report.NodeResult{{Name: unlistedNodes, Outcome: report.Inconclusive, Diagnosis: "not tested: " + why + "."}}
		g.Console.Step("Kubernetes %s", version)
		if g.options.Selection.NodesOnly {
			return errors.New(why)
		}
		return nil
	}
	if err != nil {
		return fmt.Errorf("listing the nodes: %w", err)
	}
	g.Report.Clusters[0] = target.Facts(g.cluster.Name(), g.cluster.Server, version, nodes.Items)
	for _, name := range g.options.Nodes {
		if !slices.Contains(namesOf(nodes.Items), name) {
			return fmt.Errorf("--node %q is not a node of this cluster: `kubectl get nodes` lists them", name)
		}
	}
	g.swept, g.Report.Nodes = g.placement.sortNodes(nodes.Items)
	g.Console.Step("Kubernetes %s; %d of %d nodes to sweep", version, len(g.swept), len(nodes.Items))
	if len(g.swept) == 0 {
		g.showNodes()
		return errors.New("no node is usable: uncordon or repair a Linux worker, or change --node, --node-selector, --toleration or --respect-taints")
	}
	for _, node := range g.Report.Nodes[:min(len(g.Report.Nodes), mostNodesAnnounced)] {
		g.Console.Step("  %s", g.Redactor.Text(node.Explanation()))
	}
	return nil
}

const mostNodesAnnounced, mostRightsShown = 10, 6

func (g *gate) checkPermissions(ctx context.Context) error {
	namespace, essential, grant := g.options.Namespace, target.EssentialRights, "probe-conformance manifests rbac"
	if namespace == "" {
		essential = slices.Concat(target.NamespaceRights, essential)
	} else {
		grant += " --namespace " + namespace
	}
	missing, err := target.MissingRights(ctx, g.cluster.Client, namespace, essential)
	switch {
	case apierrors.IsForbidden(err):
		return errors.New("the server takes the caller for anonymous: put credentials in the kubeconfig")
	case err != nil:
		return err
	case len(missing) > 0 && namespace == "":
		return fmt.Errorf("these credentials may not %s across the cluster: give --namespace to work inside one, or apply `%s`", report.Abridge(missing, mostRightsShown), grant)
	case len(missing) > 0:
		return fmt.Errorf("these credentials may not %s in namespace %s: apply `%s`", report.Abridge(missing, mostRightsShown), namespace, grant)
	case g.options.Selection.NodesOnly:
		return nil
	}
	if missing, err = target.MissingRights(ctx, g.cluster.Client, namespace, target.SpecRights); len(missing) > 0 {
		g.Note("These credentials may not %s, so any spec that needs to is inconclusive: apply `%s`.", report.Abridge(missing, mostRightsShown), grant)
	}
	return err
}

// checkAdmission sends the sweep's pod as a dry run, and reads what bounds the run in its namespace.
func (g *gate) checkAdmission(ctx context.Context, s *sweep.Sweep) error {
	ctx, cancel := context.WithTimeout(ctx, g.stepPatience())
	defer cancel()
	namespace, client := g.target.Namespace, g.cluster.Client
	dryRun := func(lowPort bool) (pod, admitted *corev1.Pod, err error) {
		pod = sweep.Pod("preflight-"+g.target.RunID, lowPort)
		pod.Labels = g.target.Labels(pod.Labels)
		var node target.Node
		if len(g.swept) > 0 {
			node = g.placement.describe(&groupNodes(g.swept)[0].nodes[0])
		}
		g.target.Adapt(&pod.Spec, node)
		admitted, err = client.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return pod, admitted, err
	}
	// Listening on a low port takes a sysctl, which a policy may refuse or remove.
	pod, admitted, err := dryRun(true)
	if s.LowPort = err == nil && admitted.Spec.SecurityContext != nil && len(admitted.Spec.SecurityContext.Sysctls) > 0; err != nil {
		pod, admitted, err = dryRun(false)
	}
	if err != nil {
		return explainRefusal(err, namespace)
	}
	if policies, err := client.NetworkingV1().NetworkPolicies(namespace).List(ctx, metav1.ListOptions{Limit: 1}); err == nil {
		s.Policed = len(policies.Items) > 0
	}
	s.Replicas, s.WhyNoReplicas = sweep.FindReplicas(ctx, client)
	var quotas []corev1.ResourceQuota
	if list, err := client.CoreV1().ResourceQuotas(namespace).List(ctx, metav1.ListOptions{}); err == nil {
		quotas = list.Items
	}
	// What was admitted includes any sidecar that was injected.
	resources, injected := pod.Spec.Containers[0].Resources, len(admitted.Spec.Containers)-len(pod.Spec.Containers)
	s.MaxPods = quotaRoom(quotas, resources, len(admitted.Spec.Containers))
	g.quotaPods = quotaRoom(quotas, resources, containersPerSpecPod+max(0, injected))
	if g.options.MaxPods > 0 {
		s.MaxPods = min(max(s.MaxPods, sweep.MinPods), g.options.MaxPods)
	} else if s.MaxPods < sweep.MinPods {
		return fmt.Errorf("the quota of namespace %s has room for %d of the sweep's pods, and it needs %d: raise the quota", namespace, s.MaxPods, sweep.MinPods)
	}
	return nil
}

func explainRefusal(err error, namespace string) error {
	remedy := "exempt the run from that policy, or meet it with --image, --namespace-label, --node-selector or --respect-taints"
	switch text := err.Error(); {
	case strings.Contains(text, "quota"):
		remedy = "raise the quota"
	case strings.Contains(text, "violates PodSecurity"):
		remedy = "the pod meets the restricted level as it is sent, so look at what admission adds to it"
	case strings.Contains(text, "failed calling webhook"):
		remedy = "repair that webhook"
	}
	return fmt.Errorf("namespace %s does not admit the fixture pod (%w): %s", namespace, err, remedy)
}
