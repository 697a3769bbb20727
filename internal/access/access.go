// Package access lists what the gate must be allowed to do. The preflight checks the list, and the RBAC manifests grant it.
package access

import (
	"context"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// Rule is some verbs on one resource, which may be a subresource such as "pods/log".
type Rule struct {
	Group, Resource string
	Verbs           []string
}

func rule(group, resource string, verbs ...string) Rule { return Rule{group, resource, verbs} }

var (
	// Essential is what the sweep, the heartbeat and the clean-up need in the run's namespaces.
	Essential = []Rule{
		rule("", "pods", "create", "get", "list", "delete", "deletecollection"),
		rule("", "pods/log", "get"),
		rule("", "pods/portforward", "create"),
		rule("", "services", "create", "get", "list", "delete"),
		rule("", "events", "list"),
		rule("discovery.k8s.io", "endpointslices", "list"),
		rule("coordination.k8s.io", "leases", "create", "list", "patch", "delete"),
	}
	// Specs is what the specs need there besides. Without one of these, the specs that use it are inconclusive.
	Specs = []Rule{
		rule("", "pods", "watch", "patch", "update"),
		rule("", "pods/portforward", "get"),
		rule("", "pods/status", "patch"),
		rule("", "pods/eviction", "create"),
		rule("", "pods/ephemeralcontainers", "update"),
		rule("", "services", "patch", "update"),
		rule("", "endpoints", "get", "list", "watch"),
		rule("discovery.k8s.io", "endpointslices", "get", "watch"),
		rule("apps", "deployments", "create", "get", "list", "patch", "update", "delete"),
		rule("apps", "statefulsets", "create", "get", "list", "patch", "update", "delete"),
		rule("policy", "poddisruptionbudgets", "create", "get", "list", "patch", "update", "delete"),
	}
	// Helpful lets the gate size itself to a quota, and tell a network policy from a fault.
	Helpful = []Rule{
		rule("", "resourcequotas", "list"),
		rule("networking.k8s.io", "networkpolicies", "list"),
	}
	// Namespaces is needed across the cluster, unless the gate is given a namespace.
	Namespaces = []Rule{
		rule("", "namespaces", "create", "list", "delete"),
		rule("", "serviceaccounts", "get"),
	}
	// Nodes is needed across the cluster for the sweep, and to know the kubelets' versions.
	Nodes = []Rule{rule("", "nodes", "get", "list")}
)

const reviewsAtOnce = 8

// Missing asks the API server, and returns what the caller may not do, as in "create pods/eviction".
func Missing(ctx context.Context, client kubernetes.Interface, namespace string, rules []Rule) ([]string, error) {
	var asked []authorizationv1.ResourceAttributes
	for _, r := range rules {
		resource, subresource, _ := strings.Cut(r.Resource, "/")
		for _, verb := range r.Verbs {
			attributes := authorizationv1.ResourceAttributes{Namespace: namespace, Verb: verb, Group: r.Group, Resource: resource, Subresource: subresource}
			if resource == "namespaces" || resource == "nodes" {
				attributes.Namespace = ""
			}
			asked = append(asked, attributes)
		}
	}
	allowed := make([]bool, len(asked))
	reviews, ctx := errgroup.WithContext(ctx)
	reviews.SetLimit(reviewsAtOnce)
	for i := range asked {
		reviews.Go(func() error {
			review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &asked[i]}}
			answer, err := client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
			allowed[i] = err == nil && answer.Status.Allowed
			return err
		})
	}
	if err := reviews.Wait(); err != nil {
		return nil, fmt.Errorf("checking permissions: %w", err)
	}
	var missing []string
	for i, a := range asked {
		if !allowed[i] {
			missing = append(missing, a.Verb+" "+strings.TrimSuffix(a.Resource+"/"+a.Subresource, "/"))
		}
	}
	return missing, nil
}
