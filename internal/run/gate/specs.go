package gate

import (
	"cmp"
	"context"
	"errors"

	"probe-conformance/internal/run/schedule"
	"probe-conformance/internal/target"
)

// podsOnUnknownNodes is modest, since nothing is known of the room there.
const podsOnUnknownNodes = 30

func (g *gate) placeSpecs(ctx context.Context) ([]schedule.Cluster, error) {
	slots := podsOnUnknownNodes
	if len(g.swept) > 0 {
		nodes, notes := specNodes(g.swept, g.Report.Nodes, g.target.Tolerations)
		if len(nodes) == 0 {
			return nil, nil
		}
		g.Report.Notes = append(g.Report.Notes, notes...)
		if nodes, slots = g.freeSlots(ctx, nodes); len(nodes) == 0 {
			return nil, errors.New("the healthy nodes have no free pod slot for the specs: make room on one")
		}
		g.target.Tolerations = tolerating(nodes, g.target.Tolerations)
		for _, node := range nodes {
			g.target.Nodes = append(g.target.Nodes, target.Node{Name: node.Name, KubeletVersion: node.Status.NodeInfo.KubeletVersion})
		}
	}
	return []schedule.Cluster{{Target: g.target, Client: g.cluster.Client, MaxPods: cmp.Or(g.options.MaxPods, min(slots, g.quotaPods))}}, nil
}
