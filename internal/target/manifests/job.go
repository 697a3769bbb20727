package manifests

import (
	"cmp"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// JobOptions describe a run of the gate inside the cluster.
type JobOptions struct {
	// Namespace is as for RBAC.
	Namespace string
	// GateImage holds this program. PullSecrets serve for it, and for the fixture image.
	GateImage   string
	PullSecrets []string
	// GateArgs are further flags of the gate.
	GateArgs []string
}

// cleanUpSeconds lets a gate whose Job is deleted remove what it made.
const cleanUpSeconds = 150

// Job runs the gate once, as the service account of RBAC. The image has no tar for `kubectl cp`, so the report goes to the log.
func Job(o JobOptions) *batchv1.Job {
	args := []string{"gate", "--report-dir=/tmp/report", "--print-report"}
	if o.Namespace != "" {
		args = append(args, "--namespace="+o.Namespace)
	}
	var secrets []corev1.LocalObjectReference
	for _, secret := range o.PullSecrets {
		args, secrets = append(args, "--image-pull-secret="+secret), append(secrets, corev1.LocalObjectReference{Name: secret})
	}
	for _, arg := range o.GateArgs {
		args = append(args, strings.ReplaceAll(arg, "$", "$$")) // the kubelet would expand $(NAME), and reduce $$
	}
	container := corev1.Container{
		Name: "gate", Image: o.GateImage, ImagePullPolicy: corev1.PullIfNotPresent, Args: args,
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("500m"), corev1.ResourceMemory: resource.MustParse("1Gi")},
			Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourceMemory: resource.MustParse("2Gi")},
		},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
		VolumeMounts: []corev1.VolumeMount{{Name: "tmp", MountPath: "/tmp"}},
	}
	return &batchv1.Job{
		TypeMeta:   metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: cmp.Or(o.Namespace, name)},
		Spec: batchv1.JobSpec{
			BackoffLimit: new(int32(0)),
			Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
				ServiceAccountName:            name,
				RestartPolicy:                 corev1.RestartPolicyNever,
				TerminationGracePeriodSeconds: new(int64(cleanUpSeconds)),
				NodeSelector:                  map[string]string{corev1.LabelOSStable: "linux"},
				ImagePullSecrets:              secrets,
				SecurityContext: &corev1.PodSecurityContext{
					RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
				},
				Containers: []corev1.Container{container},
				Volumes:    []corev1.Volume{{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
			}},
		},
	}
}
