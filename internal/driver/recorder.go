package driver

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"probe-conformance/internal/judge/timeline"
)

// TemplateAnnotation ties a pod, even one that a controller made, to the spec that was requested for it.
const TemplateAnnotation = "probe-conformance.invalid/template"

// Earlier is added to the name of a pod's history once another pod has taken that name.
const Earlier = "-earlier"

// Handler gives an informer's events to one function.
func Handler[T runtime.Object](changed func(object T, deleted bool)) cache.ResourceEventHandler {
	deliver := func(object any, deleted bool) {
		if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
			object = tombstone.Obj
		}
		if typed, ok := object.(T); ok {
			changed(typed, deleted)
		}
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { deliver(object, false) },
		UpdateFunc: func(_, object any) { deliver(object, false) },
		DeleteFunc: func(object any) { deliver(object, true) },
	}
}

func watch[T runtime.Object](
	s *Session, client cache.Getter, resource string, example T, record func(object T, deleted bool),
) {
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewFilteredListWatchFromClient(client, resource, s.Namespace, func(options *metav1.ListOptions) {
			options.LabelSelector = s.Selector()
		}),
		ObjectType: example,
		Handler: Handler(func(object T, deleted bool) {
			s.mu.Lock()
			defer s.mu.Unlock()
			record(object, deleted)
		}),
	})
	go informer.RunWithContext(s.ctx)
}

// RecordPods has the pods that are made from this pod spec recorded. It annotates the pod or template, to recognise
// them.
func (s *Session) RecordPods(meta *metav1.ObjectMeta, pod *corev1.PodSpec) {
	s.watchPods()
	s.mu.Lock()
	defer s.mu.Unlock()
	metav1.SetMetaDataAnnotation(meta, TemplateAnnotation, strconv.Itoa(len(s.templates)))
	s.templates = append(s.templates, *pod.DeepCopy())
}

func (s *Session) onPod(pod *corev1.Pod, deleted bool) {
	name := s.ShortName(pod.Name)
	history := s.pods[name]
	if history != nil && history.Latest().UID != pod.UID {
		history.Name, history.Gone = name+Earlier, true
		s.pods[history.Name], history = history, nil
	}
	if history == nil {
		template, err := strconv.Atoi(pod.Annotations[TemplateAnnotation])
		if err != nil || template < 0 || template >= len(s.templates) {
			return
		}
		history = &timeline.Pod{Name: name, Requested: s.templates[template], Journals: map[string]timeline.Journal{}}
		s.pods[name] = history
		for _, container := range history.Containers() {
			go s.followJournal(history, pod.Name, container.Name)
		}
	}
	pod.ManagedFields = nil
	history.States = append(history.States, timeline.PodState{At: time.Now(), Pod: pod})
	history.Gone = deleted
	for _, service := range s.services {
		selected := !service.Mirrored && s.selectors[service.Name].Matches(labels.Set(pod.Labels))
		if selected && !slices.Contains(service.Selected, name) {
			service.Selected = append(service.Selected, name)
		}
	}
}

// RecordService has the Service's EndpointSlices recorded.
func (s *Session) RecordService(service *corev1.Service) {
	s.watchSlices()
	s.mu.Lock()
	defer s.mu.Unlock()
	name := s.ShortName(service.Name)
	history := &timeline.Service{
		Name: name, PublishesUnready: service.Spec.PublishNotReadyAddresses, Mirrored: service.Spec.Selector == nil,
	}
	if len(service.Spec.Ports) > 0 {
		history.PortName = service.Spec.Ports[0].TargetPort.StrVal
	}
	s.services[name], s.selectors[name] = history, labels.SelectorFromSet(service.Spec.Selector)
}

func (s *Session) onSlice(changed *discoveryv1.EndpointSlice, deleted bool) {
	s.slices[changed.Name] = changed
	if deleted {
		delete(s.slices, changed.Name)
	}
	owner := changed.Labels[discoveryv1.LabelServiceName]
	service := s.services[s.ShortName(owner)]
	if service == nil {
		return
	}
	state := timeline.ServiceState{At: time.Now(), Endpoints: map[string][]timeline.Endpoint{}}
	for _, slice := range s.slices {
		// A port name that the controller cannot resolve leaves the pod in a slice with no port, which gets no traffic.
		if service.PortName != "" && len(slice.Ports) == 0 {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			if slice.Labels[discoveryv1.LabelServiceName] == owner && endpoint.TargetRef != nil {
				pod := s.ShortName(endpoint.TargetRef.Name)
				state.Endpoints[pod] = append(state.Endpoints[pod], conditionsOf(endpoint.Conditions))
			}
		}
	}
	service.States = append(service.States, state)
}

// conditionsOf fills in what an old API server leaves out, as the API tells consumers to.
func conditionsOf(conditions discoveryv1.EndpointConditions) timeline.Endpoint {
	ready := ptr.Deref(conditions.Ready, true)
	return timeline.Endpoint{
		Ready: ready, Serving: ptr.Deref(conditions.Serving, ready), Terminating: ptr.Deref(conditions.Terminating, false),
	}
}

// Snapshot returns the histories so far, by short name.
func (s *Session) Snapshot() (map[string]timeline.Pod, map[string]timeline.Service) {
	s.mu.Lock()
	defer s.mu.Unlock()
	pods, services := map[string]timeline.Pod{}, map[string]timeline.Service{}
	for name, pod := range s.pods {
		copied := *pod
		copied.Journals = maps.Clone(pod.Journals)
		pods[name] = copied
	}
	for name, service := range s.services {
		services[name] = *service
	}
	return pods, services
}

// Pod returns one pod's history so far, which has no states until the watch has seen the pod.
func (s *Session) Pod(name string) timeline.Pod {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pods[name] == nil {
		return timeline.Pod{}
	}
	pod := *s.pods[name]
	pod.Journals = maps.Clone(pod.Journals)
	return pod
}

// Events lists the events of the pod with that full name, oldest first.
func (s *Session) Events(ctx context.Context, pod string) ([]corev1.Event, error) {
	list, err := s.Client.CoreV1().Events(s.Namespace).
		List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.name=" + pod})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(list.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	return list.Items, nil
}

// Service returns one Service's history so far.
func (s *Session) Service(name string) timeline.Service {
	s.mu.Lock()
	defer s.mu.Unlock()
	return *s.services[name]
}
