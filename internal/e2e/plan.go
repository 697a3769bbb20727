// Package e2e runs the suite on kind clusters that it makes and then removes.
package e2e

import (
	"cmp"
	"slices"

	"probe-conformance/internal/behaviour"
	"probe-conformance/internal/cluster"
	"probe-conformance/internal/release"
	"probe-conformance/internal/report"
	"probe-conformance/internal/stage"
)

// Options are the user's choices, as they were typed.
type Options struct {
	Kubernetes   string
	NodeImage    string
	Config       string
	FeatureGates string
	Selection    report.Selection
	Strict       bool
	Keep         bool
	Procs        int
	Patience     float64
	ToolVersion  string
}

// Plan is a run whose options have been found good.
type Plan struct {
	options    Options
	version    release.Version
	gates      cluster.FeatureGates
	behaviours []behaviour.Behaviour
	topologies []cluster.Topology
}

// NewPlan checks all that can be checked without an engine, and changes nothing.
func NewPlan(all []behaviour.Behaviour, options Options) (*Plan, error) {
	options.Config = cmp.Or(options.Config, cluster.DefaultConfig)
	p := &Plan{options: options}
	var err error
	if options.Kubernetes != "" && options.NodeImage == "" {
		if p.version, err = release.Parse(options.Kubernetes); err != nil {
			return nil, err
		}
	}
	if p.gates, err = cluster.ParseFeatureGates(options.FeatureGates); err != nil {
		return nil, err
	}
	topology, err := cluster.LoadTopology(options.Config)
	if err != nil {
		return nil, err
	}
	if err := topology.Supports(p.version); err != nil {
		return nil, err
	}
	if p.behaviours, err = behaviour.Select(all, &p.options.Selection); err != nil {
		return nil, err
	}
	p.topologies = topologiesFor(p.behaviours, topology)
	return p, nil
}

// topologiesFor leaves out a cluster that no behaviour would run on.
func topologiesFor(behaviours []behaviour.Behaviour, chosen cluster.Topology) []cluster.Topology {
	needsBlackhole := func(b behaviour.Behaviour) bool { return b.Needs.Node == stage.Blackholed }
	switch {
	case chosen.Has(stage.Blackholed) || !slices.ContainsFunc(behaviours, needsBlackhole):
		return []cluster.Topology{chosen}
	case slices.ContainsFunc(behaviours, func(b behaviour.Behaviour) bool { return !needsBlackhole(b) }):
		return []cluster.Topology{chosen, chosen.Blackholed()}
	default:
		return []cluster.Topology{chosen.Blackholed()}
	}
}
