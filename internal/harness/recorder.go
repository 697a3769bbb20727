package harness

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"probe-conformance/internal/timeline"
)

// templateAnnotation ties a pod, even one that a controller made, to the spec that was requested for it.
const templateAnnotation = "probe-conformance.invalid/template"

// recorder keeps the history of the spec's pods and endpoints, from watches that reconnect.
type recorder struct {
	ctx  context.Context
	spec *spec

	watchPods, watchSlices func()

	mu        sync.Mutex
	templates []corev1.PodSpec
	pods      map[string]*timeline.Pod
	services  map[string]*timeline.Service
	slices    map[string]*discoveryv1.EndpointSlice
	denied    error
}

func newRecorder(ctx context.Context, s *spec) *recorder {
	r := &recorder{
		ctx: ctx, spec: s,
		pods: map[string]*timeline.Pod{}, services: map[string]*timeline.Service{}, slices: map[string]*discoveryv1.EndpointSlice{},
	}
	r.watchPods = sync.OnceFunc(func() { watch(r, s.client.CoreV1().RESTClient(), "pods", &corev1.Pod{}, r.onPod) })
	r.watchSlices = sync.OnceFunc(func() {
		// A slice inherits its Service's labels.
		watch(r, s.client.DiscoveryV1().RESTClient(), "endpointslices", &discoveryv1.EndpointSlice{}, r.onSlice)
	})
	return r
}

func watch[T runtime.Object](r *recorder, client cache.Getter, resource string, example T, record func(object T, deleted bool)) {
	deliver := func(object any, deleted bool) {
		if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
			object = tombstone.Obj
		}
		if typed, ok := object.(T); ok {
			r.mu.Lock()
			defer r.mu.Unlock()
			record(typed, deleted)
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewFilteredListWatchFromClient(client, resource, r.spec.namespace, func(options *metav1.ListOptions) {
			options.LabelSelector = r.spec.selector()
		}),
		ObjectType: example,
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { deliver(object, false) },
			UpdateFunc: func(_, object any) { deliver(object, false) },
			DeleteFunc: func(object any) { deliver(object, true) },
		},
	})
	go informer.RunWithContext(r.ctx)
}

// expect registers a pod's spec, and marks the pod or template so that it is recognised.
func (r *recorder) expect(meta *metav1.ObjectMeta, pod *corev1.PodSpec) {
	r.watchPods()
	r.mu.Lock()
	defer r.mu.Unlock()
	metav1.SetMetaDataAnnotation(meta, templateAnnotation, strconv.Itoa(len(r.templates)))
	r.templates = append(r.templates, *pod.DeepCopy())
}

func (r *recorder) onPod(pod *corev1.Pod, deleted bool) {
	name := r.spec.shortName(pod.Name)
	history := r.pods[name]
	if history == nil {
		template, err := strconv.Atoi(pod.Annotations[templateAnnotation])
		if err != nil || template < 0 || template >= len(r.templates) {
			return
		}
		history = &timeline.Pod{Name: name, Requested: r.templates[template], Journals: map[string]timeline.Journal{}}
		r.pods[name] = history
		for _, container := range history.Containers() {
			go r.followJournal(history, pod.Name, container.Name)
		}
	}
	pod.ManagedFields = nil
	history.States = append(history.States, timeline.PodState{At: time.Now(), Pod: pod})
	history.Gone = deleted
}

func (r *recorder) expectService(service *corev1.Service) {
	r.watchSlices()
	r.mu.Lock()
	defer r.mu.Unlock()
	name := r.spec.shortName(service.Name)
	r.services[name] = &timeline.Service{Name: name, PublishesUnready: service.Spec.PublishNotReadyAddresses}
}

func (r *recorder) onSlice(changed *discoveryv1.EndpointSlice, deleted bool) {
	r.slices[changed.Name] = changed
	if deleted {
		delete(r.slices, changed.Name)
	}
	owner := changed.Labels[discoveryv1.LabelServiceName]
	service := r.services[r.spec.shortName(owner)]
	if service == nil {
		return
	}
	state := timeline.ServiceState{At: time.Now(), Endpoints: map[string][]timeline.Endpoint{}}
	for _, slice := range r.slices {
		for _, endpoint := range slice.Endpoints {
			if slice.Labels[discoveryv1.LabelServiceName] == owner && endpoint.TargetRef != nil {
				pod := r.spec.shortName(endpoint.TargetRef.Name)
				state.Endpoints[pod] = append(state.Endpoints[pod], conditionsOf(endpoint.Conditions))
			}
		}
	}
	service.States = append(service.States, state)
}

// conditionsOf fills in what an old API server leaves out, as the API tells consumers to.
func conditionsOf(conditions discoveryv1.EndpointConditions) timeline.Endpoint {
	ready := ptr.Deref(conditions.Ready, true)
	return timeline.Endpoint{Ready: ready, Serving: ptr.Deref(conditions.Serving, ready), Terminating: ptr.Deref(conditions.Terminating, false)}
}

// snapshot returns the histories so far, by name.
func (r *recorder) snapshot() (map[string]timeline.Pod, map[string]timeline.Service) {
	r.mu.Lock()
	defer r.mu.Unlock()
	pods, services := map[string]timeline.Pod{}, map[string]timeline.Service{}
	for name, pod := range r.pods {
		copied := *pod
		copied.Journals = maps.Clone(pod.Journals)
		pods[name] = copied
	}
	for name, service := range r.services {
		services[name] = *service
	}
	return pods, services
}

func byName[T any](items map[string]T) []T {
	var sorted []T
	for _, name := range slices.Sorted(maps.Keys(items)) {
		sorted = append(sorted, items[name])
	}
	return sorted
}
