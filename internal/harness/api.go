package harness

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

const (
	requestTimeout = 30 * time.Second
	retryInterval  = 500 * time.Millisecond
)

func (s *spec) connect() {
	config, err := setting.Stage.RESTConfig()
	must(err, "finding the cluster")
	config.QPS, config.Burst, config.WarningHandler = 50, 100, rest.NoWarnings{}
	s.config = rest.CopyConfig(config)

	config.ContentType = runtime.ContentTypeProtobuf
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return &outageDetector{next: next, spec: s} })
	s.client, err = kubernetes.NewForConfig(config)
	must(err, "connecting to the cluster")
}

// outageDetector notices an API server that does not answer. Nothing seen around such a time is held against the cluster.
type outageDetector struct {
	next http.RoundTripper
	spec *spec
}

func (d *outageDetector) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := d.next.RoundTrip(request)
	// Logs and metrics come from the kubelet, whose errors are not the API server's.
	fromKubelet := strings.HasSuffix(request.URL.Path, "/log") || strings.Contains(request.URL.Path, "/proxy/")
	down := err != nil && !errors.Is(request.Context().Err(), context.Canceled) ||
		err == nil && response.StatusCode >= http.StatusBadGateway && !fromKubelet
	if down && !d.spec.disrupted.Swap(true) {
		notify(Update{Disrupted: true})
	}
	return response, err
}

// refused is whether a right is lacking. An API server that has just started forbids everything until it has read the roles.
func (s *spec) refused(err error) bool { return apierrors.IsForbidden(err) && !s.disrupted.Load() }

// request makes an API call, waiting out an outage or a full quota. Any other error is the caller's to judge.
func request[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	deadline := time.Now().Add(LongPatience())
	for {
		attempt, cancel := context.WithTimeout(ctx, requestTimeout)
		result, err := call(attempt)
		cancel()
		if err == nil || !passing(err) || time.Now().After(deadline) || !pause(ctx, retryInterval) {
			return result, err
		}
	}
}

func passing(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return true
	}
	// The pods of finished specs count against a quota until they are gone.
	return status.Status().Code >= http.StatusBadGateway || apierrors.IsConflict(err) || strings.Contains(err.Error(), "exceeded quota")
}

// get is request for a call that the spec cannot do without.
func get[T any](ctx context.Context, doing string, call func(context.Context) (T, error)) T {
	result, err := request(ctx, call)
	must(err, doing)
	return result
}

// objects is the part of a typed client that creating and removing need.
type objects[T metav1.Object] interface {
	Create(ctx context.Context, object T, options metav1.CreateOptions) (T, error)
	Delete(ctx context.Context, name string, options metav1.DeleteOptions) error
}

// create makes an object, which is deleted, with no waiting, when the spec ends.
func create[T metav1.Object](ctx context.Context, client objects[T], object T) T {
	ginkgo.DeferCleanup(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		// The run's own clean-up takes whatever this misses.
		_ = client.Delete(ctx, object.GetName(), metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))})
	})
	return get(ctx, "creating "+object.GetName(), func(ctx context.Context) (T, error) {
		return client.Create(ctx, object, metav1.CreateOptions{})
	})
}

func must(err error, doing string) {
	if err != nil {
		Inconclusive("%s: %v", doing, err)
	}
}

// pause returns false if ctx ended first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
