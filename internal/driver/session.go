// Package driver creates fixtures, waits for them to start, says why they will not, records what happens to them and
// sends commands to their witnesses. The specs, the sweep and a hunt all use it. It has no Ginkgo and no global state.
package driver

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
	"k8s.io/apimachinery/pkg/labels"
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
	// Patience is the factor of --patience, which stretches every timeout.
	Patience float64
	// StartTimeout is how long pods may take to start. Zero means two minutes.
	StartTimeout time.Duration
	// StuckAfter, unless it is zero, gives up sooner on a pod with a problem that Kubernetes keeps retrying,
	// such as a full node or a sandbox that cannot be made.
	StuckAfter time.Duration
	// AwaitFirstWitnessOnly counts a pod as started once any of its containers reports, an init container too.
	AwaitFirstWitnessOnly bool
	// OnOutage, if set, is called the first time that the API server fails to answer.
	OnOutage func()
	// OnWaiting, if set, is called repeatedly while pods are awaited.
	OnWaiting func(since time.Time)
}

// Session is one set of fixtures, such as those of one spec. It records them with watches and log streams that
// reconnect. It is safe for concurrent use.
type Session struct {
	Options
	Client kubernetes.Interface

	ctx                    context.Context
	stop                   context.CancelFunc
	config                 *rest.Config
	disrupted              atomic.Bool
	delay                  atomic.Int64
	watchPods, watchSlices func()

	mu        sync.Mutex
	controls  map[string]*control.Client
	templates []corev1.PodSpec
	pods      map[string]*timeline.Pod
	services  map[string]*timeline.Service
	selectors map[string]labels.Selector
	slices    map[string]*discoveryv1.EndpointSlice
	denied    error
	deletions []deletion
}

// Open starts a session. It makes no request yet.
func Open(config *rest.Config, options Options) (*Session, error) {
	s := &Session{
		Options: options, config: rest.CopyConfig(config), controls: map[string]*control.Client{},
		pods: map[string]*timeline.Pod{}, services: map[string]*timeline.Service{},
		slices: map[string]*discoveryv1.EndpointSlice{}, selectors: map[string]labels.Selector{},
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
	// The session's selector finds its EndpointSlices too, since a slice inherits its Service's labels.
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

// NameAndLabel names and labels an object as the session's.
func (s *Session) NameAndLabel(object *metav1.ObjectMeta) {
	object.Name, object.Namespace = s.FullName(object.Name), s.Namespace
	s.Label(object)
}

// Label labels an object as the session's. It is for a pod template, which has no name.
func (s *Session) Label(object *metav1.ObjectMeta) {
	object.Labels = s.Target.Labels(object.Labels)
	object.Labels[target.SpecLabel] = s.ID
	s.Target.Shape.Label(object)
}

// Control returns a client that sends commands to the witness which listens on that port of a pod.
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

// Delay is the time lost to an API server that was slow, throttled requests or rejected a token.
func (s *Session) Delay() time.Duration { return time.Duration(s.delay.Load()) }

// Expired is whether a timeout has passed. It is stretched by --patience, and after an outage of the API server,
// whose clients back off for up to a minute before they watch again.
func (s *Session) Expired(since time.Time, timeout time.Duration) bool {
	const outageAllowance = 90 * time.Second
	if timeout = s.Scaled(timeout); s.Disrupted() {
		timeout += outageAllowance
	}
	return time.Since(since) > timeout
}

// Scaled stretches a timeout by --patience.
func (s *Session) Scaled(d time.Duration) time.Duration {
	return time.Duration(float64(d) * s.Patience)
}
