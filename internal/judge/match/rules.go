package match

import (
	"fmt"
	"slices"

	"probe-conformance/internal/judge/model"
	"probe-conformance/internal/witness/wire"
)

// Keep waits until the history has tested a rule of the model, for one kind of probe if a role is given.
// Every history is checked against every rule anyway. Keep adds that the rule was really tested, and that the node
// was quiet enough to tell.
func Keep(rule model.Rule, role ...wire.Role) PodMatcher {
	want := "to keep the rule " + rule.ID
	if len(role) > 0 {
		want += fmt.Sprintf(" for its %s probe", role[0])
	}
	return onPod("keep:"+rule.ID, want, func(v PodView) Finding {
		findings := filter(model.Check(v.record()), func(f model.Finding) bool {
			ofContainer := f.Container == v.Container && (v.Boot == 0 || f.Boot == v.Boot)
			inView := (ofContainer || f.Container == "" && v.WholePod) && (role == nil || f.Role == role[0])
			// If the probes have stopped, the rule will never be tested, and that is the fault to report.
			return inView && (f.Rule == rule || f.Rule == model.KeepsProbing && f.Grade == model.Broken)
		})
		if len(findings) == 0 {
			if len(role) > 0 && len(v.probes(role[0])) == 0 {
				return v.enough(nil, 1, role[0], "")
			}
			return unproven("nothing has happened that tests the rule")
		}
		worst := slices.MaxFunc(findings, func(a, b model.Finding) int { return int(a.Grade - b.Grade) })
		switch worst.Grade {
		case model.Broken:
			return v.violated(&worst)
		case model.Noisy:
			return found(Unproven, "", worst.Evidence,
				"%s; the node was too busy to tell whether that is a fault", v.seenBy(worst))
		default:
			return holds
		}
	})
}
