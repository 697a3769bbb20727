package gate

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"probe-conformance/internal/report"
	_ "probe-conformance/tools/seeded"
)

func worker(name string, edits ...func(*corev1.Node)) corev1.Node {
	var node corev1.Node
	node.Name, node.Labels = name, map[string]string{"pool": "a"}
	node.Status.NodeInfo = corev1.NodeSystemInfo{OperatingSystem: "linux", KubeletVersion: "v1.34.3"}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	for _, edit := range edits {
		edit(&node)
	}
	return node
}

func tainted(key string, effect corev1.TaintEffect) func(*corev1.Node) {
	return func(node *corev1.Node) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: effect})
	}
}

func running(version string) func(*corev1.Node) {
	return func(node *corev1.Node) { node.Status.NodeInfo.KubeletVersion = version }
}

func TestWhichNodesAreSwept(t *testing.T) {
	const role, swept = "node-role.kubernetes.io/control-plane", report.Outcome("")
	controlPlane := func(node *corev1.Node) { node.Labels[role] = "" }
	notReady := func(node *corev1.Node) { node.Status.Conditions[0].Status = corev1.ConditionUnknown }
	cordoned := func(node *corev1.Node) { node.Spec.Unschedulable = true }
	for _, c := range []struct {
		node    corev1.Node
		options Options
		want    report.Outcome
	}{
		{worker("plain"), Options{}, swept},
		{worker("another pool"), Options{NodeSelector: []string{"pool=b"}}, report.Skipped},
		{worker("windows", func(node *corev1.Node) { node.Status.NodeInfo.OperatingSystem = "windows" }), Options{}, report.Skipped},
		{worker("cordoned and down", cordoned, notReady), Options{}, report.Skipped},
		{worker("tainted control plane", controlPlane, tainted(role, "NoSchedule")), Options{}, report.Skipped},
		{worker("tolerated control plane", controlPlane, tainted(role, "NoSchedule")), Options{Tolerations: []string{role}}, swept},
		{worker("open control plane", controlPlane), Options{}, swept},
		{worker("gpu", tainted("gpu", "NoSchedule")), Options{}, swept},
		{worker("gpu, respected", tainted("gpu", "NoSchedule")), Options{RespectTaints: true}, report.Skipped},
		{worker("preference", tainted("gpu", "PreferNoSchedule")), Options{RespectTaints: true}, swept},
		{worker("evicting", tainted("gpu", "NoExecute")), Options{}, report.Inconclusive},
		{worker("evicting, tolerated", tainted("gpu", "NoExecute")), Options{Tolerations: []string{"gpu"}}, swept},
		{worker("down", notReady), Options{}, report.Inconclusive},
		{worker("full disk", tainted("node.kubernetes.io/disk-pressure", "NoSchedule")), Options{RespectTaints: true}, report.Inconclusive},
	} {
		p, err := c.options.parse()
		if err != nil {
			t.Fatal(err)
		}
		got, why := exclusion(&c.node, p, c.options.RespectTaints)
		if got != c.want {
			t.Errorf("%s: got %q (%s), want %q", c.node.Name, got, why, c.want)
		}
		if left := untolerated(&c.node, tolerating([]corev1.Node{c.node}, p.tolerations)); got == swept && len(left) > 0 {
			t.Errorf("%s: its pod would not tolerate %v", c.node.Name, left)
		}
	}
}

func TestWhichNodesRunTheSpecs(t *testing.T) {
	probesWork := []report.NodeCheck{{Name: "exec", Outcome: report.Passed}, {Name: "http", Outcome: report.Passed}}
	verdicts := []report.NodeResult{
		{Name: "a", Outcome: report.Passed}, {Name: "b", Outcome: report.Passed}, {Name: "c", Outcome: report.Passed},
		{Name: "blackholed", Outcome: report.Failed}, {Name: "stale", Outcome: report.Failed, Checks: probesWork},
	}
	gpu := tainted("gpu", "NoSchedule")
	for name, c := range map[string]struct {
		nodes []corev1.Node
		want  []string
		note  string
	}{
		"the healthy ones": {[]corev1.Node{worker("a"), worker("blackholed", running("v1.35.0")), worker("stale")}, []string{"a"}, ""},
		"the newest kubelet": {
			[]corev1.Node{worker("a", running("v1.9.9")), worker("b", running("v1.35.0-eks-abc")), worker("c", running("v1.35.0"))}, []string{"b", "c"}, "1 node with v1.9.9",
		},
		"not a reserved pool":  {[]corev1.Node{worker("a", gpu), worker("b")}, []string{"b"}, ""},
		"unless it is all":     {[]corev1.Node{worker("a", gpu)}, []string{"a"}, "tolerated"},
		"a cluster-wide fault": {[]corev1.Node{worker("blackholed"), worker("stale")}, []string{"stale"}, "No node passed"},
		"no working probes":    {[]corev1.Node{worker("blackholed")}, nil, ""},
	} {
		chosen, notes := specNodes(c.nodes, verdicts, nil)
		if said := strings.Join(notes, " "); !slices.Equal(namesOf(chosen), c.want) || !strings.Contains(said, c.note) || c.note == "" && said != "" {
			t.Errorf("%s: got %v, %q", name, namesOf(chosen), notes)
		}
	}
}

func TestQuotaRoom(t *testing.T) {
	container := corev1.ResourceRequirements{
		Requests: corev1.ResourceList{"cpu": resource.MustParse("10m")},
		Limits:   corev1.ResourceList{"memory": resource.MustParse("96Mi")},
	}
	for _, c := range []struct {
		resource, hard, used string
		want                 int
	}{
		{"pods", "10", "3", 7},
		{"count/pods", "10", "12", 0},
		{"cpu", "1", "200m", 20},
		{"requests.cpu", "1", "0", 25},
		{"limits.memory", "4Gi", "1Gi", 8},
		{"services", "1", "1", noLimit},
	} {
		var quota corev1.ResourceQuota
		quota.Spec.Hard = corev1.ResourceList{corev1.ResourceName(c.resource): resource.MustParse(c.hard)}
		quota.Status.Used = corev1.ResourceList{corev1.ResourceName(c.resource): resource.MustParse(c.used)}
		if got := quotaRoom([]corev1.ResourceQuota{quota}, container, 4); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
