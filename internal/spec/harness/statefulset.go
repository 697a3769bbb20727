package harness

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"probe-conformance/fixtures"
)

// StatefulSet is a StatefulSet that the spec has created.
type StatefulSet struct {
	spec   *spec
	object *appsv1.StatefulSet
}

// LaunchStatefulSet creates a StatefulSet, and returns once all its pods run. Under OrderedReady it waits for the
// first only.
func LaunchStatefulSet(ctx context.Context, set *appsv1.StatefulSet) (*StatefulSet, []*Pod) {
	s, awaited := current, int(*set.Spec.Replicas)
	s.NameAndLabel(&set.ObjectMeta)
	set.Spec.ServiceName = s.FullName(set.Spec.ServiceName)
	s.prepareTemplate(set.Spec.Selector, &set.Spec.Template)
	set.Spec.Template = s.admitted(ctx, set.Spec.Template)
	create(ctx, s.Client.AppsV1().StatefulSets(s.Namespace), set)
	if set.Spec.PodManagementPolicy == appsv1.OrderedReadyPodManagement {
		awaited = 1
	}
	return &StatefulSet{s, set}, s.awaitPodsOf(ctx, set.Spec.Template, awaited)
}

// Update changes the template. It needs AsAdministrator.
func (set *StatefulSet) Update(ctx context.Context, options ...fixtures.Option) {
	s := set.spec
	s.changeTemplate(&set.object.Spec.Template, options)
	mustRequest(ctx, "updating the StatefulSet", func(ctx context.Context) (*appsv1.StatefulSet, error) {
		return s.Client.AppsV1().StatefulSets(s.Namespace).Update(ctx, set.object, metav1.UpdateOptions{})
	})
}

// RollOut is like Update, and returns the first new pod once it runs.
func (set *StatefulSet) RollOut(ctx context.Context, options ...fixtures.Option) *Pod {
	set.Update(ctx, options...)
	return set.spec.awaitPodsOf(ctx, set.object.Spec.Template, 1)[0]
}

// Status reads the StatefulSet's status.
func (set *StatefulSet) Status(ctx context.Context) appsv1.StatefulSetStatus {
	return fetch(ctx, "reading the StatefulSet", func(ctx context.Context) (*appsv1.StatefulSet, error) {
		return set.spec.Client.AppsV1().StatefulSets(set.spec.Namespace).Get(ctx, set.object.Name, metav1.GetOptions{})
	}).Status
}
