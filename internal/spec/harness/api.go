package harness

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"probe-conformance/internal/report"
	"probe-conformance/internal/spec/observe"
	"probe-conformance/internal/target"
	"probe-conformance/internal/target/fit"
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
	observe.Creator[T]
	Delete(ctx context.Context, name string, options metav1.DeleteOptions) error
}

// create makes an object, which is deleted, with no waiting, when the spec ends.
func create[T metav1.Object](ctx context.Context, client objects[T], object T) T {
	ginkgo.DeferCleanup(func(ctx context.Context) {
		if current.kept {
			return
		}
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		// The run's own clean-up takes whatever this misses.
		_ = client.Delete(ctx, object.GetName(), metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))})
	})
	created, err := observe.Create(ctx, current.Session, client, object)
	current.mustBeAdmitted(ctx, err, "creating "+current.ShortName(object.GetName()))
	return created
}

// mustBeAdmitted skips a spec whose object a policy refuses, if a plain pod is admitted: the policy then forbids what the spec tests.
func (s *spec) mustBeAdmitted(ctx context.Context, err error, doing string) {
	if fit.Refused(err) {
		plain, controlErr := setting.Target.PlainPod(setting.Home)
		if controlErr == nil {
			_, controlErr = s.dryRun(ctx, plain)
		}
		must(controlErr, "submitting a plain pod")
		ginkgo.Skip(fmt.Sprint(report.RefusedByPolicy, strings.ReplaceAll(err.Error(), s.ID+"-", "")))
	}
	must(err, doing)
}

func (s *spec) dryRun(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	return observe.Request(ctx, s.Session, func(ctx context.Context) (*corev1.Pod, error) { return target.DryRun(ctx, s.Client, s.Namespace, pod) })
}

func must(err error, doing string) {
	if err != nil {
		Inconclusive("%s: %v", doing, err)
	}
}
