package observe

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"probe-conformance/internal/target/fit"
)

const (
	requestTimeout = 30 * time.Second
	// requestPatience is how long an outage or a full quota is waited out.
	requestPatience = 90 * time.Second
	retryInterval   = 500 * time.Millisecond
)

// outageDetector notices an API server that does not answer. Nothing seen around such a time is held against the cluster.
type outageDetector struct {
	next    http.RoundTripper
	session *Session
}

func (d *outageDetector) RoundTrip(request *http.Request) (*http.Response, error) {
	began := time.Now()
	response, err := d.next.RoundTrip(request)
	// Logs and metrics come from the kubelet, whose errors are not the API server's.
	fromKubelet := strings.HasSuffix(request.URL.Path, "/log") || strings.Contains(request.URL.Path, "/proxy/")
	down := err != nil && !errors.Is(request.Context().Err(), context.Canceled) ||
		err == nil && response.StatusCode >= http.StatusBadGateway && !fromKubelet
	if down && !d.session.disrupted.Swap(true) {
		d.session.onOutage()
	}
	if err == nil && !fromKubelet {
		d.session.delay.Add(int64(delayOf(request, response, time.Since(began))))
	}
	return response, err
}

// delayOf is the time that an answer has cost a spec, if it was slow or means that the request must be made again.
func delayOf(request *http.Request, response *http.Response, took time.Duration) time.Duration {
	const slow = 2 * time.Second
	switch code := response.StatusCode; {
	case took > slow:
		return took
	case code == http.StatusTooManyRequests && strings.HasSuffix(request.URL.Path, "/eviction"): // how a disruption budget refuses
	case code == http.StatusTooManyRequests, code == http.StatusUnauthorized, code == http.StatusInternalServerError:
		return time.Second
	}
	return 0
}

// Refused is whether a right is lacking. An API server that has just started forbids everything until it has read the roles.
func (s *Session) Refused(err error) bool { return apierrors.IsForbidden(err) && !s.disrupted.Load() }

// Request makes an API call, waiting out an outage or a full quota. Any other error is the caller's to judge.
func Request[T any](ctx context.Context, s *Session, call func(context.Context) (T, error)) (T, error) {
	deadline := time.Now().Add(s.Scaled(requestPatience))
	for {
		attempt, cancel := context.WithTimeout(ctx, requestTimeout)
		result, err := call(attempt)
		cancel()
		if err == nil || !Transient(err) || time.Now().After(deadline) || !Pause(ctx, retryInterval) {
			return result, err
		}
	}
}

// Transient is whether the same request may succeed later.
func Transient(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return true
	}
	// An expired token is soon renewed, and the objects of finished specs count against a quota until they are gone.
	return status.Status().Code >= http.StatusInternalServerError && !fit.Refused(err) || apierrors.IsConflict(err) ||
		apierrors.IsTooManyRequests(err) || apierrors.IsUnauthorized(err) || fit.QuotaFull(err)
}

// Pause returns false if ctx ended first.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Creator is the part of a typed client that Create needs.
type Creator[T metav1.Object] interface {
	Create(ctx context.Context, object T, options metav1.CreateOptions) (T, error)
	Get(ctx context.Context, name string, options metav1.GetOptions) (T, error)
}

// Create is Request for a new object, whose name is the session's own.
func Create[T metav1.Object](ctx context.Context, s *Session, client Creator[T], object T) (T, error) {
	return Request(ctx, s, func(ctx context.Context) (T, error) {
		created, err := client.Create(ctx, object, metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) { // an earlier try, whose answer was lost, made it
			return client.Get(ctx, object.GetName(), metav1.GetOptions{})
		}
		return created, err
	})
}
