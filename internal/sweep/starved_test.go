package sweep

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"probe-conformance/internal/report"
)

func TestALackOfCPUExplainsLatenessAndNotMuchLoss(t *testing.T) {
	for name, c := range map[string]struct {
		path      report.Path
		endsBadly bool
		want      report.Outcome
	}{
		"slow answers":             {report.Path{To: "busy", Slow: 9}, false, report.Inconclusive},
		"slow answers elsewhere":   {report.Path{To: "idle", Slow: 9}, false, report.Failed},
		"slow answers, one stall":  {report.Path{To: "stalled once", Slow: 9}, false, report.Inconclusive},
		"always slow, one stall":   {report.Path{To: "stalled once", Slow: 190}, false, report.Failed},
		"lost tries, one stall":    {report.Path{To: "stalled once", Lost: 9}, false, report.Failed},
		"a Service that is late":   {report.Path{From: "busy", Wrong: 17}, false, report.Inconclusive},
		"one that never follows":   {report.Path{From: "busy", Wrong: 17}, true, report.Failed},
		"a quarter of tries lost":  {report.Path{From: "busy", Lost: 50}, false, report.Failed},
		"a path with no bad tries": {report.Path{From: "busy"}, false, report.Passed},
	} {
		c.path.Kind, c.path.Tries = report.ServicePath, 200
		f := finding{Path: c.path, endsBadly: c.endsBadly}
		f.doubtIfStarved(map[string]int{"busy": starvedStalls, "stalled once": 1})
		NewWithT(t).Expect(f.Outcome()).To(Equal(c.want), name)
	}
}

func TestAServiceThatStartsLateOnAStarvedNodeIsInconclusiveHoweverStallsDivideTheWait(t *testing.T) {
	began := time.Now()
	stall := excuses{{from: began, until: began.Add(2 * time.Second), why: "no CPU"}}
	for worksFrom, want := range map[int]report.Outcome{25: report.Inconclusive, 99: report.Failed} {
		var h history
		for second := range 50 {
			one := try{at: began.Add(time.Duration(second) * time.Second)}
			if second < worksFrom {
				one.result = refused
			}
			h.add(one, 0)
		}
		path := report.Path{Kind: report.NodeServicePath, From: "busy"}
		f := new(Sweep).count(path, &h, stall, func(one try) result { return one.result })
		f.doubtIfStarved(map[string]int{"busy": starvedStalls})
		NewWithT(t).Expect(f.Outcome()).To(Equal(want), "works from %d s", worksFrom)
	}
}
