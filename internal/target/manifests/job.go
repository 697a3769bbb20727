package manifests

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"probe-conformance/internal/report/output"
	"probe-conformance/internal/target"
	"probe-conformance/internal/target/fit"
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
	// Files holds, by flag, the text of the files that those name. The pod carries them in its annotations.
	Files map[string]string
	// Shape is the user's, since the gate's own pod has to meet the same policies.
	Shape fit.Shape
	// UniqueName gives the Job a random suffix.
	UniqueName bool
}

const (
	// cleanUpSeconds lets a gate whose Job is deleted remove what it made.
	cleanUpSeconds = 150
	// A finished Job stands in the way of the next one of its name, so it goes soon. Its report stays.
	lingerSeconds         = 120
	lingerSecondsIfUnique = 24 * 60 * 60
	filesDir              = "/etc/probe-conformance"
)

// Job runs the gate once, as the service account of RBAC. The report goes to the log, and to the ConfigMap of package store.
func Job(o JobOptions) (*batchv1.Job, error) {
	job := &batchv1.Job{
		TypeMeta:   metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"},
		ObjectMeta: metav1.ObjectMeta{Name: Name, Namespace: cmp.Or(o.Namespace, Name)},
		Spec:       batchv1.JobSpec{BackoffLimit: new(int32(0)), TTLSecondsAfterFinished: new(int32(lingerSeconds))},
	}
	if o.UniqueName {
		job.Name, job.Spec.TTLSecondsAfterFinished = Name+"-"+target.NewRunID(), new(int32(lingerSecondsIfUnique))
	}
	o.Shape.Label(&job.ObjectMeta)
	var err error
	job.Spec.Template, err = o.pod("--print-report", "--store-in="+job.Namespace)
	return job, err
}

// CronJob runs that Job on a schedule, one at a time.
func CronJob(o JobOptions, schedule string) (*batchv1.CronJob, error) {
	job, err := Job(o)
	job.Spec.TTLSecondsAfterFinished = nil // the history limits do that
	return &batchv1.CronJob{
		TypeMeta: metav1.TypeMeta{APIVersion: "batch/v1", Kind: "CronJob"}, ObjectMeta: job.ObjectMeta,
		Spec: batchv1.CronJobSpec{
			Schedule: schedule, ConcurrencyPolicy: batchv1.ForbidConcurrent, SuccessfulJobsHistoryLimit: new(int32(1)), FailedJobsHistoryLimit: new(int32(3)),
			JobTemplate: batchv1.JobTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: job.Labels}, Spec: job.Spec},
		},
	}, err
}

func (o JobOptions) pod(ownArgs ...string) (corev1.PodTemplateSpec, error) {
	args := append([]string{"gate", "--report-dir=/tmp/report"}, ownArgs...)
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
		// Policies ask for a probe on every container. This one never falls due.
		LivenessProbe: &corev1.Probe{InitialDelaySeconds: math.MaxInt32, ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(1)}}},
	}
	pod := corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		ServiceAccountName:            Name,
		RestartPolicy:                 corev1.RestartPolicyNever,
		TerminationGracePeriodSeconds: new(int64(cleanUpSeconds)),
		NodeSelector:                  map[string]string{corev1.LabelOSStable: "linux"},
		ImagePullSecrets:              secrets,
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Containers: []corev1.Container{container},
		Volumes:    []corev1.Volume{{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
	}}
	o.addFiles(&pod)
	o.Shape.Name(&pod.ObjectMeta, &pod.Spec)
	// What a patch gives a witness is far too little for the gate.
	err := o.Shape.Patch.Apply(&pod.ObjectMeta, &pod.Spec)
	gateIn(&pod.Spec).Resources = container.Resources
	return pod, err
}

func gateIn(pod *corev1.PodSpec) *corev1.Container {
	return &pod.Containers[slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == "gate" })]
}

// addFiles names each file again after the user's own flag, which it overrides.
func (o JobOptions) addFiles(pod *corev1.PodTemplateSpec) {
	if len(o.Files) == 0 {
		return
	}
	container, files := &pod.Spec.Containers[0], &corev1.DownwardAPIVolumeSource{}
	for _, flag := range slices.Sorted(maps.Keys(o.Files)) {
		annotation := "probe-conformance.invalid/" + flag
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, annotation, o.Files[flag])
		files.Items = append(files.Items, corev1.DownwardAPIVolumeFile{Path: flag, FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + annotation + "']"}})
		container.Args = append(container.Args, "--"+flag+"="+filesDir+"/"+flag)
	}
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: "files", MountPath: filesDir})
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "files", VolumeSource: corev1.VolumeSource{DownwardAPI: files}})
}

// Plugin is the definition of a Sonobuoy plugin.
type Plugin struct {
	Config  map[string]string `json:"sonobuoy-config"`
	PodSpec corev1.PodSpec    `json:"podSpec"`
	Spec    corev1.Container  `json:"spec"`
}

// Sonobuoy runs the gate as Sonobuoy's own service account. Sonobuoy adds the volume "results".
func Sonobuoy(o JobOptions) (Plugin, error) {
	const resultsDir = "/tmp/sonobuoy/results"
	pod, err := o.pod()
	container := *gateIn(&pod.Spec)
	container.Name, container.Env = "plugin", append(container.Env, corev1.EnvVar{Name: output.SonobuoyVariable, Value: resultsDir})
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: "results", MountPath: resultsDir})
	// Sonobuoy's worker joins the pod, and its image decides which user that runs as.
	container.SecurityContext.RunAsNonRoot, pod.Spec.SecurityContext.RunAsNonRoot = new(true), nil
	pod.Spec.Containers, pod.Spec.ServiceAccountName = []corev1.Container{}, "sonobuoy-serviceaccount"
	return Plugin{Config: map[string]string{"driver": "Job", "plugin-name": Name, "result-format": "junit"}, PodSpec: pod.Spec, Spec: container}, err
}
