package sweep

import (
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"probe-conformance/internal/report"
	"probe-conformance/internal/witness/wire"
)

var draws = flag.Int("draws", 20, "how many faults to draw for the simulation")

// filter is one row of a dimension of faults. The fault is always on n1, or between n0 and n1.
type filter struct {
	words   string
	matches func(packet) bool
}

func (p packet) betweenPods() bool { return !p.fromHost() && !strings.HasPrefix(p.toPod, "host-") }
func (p packet) toService() bool   { return p.service && p.isRequest() }

var simulatedPlaces = []filter{
	{"from the node to its pods", func(p packet) bool { return p.fromPod == "host-1" && p.to == "n1" }},
	{"from other nodes", func(p packet) bool { return p.crosses() && p.to == "n1" && p.toPod != "host-1" }},
	{"to other nodes", func(p packet) bool { return p.crosses() && p.from == "n1" && p.betweenPods() }},
	{"from n0", func(p packet) bool { return p.from == "n0" && p.to == "n1" && p.betweenPods() }},
	{"within the node", func(p packet) bool { return p.from == "n1" && p.to == "n1" && p.betweenPods() }},
	{"from pods to Services", func(p packet) bool { return p.from == "n1" && p.betweenPods() && p.toService() }},
	{"from pods to DNS", func(p packet) bool { return p.from == "n1" && p.port == "53" }},
	{"from the node to other nodes", func(p packet) bool { return p.fromPod == "host-1" && p.crosses() }},
	{"from the node to Services", func(p packet) bool { return p.fromPod == "host-1" && p.toService() }},
}

var simulatedTraffic = []filter{
	{"all traffic", func(packet) bool { return true }},
	{"TCP", func(p packet) bool { return p.protocol == wire.HTTP }},
	{"UDP", func(p packet) bool { return p.protocol != wire.HTTP }},
	{"large packets", func(p packet) bool { return p.size > 1000 }},
	{"one port", func(p packet) bool { return p.port == "5878" }},
	{"some addresses", func(p packet) bool { return strings.HasSuffix(p.toPod, "-joining") }},
	{"some senders", func(p packet) bool { return strings.HasSuffix(p.fromPod, "-joining") }},
}

// The rate of detection is measured on real clusters, by `make prove CASE=drawn`. This guards the logic of blame.
func TestADrawnSimulatedFaultIsNeverBlamedOnAHealthyNode(t *testing.T) {
	for seed := range uint64(*draws) {
		r := rand.New(rand.NewPCG(seed, 0))
		place, traffic := simulatedPlaces[r.IntN(len(simulatedPlaces))], simulatedTraffic[r.IntN(len(simulatedTraffic))]
		share, from, until := 1.0, 0.0, time.Hour.Seconds()
		if r.IntN(2) == 0 {
			share = 0.15 + 0.75*r.Float64()
		}
		if r.IntN(2) == 0 {
			from = 4 + 8*r.Float64()
			until = from + 3 + 5*r.Float64()
		}
		name := fmt.Sprintf("%.0f%% of %s %s, from %.0f s to %.0f s", 100*share, traffic.words, place.words, from, until)
		inBubble(t, name, func(t *testing.T) {
			hit := 0
			cluster := &simulation{configure: withPort, loss: func(p packet) float64 {
				if !place.matches(p) || !traffic.matches(p) || !during(p.at, from, until) {
					return 0
				}
				hit++
				return share
			}}
			faults := cluster.sweep(t, 3, uint64(crc32.ChecksumIEEE([]byte(name)))).Sweep.Faults
			t.Logf("of %d packets: %v", hit, keysOf(faults))
			for _, fault := range faults {
				atFault := slices.Contains(fault.Names, "n1") || place.words == "from n0" && slices.Contains(fault.Names, "n0")
				if fault.Culprit != report.UnknownCulprit && !atFault {
					t.Errorf("it blames %s", fault.Explanation())
				}
			}
		})
	}
}
