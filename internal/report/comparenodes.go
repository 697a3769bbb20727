package report

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

func (c *Comparison) compareNodes() {
	before, poolWasTested, poolIsTested := map[string]NodeResult{}, testedPools(c.Old), testedPools(c.New)
	for _, node := range c.Old.Nodes {
		before[node.Name] = node
	}
	oldCauses, newCauses := causesByNode(c.Old), causesByNode(c.New)
	lost := objection{ExitCannotJudge, "node", "no longer tested"}
	for _, now := range c.New.Nodes {
		was := before[now.Name]
		record := func(kind changeKind, o objection) {
			c.nodes = append(c.nodes, change{now.Name, now.Explanation(), kind, o})
		}
		// A baseline from before faults had causes is compared by its failed checks alone.
		sameCauses := len(oldCauses[now.Name]) == 0 || oldCauses[now.Name].IsSuperset(newCauses[now.Name])
		wasTested := was.Outcome.Judged() || poolWasTested[now.Pool] && !poolIsTested[now.Pool]
		switch {
		case now.Waived != "":
			record(waived, objection{})
		case now.Outcome == Failed && was.Outcome == Failed && sameCauses && failedChecks(was).IsSuperset(failedChecks(now)):
			record(stillFailing, objection{})
		case now.Outcome == Failed:
			record(newlyBroken, objection{ExitBroken, "node", "newly broken"})
		case now.Outcome == Passed && was.Outcome == Failed:
			record(fixed, objection{})
		case now.Outcome == Inconclusive:
			record(notJudged, c.New.objectionToNode(now))
		case now.Outcome != Skipped || !wasTested:
		case (now.LeftOut == Cordoned || now.LeftOut == Unsupported) && !c.New.AllowUntested:
			record(noLongerTested, lost)
		default:
			record(deselected, objection{})
		}
	}
	if narrowed := c.New.Selection.Focus+c.New.Selection.LabelFilter != ""; len(c.New.Nodes) == 0 && !narrowed {
		for _, node := range slices.Concat(c.Old.NodesWith(Passed), c.Old.NodesWith(Failed)) {
			c.nodes = append(c.nodes, change{node.Name, node.Name + ": the new run swept no node.", noLongerTested, lost})
		}
	}
}

func (c *Comparison) compareFaults() {
	for _, fault := range c.New.ClusterFaults() {
		same := func(was Fault) bool { return was.Key() == fault.Key() && sets.New(was.Names...).HasAll(fault.Names...) }
		kind, o := newlyBroken, objectionToFault(fault)
		if fault.Waived != "" {
			kind = waived
		} else if slices.ContainsFunc(c.Old.Sweep.Faults, same) {
			kind, o = stillFailing, objection{}
		}
		c.faults = append(c.faults, change{fault.Key(), fault.Explanation(), kind, o})
	}
}

func testedPools(r *Report) map[string]bool {
	pools := map[string]bool{}
	for _, node := range r.Nodes {
		pools[node.Pool] = pools[node.Pool] || node.Pool != "" && node.Outcome.Judged()
	}
	return pools
}

func causesByNode(r *Report) map[string]sets.Set[string] {
	causes := map[string]sets.Set[string]{}
	for _, fault := range r.Sweep.Faults {
		for _, name := range fault.Names {
			causes[name] = causes[name].Union(sets.New(fault.Key()))
		}
	}
	return causes
}

func failedChecks(node NodeResult) sets.Set[string] {
	names := sets.New[string]()
	for _, check := range node.Checks {
		if check.Outcome == Failed {
			names.Insert(check.Name)
		}
	}
	return names
}
