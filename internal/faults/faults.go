// Package faults breaks a cluster of ours in the ways that real clusters break, and mends it again.
// It knows nothing of specs.
package faults

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"probe-conformance/internal/nodeops"
	"probe-conformance/internal/stage"
)

const (
	settleTimeout  = 90 * time.Second
	settleInterval = 200 * time.Millisecond
)

// Site is where a fault goes: one run's namespaces on one cluster.
type Site struct {
	Stage   *stage.Stage
	Client  kubernetes.Interface
	Webhook *Webhook
}

// Fault is one thing wrong with a cluster.
type Fault interface {
	// ClusterWide is whether the fault reaches beyond the site's namespaces, so that nothing else may run beside it.
	ClusterWide() bool
	// inject returns once the fault is seen to be in force.
	inject(ctx context.Context, site Site) error
	// undo returns once the fault is seen to be gone. It copes with one that was injected only in part.
	undo(ctx context.Context, site Site) error
}

// ErrNotUndone marks a cluster that may still have the fault, and so can prove nothing more.
var ErrNotUndone = errors.New("the fault could not be undone")

// With calls run while the fault is in force at every site, and undoes it whatever happens.
func With(ctx context.Context, fault Fault, sites []Site, run func() error) (err error) {
	for _, site := range sites {
		if !ours(site.Stage) {
			return fmt.Errorf("cluster %s is not one that we made, so no fault may go into it", site.Stage.Cluster)
		}
	}
	for _, site := range sites {
		defer func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*settleTimeout)
			defer cancel()
			if undoErr := fault.undo(ctx, site); undoErr != nil {
				err = errors.Join(err, fmt.Errorf("%w in cluster %s: %w", ErrNotUndone, site.Stage.Cluster, undoErr))
			}
		}()
		if err := fault.inject(ctx, site); err != nil {
			return fmt.Errorf("injecting the fault into cluster %s: %w", site.Stage.Cluster, err)
		}
	}
	return run()
}

// Only the nodes of a cluster that we made come with a shell.
func ours(s *stage.Stage) bool {
	for _, node := range s.Nodes {
		if len(node.Shell) == 0 {
			return false
		}
	}
	return len(s.Nodes) > 0
}

// onSharedNodes calls act for each node that ordinary specs use.
func (s Site) onSharedNodes(ctx context.Context, act func(nodeops.Node, *corev1.Node) error) error {
	var errs []error
	for _, node := range s.Stage.NodesWith(stage.Ordinary) {
		object, err := s.Client.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
		if err == nil {
			err = act(nodeops.Node{Name: node.Name, Shell: node.Shell}, object)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// settle polls until check has no complaint, and otherwise returns its last one.
func settle(ctx context.Context, check func(context.Context) error) error {
	var complaint error
	err := wait.PollUntilContextTimeout(ctx, settleInterval, settleTimeout, true, func(ctx context.Context) (bool, error) {
		err := check(ctx)
		if ctx.Err() == nil {
			complaint = err
		}
		return err == nil, nil
	})
	if err != nil && complaint != nil && ctx.Err() == nil {
		return fmt.Errorf("after %v: %w", settleTimeout, complaint)
	}
	return err
}
