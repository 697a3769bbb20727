package behaviour

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"probe-conformance/internal/report"
	"probe-conformance/internal/target"
)

// Unmet returns the outcome and the reason if the behaviour cannot be checked on this cluster and kubelet. Both are
// empty if it can.
func (n Needs) Unmet(s *target.Target, kubeletVersion string) (report.Outcome, string) {
	if n.Node != target.Ordinary && len(s.NodesWith(n.Node)) == 0 {
		return report.Skipped, fmt.Sprintf("needs a %s node to itself, which only the clusters of `e2e` have", n.Node)
	}
	if n.Administrator && !slices.ContainsFunc(s.Nodes, func(node target.Node) bool { return len(node.Shell) > 0 }) {
		return report.Skipped, "needs an administrator's rights, which the suite uses only on the clusters of `e2e`"
	}
	if n.Privileged && s.PrivilegedNamespace == "" {
		return report.Skipped, "needs a namespace at the privileged Pod Security level"
	}
	if n.Servers && !s.HasServers {
		return report.Skipped, "needs the image of real servers, which only `e2e --add-ons servers` has"
	}
	if n.Policies && s.WithoutPolicies {
		return report.Skipped, "needs a network that enforces NetworkPolicy, " +
			"which `--add-ons network-policies` installs"
	}
	for _, component := range []struct{ name, need, have string }{{"API server", n.Server, s.ServerVersion},
		{"kubelet", n.Kubelet, kubeletVersion}} {
		if component.need == "" || component.have == "" && everyKubeletHas(component.need, s.ServerVersion) {
			continue
		}
		// The generic parser reads v1.35.0-eks-abc as 1.35.0. The semantic parser would take it for a pre-release.
		have, err := version.ParseGeneric(component.have)
		if err != nil {
			return report.Inconclusive, fmt.Sprintf("needs %s, and the %s's version is unknown: "+
				"grant the right to read nodes", n.Feature, component.name)
		}
		if have.LessThan(version.MustParseGeneric(component.need)) {
			return report.Skipped, fmt.Sprintf("needs %s, from %s on; the %s is %s", n.Feature, component.need,
				component.name, component.have)
		}
	}
	return "", ""
}

// everyKubeletHas reports whether even the oldest kubelet that this API server supports is new enough. Under the
// version skew policy, a kubelet is at most three minor versions behind.
func everyKubeletHas(need, serverVersion string) bool {
	server, err := version.ParseGeneric(serverVersion)
	return err == nil && server.SubtractMinor(3).AtLeast(version.MustParseGeneric(need))
}

// String lists the needs in words.
func (n Needs) String() string {
	var needs []string
	if n.Feature != "" {
		needs = append(needs, fmt.Sprintf("%s (%s)", n.Feature, max(n.Kubelet, n.Server)))
	}
	if n.Node != target.Ordinary {
		needs = append(needs, fmt.Sprintf("the %s node", n.Node))
	}
	if n.Administrator {
		needs = append(needs, "a cluster of e2e")
	}
	if n.Privileged {
		needs = append(needs, "a privileged namespace")
	}
	if n.Servers {
		needs = append(needs, "the servers add-on")
	}
	if n.Policies {
		needs = append(needs, "enforced network policies")
	}
	return strings.Join(needs, ", ")
}

// Result returns the behaviour's entry for a report, with only the outcome and the message filled in.
func (b Behaviour) Result(outcome report.Outcome, message string) report.Result {
	result := report.Result{
		ID: b.ID, Level: b.Level, Promise: b.Promise, Source: b.Source,
		Outcome: outcome, Message: message, Timeline: []report.Event{},
	}
	if outcome == report.Skipped {
		result.NeedsOwnCluster = b.Needs.Servers || b.Needs.Administrator || !b.SafeOnSharedCluster()
		if b.Needs.Servers {
			result.AddOns = append(result.AddOns, "servers")
		}
		if b.Needs.Policies {
			result.AddOns = append(result.AddOns, "network-policies")
		}
	}
	return result
}
