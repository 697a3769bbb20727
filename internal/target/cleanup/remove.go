package cleanup

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"probe-conformance/internal/target"
)

const (
	removePatience = 2 * time.Minute
	// No kubelet will confirm the end of a pod on a dead node.
	forceAfter   = 30 * time.Second
	passInterval = 250 * time.Millisecond
)

// RemoveNamespaces deletes the namespaces that a run made, and waits until they are gone.
func (c *Cleaner) RemoveNamespaces(ctx context.Context, runID string) error {
	helping, stopHelping := context.WithCancel(ctx)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer stopHelping()
	return untilGone(ctx, func(ctx context.Context, graceSeconds int64) (left string, err error) {
		made, err := c.list(ctx, namespaces, "", runSelector(runID))
		for _, namespace := range made {
			if !ownedByRun(namespace) {
				continue
			}
			left = "namespace " + namespace.Name
			if namespace.DeletionTimestamp == nil {
				err = errors.Join(err, ignoreGone(c.objects.Resource(namespaces).Delete(ctx, namespace.Name, metav1.DeleteOptions{})))
				for _, reason := range commonReasons {
					helpers.Go(func() { c.deleteEvents(helping, namespace.Name, reason) })
				}
			}
			if namespace.DeletionTimestamp == nil || graceSeconds == 0 {
				err = errors.Join(err, c.deletePods(ctx, namespace.Name, runSelector(runID), graceSeconds))
			}
		}
		return left, err
	})
}

// commonReasons are those of most of a run's events.
var commonReasons = []string{"Scheduled", "Pulled", "Created", "Started", "Unhealthy", "Killing"}

// deleteEvents spares the namespace controller, which begins after 5 s and deletes thousands one by one. Without the right to, they are left to it.
func (c *Cleaner) deleteEvents(ctx context.Context, namespace, reason string) {
	_ = c.objects.Resource(events).Namespace(namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{FieldSelector: "reason=" + reason})
}

// RemoveObjects deletes a run's objects from a namespace that is to stay, but for those of the kept specs, and waits until they are gone.
func (c *Cleaner) RemoveObjects(ctx context.Context, namespace, runID string, keptSpecs ...string) error {
	selector := runSelector(runID)
	for _, spec := range keptSpecs {
		selector += "," + target.SpecLabel + "!=" + spec
	}
	inBackground := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	return untilGone(ctx, func(ctx context.Context, graceSeconds int64) (left string, err error) {
		for _, kind := range namespaced {
			objects, err := c.list(ctx, kind, namespace, selector)
			if err != nil && !mayGoUnseen(kind, err) {
				return left, err
			}
			for _, object := range objects {
				left = fmt.Sprintf("%s/%s in namespace %s", kind.Resource, object.Name, namespace)
				if kind == pods {
					err = c.deletePods(ctx, namespace, selector, graceSeconds)
				} else {
					err = ignoreGone(c.objects.Resource(kind).Namespace(namespace).Delete(ctx, object.Name, inBackground))
				}
				if err != nil {
					return left, err
				}
				if kind == pods {
					break
				}
			}
		}
		return left, nil
	})
}

// Remove deletes everything of one run.
func (c *Cleaner) Remove(ctx context.Context, run Run) error {
	var errs []error
	if len(run.Own) > 0 {
		errs = append(errs, c.RemoveNamespaces(ctx, run.ID))
	}
	for _, namespace := range run.Borrowed {
		errs = append(errs, c.RemoveObjects(ctx, namespace, run.ID))
	}
	return errors.Join(errs...)
}

// deletePods cuts short the long grace periods that specs give their pods.
func (c *Cleaner) deletePods(ctx context.Context, namespace, selector string, graceSeconds int64) error {
	options := metav1.DeleteOptions{GracePeriodSeconds: &graceSeconds}
	return ignoreGone(c.client.CoreV1().Pods(namespace).DeleteCollection(ctx, options, metav1.ListOptions{LabelSelector: selector}))
}

// untilGone wants two passes in a row that find nothing, since a request that was cancelled may still create its object.
func untilGone(ctx context.Context, pass func(ctx context.Context, graceSeconds int64) (left string, err error)) error {
	began, emptyPasses := time.Now(), 0
	for {
		graceSeconds := int64(1)
		if time.Since(began) > forceAfter {
			graceSeconds = 0
		}
		requests, cancel := context.WithTimeout(ctx, 2*requestTimeout)
		left, err := pass(requests, graceSeconds)
		cancel()
		if emptyPasses++; left != "" || err != nil {
			emptyPasses = 0
		}
		switch overdue := time.Since(began) > removePatience; {
		case emptyPasses == 2:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil && (overdue || apierrors.IsUnauthorized(err) && time.Since(began) > requestTimeout):
			return err
		case left != "" && overdue:
			return fmt.Errorf("%s is still being deleted; `kubectl describe` shows what holds it", left)
		}
		time.Sleep(passInterval)
	}
}

func runSelector(runID string) string { return target.RunLabel + "=" + runID }

func ignoreGone(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}
