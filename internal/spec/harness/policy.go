package harness

import (
	"context"
	"fmt"
	"time"

	"github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"

	"probe-conformance/fixtures"
	"probe-conformance/internal/judge/match"
	"probe-conformance/internal/target"
)

// DeployUnderDefaultDeny deploys a pod and isolates it in both directions with a NetworkPolicy. It also deploys a
// bystander that the policy does not select. It skips the spec unless the policy is enforced: every client must reach
// the pod before the policy, and only the bystander afterwards.
func DeployUnderDefaultDeny(ctx context.Context, pod *corev1.Pod) (isolated, bystander *Pod) {
	s := current
	missing := mustRequest(ctx, "asking for the right to create policies", func(ctx context.Context) ([]string, error) {
		return target.MissingRights(ctx, s.Client, s.Namespace, target.PolicyRights)
	})
	if len(missing) > 0 {
		ginkgo.Skip("needs the right to " + missing[0])
	}
	isolated = Deploy(ctx, pod)
	traffic := isolated.Traffic(ctx)
	skipUnless(ctx, traffic, match.ReachOnly(isolated),
		"needs clients that reach a pod which no policy of the spec selects")

	s.logAction("denying all traffic to and from pod %s", isolated.name)
	s.createPolicy(ctx, "default-deny", networkingv1.NetworkPolicySpec{
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress},
	})
	// The label puts the pod under that policy, and takes it out of any with which the gate allows its own traffic.
	isolated.patch(ctx, fmt.Appendf(nil, `{"metadata": {"labels": {%q: "true"}}}`, target.IsolatedLabel))
	const enforcing = "needs a network that enforces NetworkPolicy, and no other policy that allows the pod's traffic"
	// The bystander is deployed only now, because it is not needed on a network that ignores policies.
	skipUnless(ctx, traffic, match.GoUnanswered(), enforcing)
	bystander = Deploy(ctx, fixtures.Pod("bystander"))
	skipUnless(ctx, traffic.ControlledBy(bystander.Traffic(ctx)), match.ReachNobody(), enforcing)
	return isolated, bystander
}

// AllowTraffic opens the isolated pod's traffic port, and none of its probes' ports, to the run's pods.
// It skips the spec unless clients then reach the pod, since a mesh may carry traffic over a port of its own.
func AllowTraffic(ctx context.Context, isolated *Pod) {
	current.logAction("allowing traffic to port %d", fixtures.TrafficPort)
	current.createPolicy(ctx, "allow-traffic",
		networkingv1.NetworkPolicySpec{Ingress: []networkingv1.NetworkPolicyIngressRule{{
			From:  []networkingv1.NetworkPolicyPeer{setting.Target.OwnPods()},
			Ports: []networkingv1.NetworkPolicyPort{{Port: new(intstr.FromInt32(fixtures.TrafficPort))}},
		}}})
	skipUnless(ctx, isolated.Traffic(ctx), match.ReachOnly(isolated),
		"needs a network on which allowing a port lets traffic through")
}

func (s *spec) createPolicy(ctx context.Context, name string, rules networkingv1.NetworkPolicySpec) {
	rules.PodSelector.MatchLabels = map[string]string{target.SpecLabel: s.ID, target.IsolatedLabel: "true"}
	policy := &networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: rules}
	s.NameAndLabel(&policy.ObjectMeta)
	create(ctx, s.Client.NetworkingV1().NetworkPolicies(s.Namespace), policy)
}

// skipUnless waits for the traffic to meet a precondition. If the clients show that it does not, the spec is skipped.
// If they show nothing either way, the spec is inconclusive.
func skipUnless(ctx context.Context, traffic *Sampler, control match.SampleMatcher, need string) {
	var finding match.Finding
	began := time.Now()
	_ = wait.PollUntilContextTimeout(ctx, pollInterval, Scaled(usualTimeout/2), true, func(context.Context) (bool, error) {
		if view, err := traffic.Observe(began); err != nil {
			finding = match.Finding{Seen: err.Error()}
		} else {
			finding = control.Check(view)
		}
		return finding.Status == match.Holds, nil
	})
	if finding.Fails() {
		ginkgo.Skip(need + ", but " + finding.Seen)
	} else if finding.Status != match.Holds {
		Inconclusive("the spec %s, but %s", need, finding.Seen)
	}
}
