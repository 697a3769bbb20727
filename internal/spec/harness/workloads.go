package harness

import (
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"probe-conformance/fixtures"
	"probe-conformance/internal/driver"
	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/target"
	"probe-conformance/internal/target/fit"
)

// Deployment is a Deployment that the spec has created.
type Deployment struct {
	spec *spec
	// object is the Deployment as the spec wrote it, before it was fitted to the namespace's policies.
	object *appsv1.Deployment
}

// LaunchDeployment creates a Deployment, and returns once all its pods run.
func LaunchDeployment(ctx context.Context, deployment *appsv1.Deployment) (*Deployment, []*Pod) {
	s := current
	s.NameAndLabel(&deployment.ObjectMeta)
	s.prepareTemplate(deployment.Spec.Selector, &deployment.Spec.Template)
	fitted := deployment.DeepCopy()
	fitted.Spec.Template = s.admitted(ctx, deployment.Spec.Template)
	create(ctx, s.Client.AppsV1().Deployments(s.Namespace), fitted)
	return &Deployment{spec: s, object: deployment},
		s.awaitPodsOf(ctx, deployment.Spec.Template, int(*deployment.Spec.Replicas))
}

// PodNames lists the pods that have been made for the spec so far.
func PodNames() []string {
	pods, _ := current.Snapshot()
	return slices.Sorted(maps.Keys(pods))
}

func (s *spec) prepareTemplate(selector *metav1.LabelSelector, template *corev1.PodTemplateSpec) {
	selector.MatchLabels[target.SpecLabel] = s.ID
	s.Label(&template.ObjectMeta)
	s.Adapt(&template.Spec, setting.DefaultNode)
	s.RecordPods(&template.ObjectMeta, &template.Spec)
}

// admitted returns the template fitted to the namespace's policies. It first submits it as a pod in a dry run, because
// a controller whose pods are refused just keeps retrying.
func (s *spec) admitted(ctx context.Context, written corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	template := *written.DeepCopy()
	s.fit(&template.ObjectMeta, &template.Spec)
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Name = s.FullName("template")
	if _, err := target.DryRun(ctx, s.Client, s.Namespace, pod); fit.Refused(err) {
		s.stopUnlessAdmitted(ctx, err, "submitting a workload's pod")
	}
	return template
}

func (s *spec) awaitPodsOf(ctx context.Context, template corev1.PodTemplateSpec, count int) []*Pod {
	var pods []*Pod
	for _, name := range s.awaitLaunch(ctx, count, func(pod timeline.Pod) bool {
		return pod.Latest().Annotations[driver.TemplateAnnotation] == template.Annotations[driver.TemplateAnnotation]
	}) {
		pods = append(pods, s.pod(name))
	}
	return pods
}

// RollOut changes the template, and returns once this many new pods run.
func (d *Deployment) RollOut(ctx context.Context, count int, options ...fixtures.Option) []*Pod {
	d.spec.changeTemplate(&d.object.Spec.Template, options)
	d.update(ctx)
	return d.spec.awaitPodsOf(ctx, d.object.Spec.Template, count)
}

func (s *spec) changeTemplate(template *corev1.PodTemplateSpec, options []fixtures.Option) {
	s.logAction("rolling out a new template")
	for _, name := range PodNames() {
		s.replaced = append(s.replaced, name, name+driver.Earlier)
	}
	fixtures.Apply(&template.Spec, options...)
	s.RecordPods(&template.ObjectMeta, &template.Spec)
}

// SetMinReadySeconds changes the Deployment's minReadySeconds. That does not start a rollout.
func (d *Deployment) SetMinReadySeconds(ctx context.Context, seconds int32) {
	d.spec.logAction("setting minReadySeconds to %d", seconds)
	d.object.Spec.MinReadySeconds = seconds
	d.update(ctx)
}

func (d *Deployment) update(ctx context.Context) {
	deployments := d.spec.Client.AppsV1().Deployments(d.spec.Namespace)
	template := d.spec.admitted(ctx, d.object.Spec.Template)
	mustRequest(ctx, "updating the Deployment", func(ctx context.Context) (*appsv1.Deployment, error) {
		live, err := deployments.Get(ctx, d.object.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		live.Spec = d.object.Spec
		live.Spec.Template = template
		return deployments.Update(ctx, live, metav1.UpdateOptions{})
	})
}

// Replicas are the counts in a Deployment's status.
type Replicas struct{ Total, Updated, Ready, Available int32 }

// Replicas reads the counts from the Deployment's status.
func (d *Deployment) Replicas(ctx context.Context) Replicas {
	status := fetch(ctx, "reading the Deployment", func(ctx context.Context) (*appsv1.Deployment, error) {
		return d.spec.Client.AppsV1().Deployments(d.spec.Namespace).Get(ctx, d.object.Name, metav1.GetOptions{})
	}).Status
	return Replicas{
		Total: status.Replicas, Updated: status.UpdatedReplicas, Ready: status.ReadyReplicas,
		Available: status.AvailableReplicas,
	}
}

// Survivors returns those of the pods that are not being deleted.
func Survivors(pods []*Pod) []*Pod {
	var survivors []*Pod
	for _, pod := range pods {
		if history := pod.history(); !history.Gone && !history.Latest().Terminating() {
			survivors = append(survivors, pod)
		}
	}
	return survivors
}

// CreateDisruptionBudget creates a disruption budget that keeps this many of the spec's pods available.
func CreateDisruptionBudget(ctx context.Context, minAvailable int32) {
	s := current
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: "budget"},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromInt32(minAvailable)),
			Selector:     &metav1.LabelSelector{MatchLabels: map[string]string{target.SpecLabel: s.ID}},
		}}
	s.NameAndLabel(&budget.ObjectMeta)
	create(ctx, s.Client.PolicyV1().PodDisruptionBudgets(s.Namespace), budget)
}

// Evictable reports whether the API server allows a dry run of the pod's eviction.
func (p *Pod) Evictable(ctx context.Context) bool {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Name: p.spec.FullName(p.name), Namespace: p.spec.Namespace},
		DeleteOptions: &metav1.DeleteOptions{DryRun: dryRun},
	}
	return fetch(ctx, fmt.Sprintf("trying the eviction of pod %s", p.name), func(ctx context.Context) (bool, error) {
		err := p.spec.Client.CoreV1().RESTClient().Post().Namespace(eviction.Namespace).Resource("pods").Name(eviction.Name).
			SubResource("eviction").Param("dryRun", metav1.DryRunAll).MaxRetries(0).Body(eviction).Do(ctx).Error()
		if apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause) {
			return false, nil
		}
		return err == nil, err
	})
}
