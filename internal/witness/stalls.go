package witness

import "time"

const (
	// heartbeat is how often a measuring witness checks whether it is being kept from the CPU.
	heartbeat = 100 * time.Millisecond
	// Less waiting than stallThreshold cannot make a try slow.
	stallThreshold = 300 * time.Millisecond
)

// stallDetector adds up the lateness of heartbeats that are late one after another. A try needs the CPU several
// times, so several short waits in a row slow it as much as one long one.
type stallDetector struct{ waited time.Duration }

// beat takes the time since the last heartbeat. It returns the length of the stall that this one ends, or 0.
func (d *stallDetector) beat(sinceLast time.Duration) (stall time.Duration) {
	late := sinceLast - heartbeat
	if late < heartbeat {
		d.waited = 0
	} else if d.waited += late; d.waited > stallThreshold {
		stall, d.waited = d.waited, 0
	}
	return stall
}
