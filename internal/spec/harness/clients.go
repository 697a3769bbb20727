package harness

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/e2e-framework/klient/wait"

	"probe-conformance/fixtures"
	"probe-conformance/internal/judge"
	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/spec/observe"
	"probe-conformance/internal/target"
)

// MaxClients bounds the client pods of a cluster. Each node's proxy converges by itself, so one is too few.
const MaxClients = 3

// Client is a pod that all specs share, to connect and resolve from.
type Client struct {
	Pod  string `json:"pod"`
	Node string `json:"node"`
}

// ClientNodes picks where a cluster's clients go. An empty name leaves the choice to the scheduler.
func ClientNodes(nodes []target.Node) []target.Node {
	if len(nodes) == 0 {
		return []target.Node{{}}
	}
	// Each group's first node comes before any group's second.
	rank, seen := map[string]int{}, map[string]int{}
	for _, node := range nodes {
		rank[node.Name] = seen[node.Group]
		seen[node.Group]++
	}
	slices.SortStableFunc(nodes, func(a, b target.Node) int { return rank[a.Name] - rank[b.Name] })
	return nodes[:min(len(nodes), MaxClients)]
}

// StartClients creates a client on each node, and waits for them to run. It returns those it created even on an error.
func StartClients(ctx context.Context, api kubernetes.Interface, s *target.Target, nodes []target.Node, patience float64) ([]Client, error) {
	pods := api.CoreV1().Pods(s.Namespace)
	var clients []Client
	for _, node := range nodes {
		pod, err := s.PlainPod(node)
		if err != nil {
			return clients, err
		}
		created, err := pods.Create(ctx, pod, metav1.CreateOptions{})
		for began := time.Now(); err != nil && observe.Transient(err) && time.Since(began) < usualPatience && observe.Pause(ctx, time.Second); {
			created, err = pods.Create(ctx, pod, metav1.CreateOptions{})
		}
		if err != nil {
			return clients, fmt.Errorf("creating a client pod: %w", err)
		}
		clients = append(clients, Client{Pod: created.Name})
	}
	began := time.Now()
	for i := range clients {
		err := wait.For(func(ctx context.Context) (bool, error) {
			pod, err := pods.Get(ctx, clients[i].Pod, metav1.GetOptions{})
			if err != nil {
				if observe.Transient(err) {
					return false, nil
				}
				return false, err
			}
			state := timeline.PodState{At: began, Pod: pod}
			clients[i].Node = pod.Spec.NodeName
			return state.Container(fixtures.App).Running(), judge.Obstacle(state, time.Now())
		}, wait.WithContext(ctx), wait.WithTimeout(time.Duration(float64(launchPatience)*patience)), wait.WithInterval(250*time.Millisecond))
		if err != nil {
			return clients, fmt.Errorf("waiting for client pod %s to run: %w", clients[i].Pod, err)
		}
	}
	return clients, nil
}

// StopClients deletes the clients without waiting. The run's own clean-up takes whatever this misses.
func StopClients(ctx context.Context, api kubernetes.Interface, s *target.Target, clients []Client) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	for _, client := range clients {
		_ = api.CoreV1().Pods(s.Namespace).Delete(ctx, client.Pod, metav1.DeleteOptions{})
	}
}
