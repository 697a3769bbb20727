package runner

import (
	"context"
	"time"

	"k8s.io/client-go/kubernetes"

	"probe-conformance/internal/harness"
)

// cluster is a target and what the run knows of it.
type cluster struct {
	Target
	clients clientsOutcome
	// clientPods is how many of the cluster's pod slots the clients take.
	clientPods  int
	stopClients func()
	disrupted   time.Time
}

type clientsOutcome struct {
	settled bool
	running []harness.Client
	err     error
}

func newCluster(target Target) *cluster { return &cluster{Target: target, stopClients: func() {}} }

func (c *cluster) leave() {
	c.stopClients()
	if c.Finished != nil {
		c.Finished()
	}
}

// startClients sends its news once the client pods run, or cannot. Other specs need not wait for that.
func (c *cluster) startClients(ctx context.Context, options Options, to chan<- news) (stop func()) {
	nodes := harness.ClientNodes(&c.Stage)
	if options.MaxPods > 0 {
		const slotsPerClient = 4
		nodes = nodes[:min(len(nodes), max(1, options.MaxPods/slotsPerClient))]
	}
	c.clientPods = len(nodes)
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		api, err := kubernetes.NewForConfig(c.Config)
		var running []harness.Client
		if err == nil {
			running, err = harness.StartClients(ctx, api, &c.Stage, nodes, options.Patience)
			defer harness.StopClients(ctx, api, &c.Stage, running)
		}
		select {
		case to <- news{cluster: c, clients: clientsOutcome{settled: true, running: running, err: err}}:
			<-ctx.Done()
		case <-ctx.Done():
		}
	}()
	return func() {
		cancel()
		<-stopped
	}
}
