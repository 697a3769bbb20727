package schedule

import (
	"context"
	"fmt"
	"slices"
	"time"

	"probe-conformance/internal/spec/behaviour"
	"probe-conformance/internal/spec/harness"
	"probe-conformance/internal/target"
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

// jobsFor gives a behaviour that does not depend on the node to the first group.
func (c *cluster) jobsFor(b behaviour.Behaviour) []*job {
	var jobs []*job
	for _, node := range c.Target.NodesWith(target.Ordinary) {
		i := slices.IndexFunc(jobs, func(j *job) bool { return j.nodes[0].Group == node.Group })
		if i >= 0 {
			jobs[i].nodes = append(jobs[i].nodes, node)
		} else if len(jobs) == 0 {
			jobs = []*job{{behaviour: b, cluster: c, nodes: []target.Node{node}}}
		} else if b.DependsOnNode() {
			jobs = append(jobs, &job{behaviour: b, cluster: c, nodes: []target.Node{node}, evidenceFolder: fmt.Sprint("group-", len(jobs)+1)})
		}
	}
	if len(jobs) == 0 {
		return []*job{{behaviour: b, cluster: c}}
	}
	return jobs
}
