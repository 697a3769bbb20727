package match

import (
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"probe-conformance/internal/judge/model"
	"probe-conformance/internal/witness/wire"
)

func TestPodMatchersOnGoodAndBadHistories(t *testing.T) {
	long := func(letter string) string { return strings.Repeat(letter, 15) }
	for _, c := range []struct {
		matcher PodMatcher
		boot    int
		want    map[string]Status
	}{
		{BeReady(), 0, map[string]Status{"BR+": Holds, "BRR": Unproven, "B+rrrR": Violated, "B+": Unproven, "B+" + long("."): Overdue, "B" + long("R"): Overdue, "B" + long("."): Overdue}},
		{BeUnready(), 0, map[string]Status{"BR+r-": Holds, "BR+" + long("r"): Overdue, "BR+X_": Unproven}},
		{BeReady(), 2, map[string]Status{"BR+": Unproven, "BR+XBR+": Holds}},
		{Stay(Unready, 2, wire.Readiness), 0, map[string]Status{"Br|rr": Holds, "Brrr|r": Unproven, "Br|r+r-r": Violated, "B+|r-r": Violated, "Br|rTX": Violated}},
		{NeverHaveBeenReady(), 0, map[string]Status{"Brr": Holds, "B+-rr": Violated}},
		{NeverHaveBeenReady(), 2, map[string]Status{"BR+XBr": Holds, "BR+": Unproven, "BR+XB+": Violated}},
		{HaveStayedReady(), 0, map[string]Status{"Br-R+R": Holds, "BR+-+": Violated, "Br": Unproven}},
		{HaveLostReadiness(), 0, map[string]Status{"BR+r-R+": Holds, "BR+X_": Unproven, "BR+" + long("r"): Overdue}},
		{HaveBeenProbed(2, wire.Liveness), 0, map[string]Status{"BLl": Holds, "BL": Unproven, "B" + long("R"): Overdue, "B" + long(".") + "L": Unproven}},
		{NotHaveBeenProbed(wire.Liveness), 1, map[string]Status{"Bss": Holds, "BsL": Violated}},
		{NotHaveBeenProbed(wire.Liveness), 2, map[string]Status{"BLLXBLs": Holds, "BXBLLs": Violated, "BL": Unproven}},
		{NotHaveBeenProbed(wire.Readiness), 2, map[string]Status{
			"BR+TXbRR-": Holds, "BR+TXbRR": Unproven, "BR+TXbRRRR-": Unproven, "BR+TXbR-R": Violated, "BR+TXbRR-R": Violated,
		}},
		{BeHeldByStartup(1), 2, map[string]Status{"BS^llTXbRRR-s": Holds, "BS^llTXbRRRR-s": Unproven, "BS^llTXbRR-Rs": Violated}},
		{BeHeldByStartup(1), 2, map[string]Status{"BS^llTXbLLLLL.": Unproven, "BS^llTXbLLLLL.^": Violated, "BS^llTXbLLLLL.^s": Violated}},
		{BeHeldByStartup(1), 2, map[string]Status{
			"BS^llTXBs": Holds, "BS^llTXBLs": Holds, "BS^llTXBRs": Holds, "BS^llTXB.": Unproven,
			"BS^llTXBLLL": Violated, "BS^llTXBLLs": Violated, "BS^llTXB^s": Violated, "BS^llTXB+s": Violated, "BS^llTXB" + long("."): Overdue,
		}},
		{HavePassedOnce(wire.Startup), 0, map[string]Status{"BsSLL": Holds, "BsSLs": Violated, "Bs": Unproven}},
		{StopBeingProbed(wire.Liveness, 2, wire.Readiness), 0, map[string]Status{"BLR|LRR": Holds, "B|LRLRLRLRLR": Violated, "BL|": Unproven}},
		{Survive(2, wire.Liveness), 0, map[string]Status{"B|LL": Holds, "BLL|L": Unproven, "B|LLT": Violated, "B|LXBLL": Unproven}},
		{BeKilledBy(wire.Liveness), 1, map[string]Status{"BllT": Holds, "Bll": Unproven, "B" + long("l"): Overdue, "Bll9B": Violated}},
		{BeKilledAfter(3, wire.Liveness), 1, map[string]Status{"BllLlllT": Holds, "BllLlT": Violated, "Bllll": Violated, "Blll": Unproven, "BLLLT": Violated}},
		{BeKilledBefore(6, wire.Liveness), 2, map[string]Status{
			"BllXBlT": Holds, "BllXBllllll": Violated, "BllX.Bllllll": Violated, "BllX..Bllllll": Untestable, "BllX..BlT": Holds,
		}},
		{BeReplaced(), 1, map[string]Status{"BlTXB": Holds, "BlTX_": Unproven, "B" + long("l"): Overdue}},

		{OutliveTermBy(3 * time.Second), 0, map[string]Status{"BT...": Holds, "BT.": Unproven, "BT.9": Overdue}},

		{BeProbedSoonAfterStartup(wire.Readiness, 2*time.Second), 0, map[string]Status{"BS.R": Holds, "BS.": Unproven, "BS...": Violated}},
		{HaveBeenAsked(wire.Liveness, WithTarget("/health"), WithHeader("Accept")), 0, map[string]Status{"BL": Holds, "B": Unproven}},
		{HaveBeenAsked(wire.Liveness, WithTarget("/health?q")), 0, map[string]Status{"BL": Violated}},
		{HaveBeenAsked(wire.Liveness, WithHeader("Accept", "*/*")), 0, map[string]Status{"BL": Violated}},
		{BeReported(Ready, 0), 0, map[string]Status{"B+": Holds, "B": Overdue, "B+_": Unproven, "B+9B+": Violated}},
		{BeReported(Ready, 1), 0, map[string]Status{"B+_B+": Holds, "B+": Overdue, "B+_B": Overdue, "B_B_B+": Violated}},
		{BeReportedFor(Unstarted, 2*time.Second), 0, map[string]Status{"B|...": Holds, "B...|.": Unproven, "B|.^..": Violated, "B|_B...": Violated}},
		{NotHaveBeenStopped(), 0, map[string]Status{"BL": Holds, "BLT": Violated}},
		{BackOff(), 0, map[string]Status{"BlTX": Unproven, "BlTX_F": Violated, strings.Repeat("BlTX", 5): Violated}},
	} {
		for script, want := range c.want {
			if got := c.matcher.Check(history(script, c.boot)); got.Status != want {
				t.Errorf("%s, on boot %d of %q: status %d, want %d (%s)", c.matcher.Want, c.boot, script, got.Status, want, got.Seen)
			}
		}
	}
}

func TestTheStartupBugIsExplained(t *testing.T) {
	finding := BeHeldByStartup(1).Check(history("BS^llTXBLLL", 2))

	g := NewWithT(t)
	g.Expect(finding.Seen).To(Equal("the second container of web/app got 3 liveness probes and no startup probe before them"))
	g.Expect(finding.Evidence).To(HaveLen(3))
}

func TestAFlickerThatNoStatusShowsIsStillSeen(t *testing.T) {
	view := history("BR+r-R+", 0)
	view.WholePod, view.Pod.States = true, slices.Delete(view.Pod.States, 2, 3)

	g := NewWithT(t)
	g.Expect(HaveStayedReady().Check(view).Status).To(Equal(Violated))
	g.Expect(HaveLostReadiness().Check(view).Status).To(Equal(Holds))
}

func TestARuleHasToBePutToTheTest(t *testing.T) {
	for script, want := range map[string]Status{"B^..L": Holds, "B^.L": Violated, "B^.": Unproven, "B^.........L.": Unproven, "B^..............L.": Violated} {
		view := history(script, 1)
		container := &view.Pod.Requested.Containers[0]
		container.StartupProbe, container.ReadinessProbe = nil, nil
		container.LivenessProbe.InitialDelaySeconds, container.LivenessProbe.Exec.Command = 3, []string{wire.Binary, "exec", "liveness"}
		NewWithT(t).Expect(Keep(model.InitialDelay, wire.Liveness).Check(view).Status).To(Equal(want), script)
	}
}

func anyMatcher() *rapid.Generator[PodMatcher] {
	return rapid.SampledFrom([]PodMatcher{
		BeReady(), BeUnready(), BeStarted(), Stay(Ready, 2, wire.Readiness), HaveLostReadiness(), HaveFailed(2, wire.Startup), BeHeldByStartup(2),
		Survive(2, wire.Liveness), BeKilledBy(wire.Liveness), BeKilledAfter(2, wire.Liveness), BackOff(),
		NeverOverlap(2, wire.Liveness), BeProbedSoonAfterStartup(wire.Liveness, time.Second), HavePassedOnce(wire.Startup),
	})
}

func TestAGapInTheJournalIsNeverAVerdict(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		view := history(rapid.StringMatching(`B[BTX.slrSLR+^_|-]{0,30}`).Draw(t, "script"), rapid.IntRange(0, 2).Draw(t, "boot"))
		matcher := anyMatcher().Draw(t, "matcher")
		if finding := matcher.Check(view); finding.Status != Holds {
			NewWithT(t).Expect(finding.Seen).NotTo(BeEmpty())
		}

		journal := view.journal()
		journal.Add(wire.Entry{Seq: len(journal.Entries) + 2}, view.Now)
		view.Pod.Journals["app"] = journal
		NewWithT(t).Expect(matcher.Check(view).Status).To(Equal(Untestable))
	})
}

func TestNothingIsOverdueWhileTheWitnessIsSilent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		view := history(rapid.StringMatching(`B[.slrSLR+^|-]{0,40}`).Draw(t, "script"), 1)
		view.Now = view.Now.Add(time.Minute)

		NewWithT(t).Expect(anyMatcher().Draw(t, "matcher").Check(view).Status).NotTo(Equal(Overdue))
	})
}

func TestOnlyAKillAtExactlyTheThresholdHolds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		threshold, failures := rapid.IntRange(1, 6).Draw(t, "threshold"), rapid.IntRange(0, 8).Draw(t, "failures")
		script := "B" + rapid.StringMatching(`[lLR]{0,10}L`).Draw(t, "before") + strings.Repeat("lR", failures) + "T"

		want := map[bool]Status{true: Holds, false: Violated}[failures == threshold]
		NewWithT(t).Expect(BeKilledAfter(threshold, wire.Liveness).Check(history(script, 1)).Status).To(Equal(want))
	})
}
