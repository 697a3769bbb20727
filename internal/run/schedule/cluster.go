package schedule

import (
	"context"
	"time"

	"probe-conformance/internal/spec/harness"
)

// cluster is a Cluster and what the run knows of it.
type cluster struct {
	Cluster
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

func newCluster(c Cluster) *cluster { return &cluster{Cluster: c, stopClients: func() {}} }

func (c *cluster) leave() {
	c.stopClients()
	if c.Finished != nil {
		c.Finished()
	}
}

// startClients sends a message once the client pods run, or cannot. Other specs need not wait for that.
func (c *cluster) startClients(ctx context.Context, patience float64, to chan<- message) (stop func()) {
	nodes := harness.ClientNodes(&c.Target)
	if c.MaxPods > 0 {
		const slotsPerClient = 4
		nodes = nodes[:min(len(nodes), max(1, c.MaxPods/slotsPerClient))]
	}
	c.clientPods = len(nodes)
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		running, err := harness.StartClients(ctx, c.Client, &c.Target, nodes, patience)
		defer harness.StopClients(ctx, c.Client, &c.Target, running)
		select {
		case to <- message{cluster: c, clients: clientsOutcome{settled: true, running: running, err: err}}:
			<-ctx.Done()
		case <-ctx.Done():
		}
	}()
	return func() {
		cancel()
		<-stopped
	}
}
