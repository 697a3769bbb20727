package match

import (
	"slices"
	"time"

	"probe-conformance/internal/timeline"
	"probe-conformance/internal/wire"
)

// Until the kubelet's status names a restarted container, the kubelet goes on probing its predecessor.
// Those probes, strays, reach the new container at the same address.
const (
	// inFlight is how long after the status changes a stray may still arrive.
	inFlight = 500 * time.Millisecond
	// A status that lags by more probes than mostStrays could be hiding a real fault.
	mostStrays = 3
)

// blame judges probes that the view's boot should not have got. It holds if they can all be strays.
func (v PodView) blame(unwanted []wire.Entry) Status {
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
	case named < 0, len(unwanted) > mostStrays:
		return Unproven
	default:
		return Holds
	}
}
