// Package fit shapes fixture pods to what a namespace demands of them, without changing what they test.
package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Shape is what every pod of a run gets. It is applied after a spec has written its pod, so specs and matchers never see it.
type Shape struct {
	// These are the user's.
	Labels        map[string]string `json:"labels,omitempty"`
	Annotations   map[string]string `json:"annotations,omitempty"`
	RuntimeClass  string            `json:"runtimeClass,omitempty"`
	PriorityClass string            `json:"priorityClass,omitempty"`
	Patch         Patch             `json:"patch,omitempty"`

	// These are found in the cluster.
	Limits []corev1.LimitRangeItem `json:"limits,omitempty"`
	// Share is the most that a container should take of a quota.
	Share  corev1.ResourceRequirements `json:"share,omitzero"`
	Extras []Extra                     `json:"extras,omitempty"`
}

// Label gives any object the user's labels, and the one that policy libraries ask of all.
func (s Shape) Label(meta *metav1.ObjectMeta) {
	meta.Labels = labels.Merge(labels.Merge(meta.Labels, labels.Set{"app.kubernetes.io/name": "probe-conformance"}), s.Labels)
}

// Name gives a pod what the user has named: labels, annotations and classes.
func (s Shape) Name(meta *metav1.ObjectMeta, pod *corev1.PodSpec) {
	s.Label(meta)
	for key, value := range s.Annotations {
		metav1.SetMetaDataAnnotation(meta, key, value)
	}
	if s.RuntimeClass != "" {
		pod.RuntimeClassName = &s.RuntimeClass
	}
	pod.PriorityClassName = s.PriorityClass
}

// Apply shapes a pod or a template. The patch comes last, so that the user has the last word.
func (s Shape) Apply(meta *metav1.ObjectMeta, pod *corev1.PodSpec) error {
	s.Name(meta, pod)
	s.size(pod)
	for _, extra := range s.Extras {
		extra.apply(pod)
	}
	return s.Patch.Apply(meta, pod)
}

// WithoutProbes is the shape for a spec that is about the lack of a probe.
func (s Shape) WithoutProbes() Shape {
	s.Extras = without(without(s.Extras, AnyProbe), BothProbes)
	return s
}

func containersOf(pod *corev1.PodSpec) []*corev1.Container {
	var all []*corev1.Container
	for _, containers := range [][]corev1.Container{pod.Containers, pod.InitContainers} {
		for i := range containers {
			all = append(all, &containers[i])
		}
	}
	return all
}

// lasting leaves out ordinary init containers, which have no probes and end before the others start.
func lasting(pod *corev1.PodSpec) []*corev1.Container {
	all := containersOf(pod)
	sidecars := slices.DeleteFunc(slices.Clone(all[len(pod.Containers):]), func(c *corev1.Container) bool { return c.RestartPolicy == nil })
	return append(all[:len(pod.Containers)], sidecars...)
}
