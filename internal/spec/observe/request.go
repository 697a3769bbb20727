package observe

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	response, err := d.next.RoundTrip(request)
	// Logs and metrics come from the kubelet, whose errors are not the API server's.
	fromKubelet := strings.HasSuffix(request.URL.Path, "/log") || strings.Contains(request.URL.Path, "/proxy/")
	down := err != nil && !errors.Is(request.Context().Err(), context.Canceled) ||
		err == nil && response.StatusCode >= http.StatusBadGateway && !fromKubelet
	if down && !d.session.disrupted.Swap(true) {
		d.session.onOutage()
	}
	return response, err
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
	// The pods of finished specs count against a quota until they are gone.
	return status.Status().Code >= http.StatusBadGateway || apierrors.IsConflict(err) || strings.Contains(err.Error(), "exceeded quota")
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
