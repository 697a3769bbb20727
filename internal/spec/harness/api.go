package harness

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"probe-conformance/internal/driver"
	"probe-conformance/internal/report"
	"probe-conformance/internal/target"
	"probe-conformance/internal/target/fit"
)

const retryInterval = 500 * time.Millisecond

// await reports whether the condition came to hold within the usual timeout.
func await(ctx context.Context, interval time.Duration, condition func() bool) bool {
	return wait.PollUntilContextTimeout(ctx, interval, Scaled(usualTimeout), true, func(context.Context) (bool, error) {
		return condition(), nil
	}) == nil
}

// mustRequest makes an API call, with retries. If it still fails, the spec is inconclusive.
func mustRequest[T any](ctx context.Context, doing string, call func(context.Context) (T, error)) T {
	result, err := driver.Request(ctx, current.Session, call)
	must(err, doing)
	return result
}

// create makes an object, which is deleted when the spec ends.
func create[T metav1.Object](ctx context.Context, client driver.Objects[T], object T) {
	_, err := driver.Create(ctx, current.Session, client, object)
	current.stopUnlessAdmitted(ctx, err, "creating "+current.ShortName(object.GetName()))
}

// stopUnlessAdmitted ends the spec if an object could not be created. If a policy refused it but admits a plain pod,
// the
// policy forbids what the spec tests, and the spec is skipped. Any other error makes it inconclusive.
func (s *spec) stopUnlessAdmitted(ctx context.Context, err error, doing string) {
	if fit.Refused(err) {
		plain, controlErr := setting.Target.PlainPod(setting.DefaultNode)
		if controlErr == nil {
			_, controlErr = s.dryRun(ctx, plain)
		}
		must(controlErr, "submitting a plain pod")
		ginkgo.Skip(fmt.Sprint(report.RefusedByPolicy, strings.ReplaceAll(err.Error(), s.ID+"-", "")))
	}
	must(err, doing)
}

func (s *spec) dryRun(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	return driver.Request(ctx, s.Session, func(ctx context.Context) (*corev1.Pod, error) {
		return target.DryRun(ctx, s.Client, s.Namespace, pod)
	})
}

func must(err error, doing string) {
	if err != nil {
		Inconclusive("%s: %v", doing, err)
	}
}
