// Package observe records what happens to a set of pods and Services, and sends commands to their witnesses.
// It judges nothing, and knows nothing of Ginkgo.
package observe

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/target"
	"probe-conformance/internal/witness/control"
)

// Options say where a session works.
type Options struct {
	Target    *target.Target
	Namespace string
	// ID prefixes the names of the session's objects, and labels them.
	ID string
	// Patience scales every deadline.
	Patience float64
}

// Session follows the objects that it owns, with watches and log streams that reconnect. It is safe for concurrent use.
type Session struct {
	Options
	Client kubernetes.Interface

	ctx                    context.Context
	stop                   context.CancelFunc
	config                 *rest.Config
	onOutage               func()
	disrupted              atomic.Bool
	delay                  atomic.Int64
	watchPods, watchSlices func()

	mu        sync.Mutex
	controls  map[string]*control.Client
	templates []corev1.PodSpec
	pods      map[string]*timeline.Pod
	services  map[string]*timeline.Service
	slices    map[string]*discoveryv1.EndpointSlice
	denied    error
}

// Open makes no request. onOutage is called the first time that the API server fails to answer.
func Open(config *rest.Config, options Options, onOutage func()) (*Session, error) {
	s := &Session{
		Options: options, config: rest.CopyConfig(config), onOutage: onOutage, controls: map[string]*control.Client{},
		pods: map[string]*timeline.Pod{}, services: map[string]*timeline.Service{}, slices: map[string]*discoveryv1.EndpointSlice{},
	}
	// --request-timeout would cut the watches and the logs short.
	s.config.Timeout = 0
	watched := rest.CopyConfig(s.config)
	watched.Wrap(func(next http.RoundTripper) http.RoundTripper { return &outageDetector{next: next, session: s} })
	connection, err := target.NewConnection(watched)
	if err != nil {
		return nil, err
	}
	s.Client = connection.Client
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.watchPods = sync.OnceFunc(func() { watch(s, s.Client.CoreV1().RESTClient(), "pods", &corev1.Pod{}, s.onPod) })
	// A slice inherits its Service's labels.
	s.watchSlices = sync.OnceFunc(func() {
		watch(s, s.Client.DiscoveryV1().RESTClient(), "endpointslices", &discoveryv1.EndpointSlice{}, s.onSlice)
	})
	return s, nil
}

// Close ends the watches and the port-forwards. It deletes nothing.
func (s *Session) Close() {
	s.stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, client := range s.controls {
		client.Close()
	}
}

// FullName is an object's name in the cluster.
func (s *Session) FullName(name string) string { return s.ID + "-" + name }

// ShortName undoes FullName.
func (s *Session) ShortName(name string) string { return strings.TrimPrefix(name, s.ID+"-") }

// Selector matches the session's objects.
func (s *Session) Selector() string { return target.SpecLabel + "=" + s.ID }

// Own names and labels an object as the session's.
func (s *Session) Own(object *metav1.ObjectMeta) {
	object.Name, object.Namespace = s.FullName(object.Name), s.Namespace
	s.Label(object)
}

// Label is Own for a template, which has no name.
func (s *Session) Label(object *metav1.ObjectMeta) {
	object.Labels = s.Target.Labels(object.Labels)
	object.Labels[target.SpecLabel] = s.ID
	s.Target.Shape.Label(object)
}

// Control is the channel to the witness that listens on that port of a pod.
func (s *Session) Control(namespace, pod string, port int) *control.Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := fmt.Sprint(pod, ":", port)
	if s.controls[key] == nil {
		s.controls[key] = control.New(s.config, namespace, pod, port)
	}
	return s.controls[key]
}

// Disrupted is whether the API server has failed to answer.
func (s *Session) Disrupted() bool { return s.disrupted.Load() }

// Delay is the time lost to an API server that was slow, throttled requests or turned a token down.
func (s *Session) Delay() time.Duration { return time.Duration(s.delay.Load()) }

// Scaled stretches a deadline by the patience.
func (s *Session) Scaled(d time.Duration) time.Duration {
	return time.Duration(float64(d) * s.Patience)
}
