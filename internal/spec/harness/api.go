package harness

import (
	"context"
	"time"

	"github.com/onsi/ginkgo/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"probe-conformance/internal/spec/observe"
)

const retryInterval = 500 * time.Millisecond

// get is request for a call that the spec cannot do without.
func get[T any](ctx context.Context, doing string, call func(context.Context) (T, error)) T {
	result, err := observe.Request(ctx, current.Session, call)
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
