package harness

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"probe-conformance/fixtures"
	"probe-conformance/internal/target"
)

// Only specs with a reserved node use these workloads. The gate has no right to create them, and its clean-up does not
// look for them.

// DaemonSet is a DaemonSet that the spec has created.
type DaemonSet struct {
	spec   *spec
	object *appsv1.DaemonSet
}

// LaunchDaemons creates a DaemonSet that runs the pod on this node and on an ordinary one, and waits until both run.
func (n *Node) LaunchDaemons(ctx context.Context, pod *corev1.Pod) (*DaemonSet, []*Pod) {
	return n.launchDaemons(ctx, pod, 2)
}

// LaunchDaemonsOverQuota is like LaunchDaemons, but a quota refuses the second pod. The quota is for pods that ask
// for no resources, which no other spec has.
func (n *Node) LaunchDaemonsOverQuota(ctx context.Context, pod *corev1.Pod) (*DaemonSet, *Pod) {
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "one-pod"}, Spec: corev1.ResourceQuotaSpec{
		Hard:   corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1")},
		Scopes: []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeBestEffort},
	}}
	n.spec.NameAndLabel(&quota.ObjectMeta)
	create(ctx, n.spec.Client.CoreV1().ResourceQuotas(n.spec.Namespace), quota)
	pod.Spec.Containers[0].Resources = corev1.ResourceRequirements{}
	set, pods := n.launchDaemons(ctx, pod, 1)
	return set, pods[0]
}

func (n *Node) launchDaemons(ctx context.Context, pod *corev1.Pod, awaited int) (*DaemonSet, []*Pod) {
	s, sets := n.spec, n.spec.Client.AppsV1().DaemonSets(n.spec.Namespace)
	fixtures.Apply(&pod.Spec, n.Hosting())
	target.Pin(&pod.Spec, n.Name(), setting.DefaultNode.Name)
	set := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Spec: appsv1.DaemonSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: map[string]string{}}, Template: templateOf(pod),
	}}
	s.NameAndLabel(&set.ObjectMeta)
	s.prepareTemplate(set.Spec.Selector, &set.Spec.Template)
	create(ctx, sets, set)
	return &DaemonSet{s, set}, s.awaitPodsOf(ctx, set.Spec.Template, awaited)
}

// RollOut changes the template, and returns the first new pod once it runs.
func (d *DaemonSet) RollOut(ctx context.Context, options ...fixtures.Option) *Pod {
	d.spec.changeTemplate(&d.object.Spec.Template, options)
	mustRequest(ctx, "updating the DaemonSet", func(ctx context.Context) (*appsv1.DaemonSet, error) {
		return d.spec.Client.AppsV1().DaemonSets(d.spec.Namespace).Update(ctx, d.object, metav1.UpdateOptions{})
	})
	return d.spec.awaitPodsOf(ctx, d.object.Spec.Template, 1)[0]
}

// Status reads the DaemonSet's status.
func (d *DaemonSet) Status(ctx context.Context) appsv1.DaemonSetStatus {
	return fetch(ctx, "reading the DaemonSet", func(ctx context.Context) (*appsv1.DaemonSet, error) {
		return d.spec.Client.AppsV1().DaemonSets(d.spec.Namespace).Get(ctx, d.object.Name, metav1.GetOptions{})
	}).Status
}

// Job is a Job that the spec has created.
type Job struct {
	spec *spec
	name string
}

// LaunchJob creates a Job that runs the pod on this node.
func (n *Node) LaunchJob(ctx context.Context, pod *corev1.Pod) (*Job, *Pod) {
	s, jobs := n.spec, n.spec.Client.BatchV1().Jobs(n.spec.Namespace)
	fixtures.Apply(&pod.Spec, n.Hosting(), fixtures.RestartPolicy(corev1.RestartPolicyNever))
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Spec: batchv1.JobSpec{Template: templateOf(pod)}}
	s.NameAndLabel(&job.ObjectMeta)
	// a Job makes its own selector
	s.prepareTemplate(&metav1.LabelSelector{MatchLabels: map[string]string{}}, &job.Spec.Template)
	create(ctx, jobs, job)
	// By default, deleting a Job leaves its pods behind.
	withPods := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	restore("deleting the Job", func(ctx context.Context) error { return jobs.Delete(ctx, job.Name, withPods) })
	return &Job{s, job.Name}, s.awaitPodsOf(ctx, job.Spec.Template, 1)[0]
}

// Ready reads the Job's count of ready pods.
func (j *Job) Ready(ctx context.Context) int32 {
	return ptr.Deref(fetch(ctx, "reading the Job", func(ctx context.Context) (*batchv1.Job, error) {
		return j.spec.Client.BatchV1().Jobs(j.spec.Namespace).Get(ctx, j.name, metav1.GetOptions{})
	}).Status.Ready, 0)
}

// Suspend suspends the Job, and returns the count of ready pods in its first status that has no active pod.
func (j *Job) Suspend(ctx context.Context) int32 {
	j.spec.logAction("suspending the Job")
	j.spec.replaced = PodNames()
	jobs := j.spec.Client.BatchV1().Jobs(j.spec.Namespace)
	suspended := mustRequest(ctx, "suspending the Job", func(ctx context.Context) (*batchv1.Job, error) {
		return jobs.Patch(ctx, j.name, types.MergePatchType, []byte(`{"spec": {"suspend": true}}`), metav1.PatchOptions{})
	})
	ctx, cancel := context.WithTimeout(ctx, Scaled(usualTimeout))
	defer cancel()
	changes, err := jobs.Watch(ctx, metav1.SingleObject(suspended.ObjectMeta))
	must(err, "watching the Job")
	defer changes.Stop()
	for change := range changes.ResultChan() {
		if job, ok := change.Object.(*batchv1.Job); ok && job.Status.Active == 0 {
			return ptr.Deref(job.Status.Ready, 0)
		}
	}
	Inconclusive("the suspended Job still has an active pod")
	return 0
}

func templateOf(pod *corev1.Pod) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec}
}
