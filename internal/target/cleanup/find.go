// Package cleanup removes what a run made, found by its label, and tells a live run from a killed one.
package cleanup

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"probe-conformance/internal/target"
)

const (
	namePrefix     = "probe-conformance-"
	requestTimeout = 15 * time.Second
)

var (
	namespaces = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
	pods       = schema.GroupVersionResource{Version: "v1", Resource: "pods"}
	events     = schema.GroupVersionResource{Version: "v1", Resource: "events"}
	leases     = schema.GroupVersionResource{Group: "coordination.k8s.io", Version: "v1", Resource: "leases"}

	// namespaced is every kind that a run creates, with those that would replace a deleted pod first.
	namespaced = []schema.GroupVersionResource{
		{Group: "apps", Version: "v1", Resource: "deployments"},
		{Group: "apps", Version: "v1", Resource: "statefulsets"},
		{Group: "policy", Version: "v1", Resource: "poddisruptionbudgets"},
		{Group: "networking.k8s.io", Version: "v1", Resource: "networkpolicies"},
		{Version: "v1", Resource: "services"},
		pods,
		leases,
	}
)

// Cleaner works on one cluster.
type Cleaner struct {
	client  kubernetes.Interface
	objects metadata.Interface
}

// New makes no request.
func New(config *rest.Config, client kubernetes.Interface) (*Cleaner, error) {
	objects, err := metadata.NewForConfig(config)
	return &Cleaner{client: client, objects: objects}, err
}

// Run is where one run has objects.
type Run struct {
	ID string
	// Own are the namespaces that it made. Borrowed are those of others, from which only its objects may go.
	Own, Borrowed []string
}

// String names the run and its namespaces.
func (r Run) String() string {
	return fmt.Sprintf("run %s (in %s)", r.ID, strings.Join(slices.Concat(r.Own, r.Borrowed), ", "))
}

// Find lists the gate runs that have objects in a namespace, or anywhere if that is empty.
func (c *Cleaner) Find(ctx context.Context, namespace string) ([]Run, error) {
	var made, objects []metav1.PartialObjectMetadata
	if namespace == "" {
		var err error
		if made, err = c.list(ctx, namespaces, "", target.RunLabel); err != nil {
			return nil, fmt.Errorf("cannot list namespaces (%w): give --namespace if the run was given one", err)
		}
	}
	for _, kind := range namespaced {
		found, err := c.list(ctx, kind, namespace, target.RunLabel)
		if err != nil && !mayGoUnseen(kind, err) {
			return nil, fmt.Errorf("cannot list %s (%w): use the credentials that the run had", kind.Resource, err)
		}
		objects = append(objects, found...)
	}
	return group(made, objects), nil
}

// mayGoUnseen allows for credentials that suffice for the sweep alone, and so can have made none of the other kinds.
func mayGoUnseen(kind schema.GroupVersionResource, err error) bool {
	return apierrors.IsNotFound(err) || apierrors.IsForbidden(err) && kind != pods && kind != leases
}

func group(made, objects []metav1.PartialObjectMetadata) []Run {
	runs := map[string]Run{}
	for _, namespace := range made {
		if ownedByRun(namespace) {
			id := namespace.Labels[target.RunLabel]
			runs[id] = Run{ID: id, Own: append(runs[id].Own, namespace.Name)}
		}
	}
	for _, object := range objects {
		id := object.Labels[target.RunLabel]
		if run := runs[id]; id != "" && !slices.Contains(run.Own, object.Namespace) && !slices.Contains(run.Borrowed, object.Namespace) {
			runs[id] = Run{ID: id, Own: run.Own, Borrowed: append(run.Borrowed, object.Namespace)}
		}
	}
	for _, namespace := range made {
		if ownedByRun(namespace) && namespace.Labels[HeartbeatLabel] == "" {
			delete(runs, namespace.Labels[target.RunLabel])
		}
	}
	return slices.SortedFunc(maps.Values(runs), func(a, b Run) int { return strings.Compare(a.ID, b.ID) })
}

// ownedByRun asks for the name as well as the label, since tools copy labels from one namespace to another.
func ownedByRun(namespace metav1.PartialObjectMetadata) bool {
	id := namespace.Labels[target.RunLabel]
	return id != "" && (namespace.Name == namePrefix+id || namespace.Name == namePrefix+id+"-privileged")
}

func (c *Cleaner) list(ctx context.Context, kind schema.GroupVersionResource, namespace, selector string) ([]metav1.PartialObjectMetadata, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	list, err := c.objects.Resource(kind).Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}
