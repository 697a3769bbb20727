package sweep

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"probe-conformance/internal/report"
	"probe-conformance/internal/witness/wire"
)

func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// sweepThree sweeps three nodes in a bubble of its own.
func sweepThree(t *testing.T, cluster func() *simulation) (found Findings) {
	synctest.Test(t, func(t *testing.T) { found = cluster().sweep(t, 3, 1) })
	return found
}

func is(cluster *simulation) func() *simulation { return func() *simulation { return cluster } }

func outcomes(found Findings) (all []report.Outcome) {
	for _, node := range found.Nodes {
		all = append(all, node.Outcome)
	}
	return all
}

var allPassed = HaveExactElements(report.Passed, report.Passed, report.Passed)

func TestAPassSaysForHowLongItLookedAndWhenItsLastPathBegan(t *testing.T) {
	measured := sweepThree(t, is(&simulation{})).Sweep
	var last float64
	for _, p := range measured.Paths {
		last = max(last, p.FirstTry)
	}
	g := NewWithT(t)
	g.Expect(last).To(BeNumerically(">", 2*startTime.Seconds()), "the backends start after the main pod")
	g.Expect(measured.Confidence()).To(MatchRegexp(`looked for %.0f s.* the last after %.0f s`, measured.Seconds, last))
}

func TestALossThatIsNoFaultIsStillReported(t *testing.T) {
	g := NewWithT(t)
	blip := sweepThree(t, is(&simulation{loss: cutOff(9, 9.4)}))
	g.Expect(blip.Notes).To(ContainElement(ContainSubstring("stray losses")))
	g.Expect(blip.Sweep.Paths).
		To(ContainElement(HaveField("Losses", HaveExactElements(HaveField("From", BeNumerically("~", 9, 0.3))))))

	late := sweepThree(t, is(&simulation{loss: lateBy(2)}))
	g.Expect(late.Notes).To(ContainElement(ContainSubstring("a pod on n1 had only just started")))
	g.Expect(late.Sweep.Delays).To(ContainElement(And(
		HaveField("Node", "n1"), HaveField("Step", report.ReadyToReachable),
		HaveField("Seconds", BeNumerically("~", 1, 0.3)))))
}

func TestADisturbanceExcusesOnlyItsOwnNodeAndTime(t *testing.T) {
	for name, c := range map[string]struct {
		disturbed string
		loss      func(packet) float64
		faults    []string
	}{
		"the disturbed node, meanwhile": {"n1", cutOff(8, 14), nil},
		"the disturbed node, for good":  {"n1", cutOff(8, 1e6), []string{"n1/outage"}},
		"a partial loss that outlasts it": {
			"n1", func(p packet) float64 { return chance(p.at > 8*time.Second, newFlows(0.3, "n1")(p)) },
			[]string{"n1/flow-loss"},
		},
		"another node": {replicaNode, cutOff(8, 14), []string{"n1/outage"}},
	} {
		found := sweepThree(t, func() *simulation {
			return &simulation{loss: c.loss, disturbances: []report.Disturbance{
				{Node: c.disturbed, What: "restarted", From: time.Now().Add(8 * time.Second), Until: time.Now().
					Add(25 * time.Second)},
			}}
		})
		g := NewWithT(t)
		g.Expect(keysOf(found.Sweep.Faults)).To(ConsistOf(c.faults), name)
		g.Expect(outcomes(found)).NotTo(ContainElement(report.Inconclusive), name)
		g.Expect(found.Notes).To(ContainElement(ContainSubstring("node "+c.disturbed+" restarted")), name)
	}
}

func TestANodeThatDiesAtAnyMomentDoesNotHoldUpTheOthers(t *testing.T) {
	usual := sweepThree(t, is(&simulation{})).Sweep.Seconds
	for _, dead := range []string{"n0", "n2"} {
		for at := 0.0; at < usual-3; at += 2.3 {
			found := sweepThree(t, is(&simulation{dead: dead, deadFrom: time.Duration(at * float64(time.Second))}))
			g, where := NewWithT(t), fmt.Sprintf("%s dies at %.1f s", dead, at)
			g.Expect(found.Sweep.Faults).To(BeEmpty(), where)
			g.Expect(found.Sweep.Seconds).To(BeNumerically("<", 2*usual), where)
			for _, node := range found.Nodes {
				if node.Name == dead {
					g.Expect(node.Diagnosis).To(HavePrefix("not tested: it stopped answering"), where)
					g.Expect(ProbesWork(node)).To(BeFalse(), where)
				} else {
					g.Expect(node.Outcome).To(Equal(report.Passed), "%s: %s", where, node.Explanation())
				}
			}
		}
	}
}

func TestANodeThatComesBackIsJudgedAndBothRoundsCount(t *testing.T) {
	g := NewWithT(t)
	brief := sweepThree(t, is(&simulation{dead: "n1", deadFrom: 8 * time.Second, deadUntil: 14 * time.Second}))
	g.Expect(outcomes(brief)).To(allPassed)

	// The fault of n2 is over before the second round.
	early := lose(func(p packet) bool { return p.crosses() && p.to == "n2" && during(p.at, 0, 9) })
	long := sweepThree(t, is(&simulation{
		dead: "n1", deadFrom: 10 * time.Second, deadUntil: 24 * time.Second, loss: early,
	}))
	g.Expect(long.Notes).To(ContainElement(ContainSubstring("Node n1 was swept a second time")))
	g.Expect(outcomes(long)).To(HaveExactElements(report.Passed, report.Passed, report.Failed))
}

func TestAStoppedSweepKeepsWhatItMeasured(t *testing.T) {
	g, found := NewWithT(t), sweepThree(t, is(&simulation{loss: newFlows(1, "n1"), stopAfter: 10 * time.Second}))
	g.Expect(keysOf(found.Sweep.Faults)).To(ConsistOf("n1/flow-loss"))
	g.Expect(outcomes(found)).To(HaveExactElements(report.Inconclusive, report.Failed, report.Inconclusive))
	g.Expect(found.Nodes[0].Diagnosis).To(ContainSubstring("the run was stopped"))
	g.Expect(found.Sweep.Paths).
		To(ContainElement(And(HaveField("From", "n0"), HaveField("To", "n2"), HaveField("Tries", BeNumerically(">", 20)))))
}

func TestTrafficThatPassesNowhereIsInconclusive(t *testing.T) {
	for name, c := range map[string]struct {
		blocked func(packet) bool
		says    string
	}{
		"a policy that denies all": {func(packet) bool { return true },
			"no direct TCP traffic.*network policy.*Allow traffic"},
		"a mesh":                   {func(p packet) bool { return p.protocol == wire.HTTP && !p.service }, "service mesh"},
		"a policy that denies DNS": {packet.isPodsQuery, "gets a reply from cluster DNS.*Allow"},
		"a policy that denies DNS, and keeps nodes from pods": {
			func(p packet) bool { return p.protocol == wire.DNS || p.fromHost() && p.crosses() },
			"gets a reply from cluster DNS.*Allow"},
	} {
		g, found := NewWithT(t), sweepThree(t, is(&simulation{loss: lose(c.blocked)}))
		g.Expect(found.Sweep.Faults).To(BeEmpty(), name)
		g.Expect(found.Nodes).To(HaveEach(And(
			HaveField("Outcome", report.Inconclusive), HaveField("Diagnosis", MatchRegexp(c.says)), Satisfy(ProbesWork))), name)
	}
}

func TestWhatAPolicyMayRightlyForbidIsLeftOutAndSaid(t *testing.T) {
	for says, cluster := range map[string]*simulation{
		"no exec":           {configure: func(s *Sweep) { s.Refused = map[string]string{"exec": "no exec"} }},
		"port 80 is closed": {loss: lose(func(p packet) bool { return p.port == "80" })},
		"from nodes to":     {loss: lose(func(p packet) bool { return p.fromHost() && p.crosses() })},
		"hostNetwork":       {refusesHostPods: true},
	} {
		g, found := NewWithT(t), sweepThree(t, is(cluster))
		g.Expect(outcomes(found)).To(allPassed, says)
		g.Expect(found.Notes).To(ContainElement(ContainSubstring(says)))
	}
}

func TestASweepKeepsToMaxPods(t *testing.T) {
	for limit := MinPods; limit <= 3*PodsPerNode; limit++ {
		cluster := &simulation{configure: func(s *Sweep) { s.MaxPods = limit }}
		g, found := NewWithT(t), sweepThree(t, is(cluster))
		g.Expect(outcomes(found)).To(allPassed, "with %d pods: %v", limit, found.Nodes)
		g.Expect(cluster.mostPods).To(BeNumerically("<=", limit))
		g.Expect(strings.Contains(strings.Join(found.Sweep.NotTried, ""), "no room")).To(Equal(limit < 3*PodsPerNode))
	}
}

func TestALongSweepReportsEachOutage(t *testing.T) {
	cluster := &simulation{
		configure: func(s *Sweep) { s.Duration = 3 * time.Minute },
		loss:      func(p packet) float64 { return cutOff(70, 78)(p) + cutOff(130, 132)(p) },
	}
	g, found := NewWithT(t), sweepThree(t, is(cluster))
	g.Expect(cluster.longestJournal).To(BeNumerically("~", 100, 30), "only the first half minute of 3 entries a second")
	g.Expect(found.Sweep.Seconds).To(BeNumerically("~", 180, 5))
	g.Expect(found.Sweep.Faults).To(HaveExactElements(And(HaveField("Key()", "n1/outage"),
		HaveField("Text", MatchRegexp(`from 70 s to 7[89] s .* and from 130 s to 13[23] s`)))))
}

func TestNoLossyNodeIsCalledHealthyAndNoOtherBroken(t *testing.T) {
	for seed := range uint64(9) {
		random := rand.New(rand.NewPCG(seed, 0))
		count := 4 + random.IntN(6)
		var sick []string
		for _, i := range random.Perm(count)[:1+random.IntN((count-1)/2)] {
			sick = append(sick, nodeName(i))
		}
		inBubble(t, fmt.Sprint(sick, count), func(t *testing.T) {
			cluster := &simulation{loss: newFlows([]float64{0.1, 0.5, 1}[seed%3], sick...)}
			for _, node := range cluster.sweep(t, count, seed).Nodes {
				isSick := slices.Contains(sick, node.Name)
				if isSick && node.Outcome == report.Passed || !isSick && node.Outcome == report.Failed {
					t.Error(node.Explanation())
				}
			}
		})
	}
}

func TestTwoNodesAreBlamedTogetherUnlessProbesTellThemApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, cluster := NewWithT(t), &simulation{loss: newFlows(0.3, "n1")}
		g.Expect(keysOf(cluster.sweep(t, 2, 1).Sweep.Faults)).To(ContainElement("n0 and n1/flow-loss"))
		cluster.probeLoss = networkProbes(0.3, "n1")
		g.Expect(keysOf(cluster.sweep(t, 2, 1).Sweep.Faults)).To(ConsistOf("n1/flow-loss"))
	})
}

// TestGrowth logs the simulated figures of docs/figures.md under -v.
func TestGrowth(t *testing.T) {
	const few, many = 10, 60
	perNode := map[int][]float64{}
	for _, nodes := range []int{few, many} {
		synctest.Test(t, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&before)
			cluster := &simulation{loss: newFlows(0.2, "n7")}
			found := cluster.sweep(t, nodes, 1)
			cluster.randoms = nil
			runtime.GC()
			runtime.ReadMemStats(&after)
			saved, err := json.MarshalIndent(found, "", "  ")
			NewWithT(t).Expect(keysOf(found.Sweep.Faults), err).To(ConsistOf("n7/flow-loss"))
			figures := []int{cluster.pods, cluster.tries, cluster.requests, len(saved) >> 10}
			t.Logf("simulated, %d nodes: pods, tries, requests, KiB of report: %v; KiB kept: %d",
				nodes, figures, (int(after.HeapAlloc)-int(before.HeapAlloc))>>10)
			for _, figure := range figures {
				perNode[nodes] = append(perNode[nodes], float64(figure)/float64(nodes))
			}
		})
	}
	for i, small := range perNode[few] {
		NewWithT(t).Expect(perNode[many][i]).To(BeNumerically("<", 1.1*small), "figure %d, for each node", i)
	}
}

func TestANetworkThatQueuesAtAnyRateIsNeitherFailedNorPassed(t *testing.T) {
	g, found := NewWithT(t), sweepThree(t, is(&simulation{overloadedAtAnyRate: true}))
	g.Expect(found.Sweep.Faults).To(BeEmpty())
	g.Expect(outcomes(found)).To(HaveEach(report.Inconclusive))
}

func TestUnderANetworkPolicyTheSweepStartsAtTheLoweredRate(t *testing.T) {
	g := NewWithT(t)
	found := sweepThree(t, is(&simulation{overloaded: true, configure: func(s *Sweep) { s.Isolated = true }}))
	g.Expect(outcomes(found)).To(HaveEach(report.Passed))
	g.Expect(report.Sum(found.Sweep.Paths).Excused).To(BeZero())
	g.Expect(found.Sweep.NotTried).To(ContainElement(ContainSubstring("lowered rate")))
}

func TestEveryProtocolSizeAndPortGoesThroughAServiceBeforeTheBackendsAreReady(t *testing.T) {
	inBubble(t, "healthy", func(t *testing.T) {
		firstTries := map[pathKey]float64{}
		for _, p := range (&simulation{configure: withPort}).sweep(t, 3, 1).Sweep.Paths {
			firstTries[keyOf(p)] = p.FirstTry
		}
		for _, kind := range []report.PathKind{report.ServicePath, report.NodeServicePath} {
			toBackends := firstTries[pathKey{kind, "n0", "n1", tcpVariant}]
			for _, variant := range []string{tcpToMainPod, udpToMainPod, tcpLarge, udpLarge, portPrefix + "5878"} {
				NewWithT(t).Expect(firstTries).To(HaveKeyWithValue(pathKey{kind, "n0", "n1", variant},
					BeNumerically("<", toBackends-1)))
			}
		}
	})
}
