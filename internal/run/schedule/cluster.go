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
	// clientStarts holds the time of each try at starting the clients.
	clientStarts []time.Time
	disrupted    time.Time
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
func (c *cluster) startClients(ctx context.Context, patience float64, to chan<- message) {
	c.stopClients()
	c.clients, c.clientStarts = clientsOutcome{}, append(c.clientStarts, time.Now())
	nodes := c.Target.NodesWith(target.Ordinary)
	if calm := c.calm(nodes); len(calm) > 0 {
		nodes = calm
	}
	nodes = harness.ClientNodes(nodes)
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
	c.stopClients = func() {
		cancel()
		<-stopped
	}
}

func (c *cluster) calm(nodes []target.Node) []target.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(node target.Node) bool { return !c.Disturbances.Calm(node.Name) })
}

// liveClients leaves out those that were evicted, or whose nodes are disturbed.
func (c *cluster) liveClients() []harness.Client {
	return slices.DeleteFunc(slices.Clone(c.clients.running), func(client harness.Client) bool {
		return c.Disturbances.Lost(client.Pod) || !c.Disturbances.Calm(client.Node)
	})
}

// clientsGone is whether no client is left that could serve again once its node has settled.
func (c *cluster) clientsGone() bool {
	const absence = 40 * time.Second
	return !slices.ContainsFunc(c.clients.running, func(client harness.Client) bool {
		return !c.Disturbances.Lost(client.Pod) && c.Disturbances.Unsettled(client.Node, absence) == ""
	})
}

// needsNewClients is whether a disturbance took the clients, or kept them from starting.
func (c *cluster) needsNewClients() bool {
	const mostStarts = 3
	if !c.clients.settled || c.Disturbances == nil || len(c.clientStarts) == mostStarts {
		return false
	}
	if c.clients.err == nil {
		return c.clientsGone()
	}
	began := c.clientStarts[len(c.clientStarts)-1]
	return slices.ContainsFunc(c.Target.Nodes, func(node target.Node) bool { return c.Disturbances.Touching(began, node.Name) != "" })
}

// clientsReady is whether a spec that needs clients may start, if only to find that there are none.
func (c *cluster) clientsReady() bool {
	return c.clients.settled && (c.clients.err != nil || len(c.liveClients()) > 0 || c.clientsGone())
}

// jobsFor gives a behaviour that does not depend on the node to the first group.
func (c *cluster) jobsFor(b behaviour.Behaviour) []*job {
	var jobs []*job
	for _, node := range c.Target.NodesWith(target.Ordinary) {
		i := slices.IndexFunc(jobs, func(j *job) bool { return j.nodes[0].Group == node.Group })
		switch {
		case i >= 0:
			jobs[i].nodes = append(jobs[i].nodes, node)
		case len(jobs) == 0:
			jobs = []*job{{behaviour: b, cluster: c, nodes: []target.Node{node}}}
		case b.DependsOnNode():
			jobs = append(jobs, &job{behaviour: b, cluster: c, nodes: []target.Node{node}, evidenceFolder: fmt.Sprint("group-", len(jobs)+1)})
		}
	}
	if len(jobs) == 0 {
		return []*job{{behaviour: b, cluster: c}}
	}
	return jobs
}
