package manifests

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/kubernetes/scheme"
)

func TestRBACDecodesAndGrantsNothingBroad(t *testing.T) {
	for _, namespace := range []string{"", "probes"} {
		var out bytes.Buffer
		if err := Write(&out, RBAC(namespace)...); err != nil {
			t.Fatal(err)
		}
		for _, banned := range []string{"*", "secrets", "nodes/proxy", "pods/exec", "escalate", "impersonate"} {
			if strings.Contains(out.String(), banned) {
				t.Errorf("namespace %q: the manifest has %q", namespace, banned)
			}
		}
		for _, document := range strings.Split(out.String(), "---\n")[1:] {
			object, _, err := scheme.Codecs.UniversalDeserializer().Decode([]byte(document), nil, nil)
			if err != nil {
				t.Fatal(err)
			}
			if role, ok := object.(*rbacv1.ClusterRole); ok && namespace != "" {
				if rule := role.Rules[0]; len(role.Rules) != 1 || rule.Resources[0] != "nodes" || !slices.Equal(rule.Verbs, []string{"get", "list"}) {
					t.Errorf("a confined gate may do more across the cluster than read nodes: %v", role.Rules)
				}
			}
		}
	}
}

func TestJobPassesFlagsAsTheyWereTyped(t *testing.T) {
	job := Job(JobOptions{Namespace: "probes", GateImage: "gate", PullSecrets: []string{"registry"}, GateArgs: []string{"--focus", "a$|$(b)"}})
	pod := job.Spec.Template.Spec
	want := []string{"--namespace=probes", "--image-pull-secret=registry", "--focus", "a$$|$$(b)"}
	if args := pod.Containers[0].Args; !slices.Equal(args[len(args)-len(want):], want) {
		t.Errorf("got %q, want it to end with %q", args, want)
	}
	if job.Namespace != "probes" || pod.ImagePullSecrets[0].Name != "registry" || *job.Spec.BackoffLimit != 0 {
		t.Errorf("got %+v", job)
	}
}
