package match

import (
	"slices"
	"time"

	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/witness/wire"
)

// Until the kubelet's status names a restarted container, the kubelet goes on probing its predecessor.
// Those late probes reach the new container at the same address.
const (
	// inFlight is how long after the status changes a late probe may still arrive.
	inFlight = 500 * time.Millisecond
	// A status that lags by more probes than mostLateProbes could be hiding a real fault.
	mostLateProbes = 3
)

// judgeUnwanted judges probes that the view's boot should not have got. It holds if they can all be late probes of its predecessor.
func (v PodView) judgeUnwanted(unwanted []wire.Entry) Status {
	restarted := v.Boot > 1
	switch {
	case len(unwanted) == 0, restarted && len(unwanted) == 1:
		return Holds
	case !restarted:
		return Violated
	}
	named := slices.IndexFunc(v.Pod.States, func(state timeline.PodState) bool { return v.status(state).Boot() >= v.Boot })
	switch {
	case named >= 0 && v.journal().At(last(unwanted)).Sub(v.Pod.States[named].At) > inFlight:
		return Violated
	case named < 0, len(unwanted) > mostLateProbes:
		return Unproven
	default:
		return Holds
	}
}
