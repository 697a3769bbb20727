package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	pollInterval = 250 * time.Millisecond
	stepPatience = 3 * time.Minute
)

func poll(ctx context.Context, patience time.Duration, done wait.ConditionWithContextFunc) error {
	return wait.PollUntilContextTimeout(ctx, pollInterval, patience, true, done)
}

// await tries again after an error, since a cluster that is starting has many that pass.
func await(ctx context.Context, what string, done wait.ConditionWithContextFunc) error {
	var lastFailure error
	err := poll(ctx, stepPatience, func(ctx context.Context) (bool, error) {
		finished, err := done(ctx)
		if ctx.Err() == nil {
			lastFailure = err
		}
		return finished && err == nil, nil
	})
	if err == nil {
		return nil
	}
	if lastFailure != nil {
		err = lastFailure
	}
	return fmt.Errorf("waiting for %s: %w", what, err)
}

// awaitRegistration returns the nodes, sorted, once each has its pod subnets and addresses.
func (c *Cluster) awaitRegistration(ctx context.Context, count int) (nodes []corev1.Node, err error) {
	err = await(ctx, "every node to get a pod subnet", func(ctx context.Context) (bool, error) {
		list, err := c.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return false, err
		}
		nodes = list.Items
		return len(nodes) == count && !slices.ContainsFunc(nodes, func(n corev1.Node) bool {
			return len(n.Spec.PodCIDRs) == 0 || len(n.Status.Addresses) == 0
		}), nil
	})
	slices.SortFunc(nodes, func(a, b corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes, err
}

func (c *Cluster) awaitNodes(ctx context.Context) error {
	return await(ctx, "every node to be ready", func(ctx context.Context) (bool, error) {
		list, err := c.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return false, err
		}
		for _, node := range list.Items {
			if !takesPods(node) {
				return false, fmt.Errorf("%s is not", node.Name)
			}
		}
		return true, nil
	})
}

// takesPods looks at the taint too, which outlasts the condition by a moment.
func takesPods(node corev1.Node) bool {
	ready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
	return ready && !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Key == corev1.TaintNodeNotReady && t.Effect == corev1.TaintEffectNoSchedule
	})
}
