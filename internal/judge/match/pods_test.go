package match

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	. "probe-conformance/fixtures"
	"probe-conformance/internal/judge/historytest"
	"probe-conformance/internal/judge/model"
	"probe-conformance/internal/judge/symptom"
	"probe-conformance/internal/judge/timeline"
	_ "probe-conformance/tools/seeded"
)

// testPod has every kind of probe, each with a period of 1 s and a timeout of 2 s.
func testPod(options ...Option) *corev1.Pod {
	probes := []Option{
		HTTP(Startup).Timeout(2), HTTP(Liveness).Timeout(2).FailureThreshold(3), HTTP(Readiness).Timeout(2),
	}
	return Pod("web", append(probes, options...)...)
}

// play returns the view of a script. historytest.Play explains the scripts.
func play(pod *corev1.Pod, boot int, script string) PodView {
	history := historytest.Play(pod, script)
	return PodView{Pod: history.Pods[0], Container: App, Boot: boot, Since: history.Since, Now: history.Ended}
}

// outcome is the status that a check must give, and the symptom if that status fails the spec.
type outcome struct {
	status  Status
	symptom string
}

var (
	held       = outcome{status: Holds}
	notProven  = outcome{status: Unproven}
	untestable = outcome{status: Untestable}
)

func overdue(symptom string) outcome   { return outcome{Overdue, symptom} }
func violation(symptom string) outcome { return outcome{Violated, symptom} }

func outcomeOf(finding Finding) outcome {
	if !finding.Fails() {
		return outcome{status: finding.Status}
	}
	return outcome{finding.Status, finding.Symptom}
}

// Beginnings of scripts.
const (
	up         = "boot, startup passes, started, "
	serving    = up + "readiness passes, ready, "
	restarted  = serving + "sigterm, exit 1, "
	lateStatus = restarted + "unreported boot, "
)

// The IDs are written out because saved reports have them. A test that fails on one shows a broken baseline.
var podCases = []struct {
	matcher PodMatcher
	id      string
	pod     *corev1.Pod // testPod() if nil
	boot    int
	scripts map[string]outcome
}{
	{matcher: BeReady(), id: "be:ready", scripts: map[string]outcome{
		serving:                     held,
		up + "readiness passes":     notProven,
		up + "readiness passes x15": overdue(symptom.StayedUnready),
		up + "ready":                notProven,
		up + "ready, wait 15s":      violation(symptom.BecameReady),
		up + "ready, readiness fails x2, readiness passes": violation(symptom.BecameReady),
	}},
	{matcher: BeReady(), id: "be:ready", boot: 2, scripts: map[string]outcome{
		serving:             notProven,
		restarted + serving: held,
	}},
	{matcher: BeReady(), id: "be:ready", pod: Pod("web"), scripts: map[string]outcome{"boot, ready": held}},
	{matcher: BeReady(), id: "be:ready", pod: testPod(Container("other")), scripts: map[string]outcome{
		up + "ready, wait 15s": overdue(symptom.BecameReady),
	}},
	{matcher: BeUnready(), id: "be:unready", scripts: map[string]outcome{
		serving + "readiness fails, unready": held,
		serving + "readiness fails x15":      overdue(symptom.StayedReady),
		serving + "exit 1, ended 1":          notProven,
	}},
	{matcher: BeStarted(), id: "be:started", scripts: map[string]outcome{
		up:                               held,
		"boot, startup passes, wait 15s": overdue(symptom.StayedNotStarted),
	}},
	{matcher: BeMarkedUnready(), id: "marked-unready", scripts: map[string]outcome{
		serving + "unready": held,
		serving:             overdue(symptom.StayedReady),
	}},
	{matcher: Stay(Unready, 2, Readiness), id: "stay:unready", scripts: map[string]outcome{
		up + "assert, readiness fails x2":                  held,
		up + "readiness fails x3, assert, readiness fails": notProven,
		up + "assert, readiness fails, ready, unready":     violation(symptom.BecameReady),
		up + "assert, readiness fails, sigterm":            violation(symptom.Restarted),
	}},
	{matcher: NeverHaveBeenReady(), id: "always:unready", boot: 2, scripts: map[string]outcome{
		restarted + "boot":                 held,
		serving:                            notProven,
		restarted + "boot, ready, unready": violation(symptom.BecameReady),
	}},
	{matcher: NeverHaveStarted(), id: "always:not-started", scripts: map[string]outcome{
		"boot, startup fails": held,
		"":                    notProven,
		"boot, started":       violation(symptom.BecameStarted),
	}},
	{matcher: HaveStayedReady(), id: "always:ready", scripts: map[string]outcome{
		serving + "readiness passes": held,
		up:                           notProven,
		serving + "unready, ready":   violation(symptom.BecameUnready),
	}},
	{matcher: HaveLostReadiness(), id: "lose-readiness", scripts: map[string]outcome{
		serving + "readiness fails, unready, ready": held,
		serving + "exit 1, ended 1":                 notProven,
		serving + "readiness fails x15":             overdue(symptom.StayedReady),
	}},
	{matcher: HaveCondition(corev1.PodReady, corev1.ConditionTrue, ""), id: "condition:Ready", scripts: map[string]outcome{
		serving:         held,
		up + "wait 15s": overdue(symptom.WrongCondition),
	}},

	{matcher: HaveBeenProbed(2, Liveness), id: "probed:liveness", scripts: map[string]outcome{
		up + "liveness passes, liveness fails": held,
		up + "wait 15s, liveness passes":       notProven,
		up + "readiness passes x15":            overdue(symptom.ProbesMissing),
	}},
	{matcher: BeProbedAgain(1, Liveness), id: "probed-again:liveness", scripts: map[string]outcome{
		up + "assert, liveness passes":           held,
		up + "liveness passes, assert, wait 15s": overdue(symptom.ProbesMissing),
	}},
	{matcher: HaveFailed(2, Startup), id: "failed-probes:startup", scripts: map[string]outcome{
		"boot, startup fails, startup passes in 3s":     held,
		"boot, startup fails, startup passes, wait 15s": overdue(symptom.ProbesMissing),
	}},
	{matcher: NotHaveBeenProbed(Liveness), id: "not-probed:liveness", scripts: map[string]outcome{
		"boot, startup fails":   held,
		"":                      notProven,
		"boot, liveness passes": violation("unexpected-liveness"),
	}},
	{matcher: NotHaveBeenProbed(Liveness), id: "not-probed:liveness", boot: 2, scripts: map[string]outcome{
		lateStatus + "liveness passes x3, reported": held,
		lateStatus + "liveness passes x4, reported": notProven,
		restarted + "boot, liveness passes":         violation("unexpected-liveness"),
	}},
	{matcher: BeHeldByStartup(1), id: "held-by-startup", boot: 2, scripts: map[string]outcome{
		restarted + "boot, startup fails":                          held,
		restarted + "boot, startup port closed, wait 1s":           held,
		lateStatus + "liveness passes x3, reported, startup fails": held,
		lateStatus + "liveness passes x4, reported, startup fails": notProven,
		lateStatus + "liveness passes x4, started":                 violation(symptom.BecameStarted),
		restarted + "boot, wait 1s":                                notProven,
		restarted + "boot, wait 15s":                               overdue(symptom.ProbesMissing),
		restarted + "boot, liveness passes x3":                     violation(symptom.ProbedBeforeStartup),
		restarted + "boot, readiness passes, startup fails":        violation(symptom.ProbedBeforeStartup),
		restarted + "boot, started, startup fails":                 violation(symptom.BecameStarted),
		restarted + "boot, ready, startup fails":                   violation(symptom.BecameReady),
	}},
	{matcher: HavePassedStartupOnce(), id: "passed-once:startup", scripts: map[string]outcome{
		up + "liveness passes x2": held,
		"boot, startup fails":     notProven,
		up + "startup passes":     violation("unexpected-startup"),
	}},
	{matcher: StopBeingProbed(Liveness, 2, Readiness), id: "probes-stop:liveness", scripts: map[string]outcome{
		up + "assert, liveness passes, readiness passes x2": held,
		up + "assert, wait 2s":                              notProven,
		up + "assert, liveness passes x5":                   violation("unexpected-liveness"),
	}},
	{matcher: HaveBeenAbandoned(Readiness), id: "abandoned:readiness", scripts: map[string]outcome{
		up + "readiness passes in 5s, readiness abandoned 2s": held,
		up + "readiness passes in 5s, wait 15s":               overdue(symptom.NotCutOff),
	}},
	{matcher: HaveBeenAsked(Liveness, WithHeader("Accept")), id: "request:liveness", scripts: map[string]outcome{
		up + "liveness passes": held,
		up:                     notProven,
		up + "wait 15s":        overdue(symptom.ProbesMissing),
	}},
	{matcher: HaveUsedNewConnections(1, Liveness), id: "new-connections", scripts: map[string]outcome{
		up + "liveness passes":    held,
		up + "liveness passes x2": violation(symptom.ConnectionReused), // a script's probes all have the same source
	}},

	{matcher: NeverHaveRun(), id: "never-run", scripts: map[string]outcome{
		"":     held,
		"boot": violation(symptom.LaunchedEarly),
	}},
	{
		matcher: BeLaunchedOnceCompleted("setup"), id: "launched-after-init", pod: Pod("web", Init("setup", time.Second)),
		scripts: map[string]outcome{
			"setup: boot, setup: exit 0, boot":          held,
			"setup: boot, setup: exit 0":                notProven,
			"setup: boot, boot, wait 1s, setup: exit 0": violation(symptom.LaunchedEarly),
		},
	},
	{
		matcher: BeLaunchedAfter("side"), id: "launched-after-sidecar", pod: Pod("web", Sidecar("side", HTTP(Startup))),
		scripts: map[string]outcome{
			"side: boot, side: startup passes, boot":     held,
			"side: boot, side: startup passes":           notProven,
			"side: boot, side: startup passes, wait 15s": overdue(symptom.NeverLaunched),
		},
	},
	{matcher: NeverHaveRestarted(), id: "never-restarted", scripts: map[string]outcome{
		up:                  held,
		up + "exit 1, boot": notProven,
		up + "sigterm":      violation(symptom.Restarted),
	}},
	{matcher: Survive(2, Liveness), id: "survive:liveness", scripts: map[string]outcome{
		up + "assert, liveness passes x2":                  held,
		up + "liveness passes x2, assert, liveness passes": notProven,
		up + "assert, liveness passes x2, sigterm":         violation(symptom.Restarted),
	}},
	{matcher: NotHaveBeenStopped(), id: "not-stopped", scripts: map[string]outcome{
		up:             held,
		up + "sigterm": violation(symptom.StoppedEarly),
	}},
	{matcher: BeKilledBy(Liveness), id: "killed-by:liveness", boot: 1, scripts: map[string]outcome{
		up + "liveness fails x3, sigterm":         held,
		up + "liveness fails x3":                  notProven,
		up + "liveness fails, exit 1, boot":       notProven,
		up + "liveness fails x15":                 overdue(symptom.NotKilled),
		up + "liveness fails x3, ended 137, boot": violation(symptom.NoSigterm),
	}},
	{matcher: BeKilledAtThreshold(Liveness), id: "killed-at-threshold:liveness", boot: 1, scripts: map[string]outcome{
		up + "liveness fails x2, liveness passes, liveness fails x3, sigterm": held,
		up + "liveness fails x2, liveness passes in 3s, wait 2s, sigterm":     held,
		up + "liveness fails x3":                              notProven,
		up + "liveness fails x3, wait 15s":                    overdue(symptom.NotKilled),
		up + "liveness fails x2, wait 5s, sigterm":            violation(symptom.KilledEarly),
		up + "liveness passes in 1500ms x3, wait 2s, sigterm": violation(symptom.KilledEarly),
		up + "liveness fails x4":                              violation(symptom.KilledLate),
	}},
	{
		matcher: BeKilledBeforeThreshold(Liveness), id: "killed-before-threshold:liveness", boot: 2,
		pod: Pod("web", HTTP(Liveness).FailureThreshold(8)),
		scripts: map[string]outcome{
			"boot, liveness fails x2, exit 1, boot, liveness fails x5, sigterm": held,
			"boot, liveness fails x2, exit 1, boot, liveness fails x8":          violation(symptom.KilledLate),
			"boot, liveness fails x2, exit 1, wait 6s, boot, liveness fails x8": untestable,
		},
	},
	{matcher: BeReplaced(), id: "replaced", boot: 1, scripts: map[string]outcome{
		restarted + "boot":                  held,
		restarted + "ended 1, wait 25s":     notProven,
		restarted + "ended 1, wait 35s":     overdue(symptom.NotRestarted),
		restarted + "ended 1, phase Failed": violation(symptom.NotRestarted),
		up + "liveness fails x15":           overdue(symptom.NotKilled),
	}},
	{matcher: End(corev1.PodFailed), id: "pod-ends", scripts: map[string]outcome{
		restarted + "ended 1, phase Failed": held,
		restarted + "ended 1":               overdue(symptom.WrongPhase),
		restarted + "boot":                  violation(symptom.Restarted),
	}},
	{matcher: BackOff(), id: "back-off", scripts: map[string]outcome{
		restarted + "ended 1, back-off":     held,
		restarted:                           notProven,
		restarted + "ended 1, phase Failed": violation(symptom.NotRestarted),
		strings.Repeat(restarted, 5):        violation(symptom.NoBackOff),
	}},

	{matcher: Keep(model.InitialDelay, Liveness), id: "keep:model/initial-delay", pod: Pod("web", HTTP(Liveness).Delay(3)),
		scripts: map[string]outcome{
			"boot, started, wait 2s, liveness passes":  held,
			"boot, started, wait 1s":                   notProven,
			"boot, started, wait 6s, liveness passes":  notProven, // late, but within the limit
			"boot, started, wait 1s, liveness passes":  violation(symptom.ProbedEarly),
			"boot, started, wait 12s, liveness passes": violation(symptom.ProbedLate),
		}},
	{matcher: HaveBeenProbedBetweenPeriods(Readiness), id: "extra-probe:readiness", scripts: map[string]outcome{
		up + "readiness fails, and readiness fails": held,
		up + "readiness fails x15":                  overdue(symptom.ProbesMissing),
	}},
	{matcher: NeverOverlap(2, Liveness), id: "no-overlap:liveness", scripts: map[string]outcome{
		up + "liveness passes in 1500ms, wait 1s, liveness passes": held,
		up + "liveness passes in 1500ms x2":                        violation(symptom.Overlap),
	}},
	{
		matcher: BeProbedSoonAfterStartup(Readiness, 2*time.Second), id: "probed-after-startup:readiness",
		scripts: map[string]outcome{
			up + "wait 1s, readiness passes": held,
			up + "wait 1s":                   notProven,
			up + "wait 3s":                   violation(symptom.ProbedLate),
		},
	},
	{matcher: OutliveTermBy(3 * time.Second), id: "outlive-sigterm", scripts: map[string]outcome{
		"boot, sigterm, wait 3s":            held,
		"boot, sigterm, wait 1s":            notProven,
		"boot, sigterm, wait 1s, ended 137": overdue(symptom.GraceTooShort),
	}},
	{matcher: BeHeldByPostStart(), id: "held-by-post-start", pod: Pod("web", HTTP(Startup)), scripts: map[string]outcome{
		"boot, poststart passes in 3s, wait 3s, startup passes, started, ready": held,
		"boot, poststart passes in 3s, startup passes, started, ready":          violation(symptom.ProbedEarly),
		up + "ready, wait 15s": overdue(symptom.HookSkipped),
	}},

	{matcher: BeReported(Ready, 1), id: "reported:ready:1", scripts: map[string]outcome{
		"boot, ended 137, boot, ready":           held,
		"boot, ready":                            overdue(symptom.NotRestarted),
		"boot, ended 137, boot":                  overdue(symptom.StayedUnready),
		"boot, ended 137, boot, ended 137, boot": violation(symptom.Restarted),
		"boot, ended 137, boot, ended 1, boot":   untestable,
	}},
	{matcher: BeReportedFor(Unstarted, 2*time.Second), id: "stay-reported:not-started", scripts: map[string]outcome{
		"boot, assert, wait 3s":          held,
		"boot, wait 3s, assert, wait 1s": notProven,
		"boot, assert, wait 1s, started": violation(symptom.BecameStarted),
		"boot, assert, ended 0, boot":    violation(symptom.Restarted),
	}},
}

func TestPodMatchers(t *testing.T) {
	for _, c := range podCases {
		pod := c.pod
		if pod == nil {
			pod = testPod()
		}
		cases := map[string]check{}
		for script, want := range c.scripts {
			cases[script] = check{c.matcher.Check(play(pod, c.boot, script)), want}
		}
		verify(t, c.matcher.ID, c.id, cases)
	}
}

// check is a finding, and the outcome that it should have.
type check struct {
	got  Finding
	want outcome
}

// verify compares one matcher's ID and findings with what they should be.
func verify(t *testing.T, gotID, wantID string, cases map[string]check) {
	t.Helper()
	if gotID != wantID {
		t.Errorf("the matcher's ID is %q, but saved reports have %q", gotID, wantID)
	}
	for name, c := range cases {
		if got := outcomeOf(c.got); got != c.want {
			t.Errorf("%s on %q: got %v (%s), want %v", gotID, name, got, c.got.Seen, c.want)
		}
		if c.got.Status != Holds && c.got.Seen == "" {
			t.Errorf("%s on %q does not say what it saw", gotID, name)
		}
	}
}

func TestEachRequirementLooksAtItsOwnPartOfTheRequest(t *testing.T) {
	view := play(testPod(), 0, up+"liveness passes")
	request := view.probes(Liveness)[0].Request
	request.Target, request.Method, request.Version, request.Host = "/health?q", "GET", "HTTP/1.1", "example"
	request.Headers = map[string][]string{"Accept": {"a", "b"}, "User-Agent": {"kube-probe/1.34"}}
	request.Local, request.Args, request.Env, request.Dir = "[::1]:80", []string{"a b"}, []string{"B=2", "A=1"}, "/work"
	for _, c := range []struct{ met, unmet Requirement }{
		{WithTarget("/health?q"), WithTarget("/health")},
		{WithMethod("GET"), WithMethod("HEAD")},
		{WithVersion("HTTP/1.1"), WithVersion("HTTP/2.0")},
		{WithHost("example"), WithHost("other")},
		{WithHeader("accept", "a", "b"), WithHeader("Accept", "b", "a")},
		{WithHeader("Cookie"), WithHeader("Accept")},
		{WithHeaderPrefix("User-Agent", "kube-probe/1.34"), WithHeaderPrefix("User-Agent", "kube-probe/1.3")},
		{AtAddress("::1"), AtAddress("127.0.0.1")},
		{WithArgs("a b"), WithArgs("a", "b")},
		{WithEnv("A=1", "B=2"), WithEnv("A=1")},
		{InDirectory("/work"), InDirectory("/")},
	} {
		g := gomega.NewWithT(t)
		g.Expect(outcomeOf(HaveBeenAsked(Liveness, c.met).Check(view))).To(gomega.Equal(held), c.met.want)
		unmet := HaveBeenAsked(Liveness, c.met, c.unmet).Check(view)
		g.Expect(outcomeOf(unmet)).To(gomega.Equal(violation(symptom.WrongRequest)), c.unmet.want)
	}
}

func TestAReplacementMustKeepThePodsAddress(t *testing.T) {
	view := play(testPod(), 1, restarted+"boot")
	for _, state := range view.Pod.States {
		state.Status.PodIP = fmt.Sprint("10.0.0.", view.status(state).Boot())
	}
	gomega.NewWithT(t).Expect(outcomeOf(BeReplaced().Check(view))).To(gomega.Equal(violation(symptom.PodRecreated)))
}

func TestAChangeOfReadinessThatNoStatusShowsIsSeenByItsTime(t *testing.T) {
	view := play(testPod(), 0, serving+"readiness fails, unready, readiness passes, ready")
	n := len(view.Pod.States)
	view.WholePod, view.Pod.States = true, slices.Delete(view.Pod.States, n-2, n-1)

	g := gomega.NewWithT(t)
	g.Expect(HaveStayedReady().Check(view).Status).To(gomega.Equal(Violated))
	g.Expect(HaveLostReadiness().Check(view).Status).To(gomega.Equal(Holds))
}

func TestARestartOfTheKubeletDoesNotExcuseAnotherStartupProbe(t *testing.T) {
	view := play(testPod(), 0, up+"wait 2s, assert, wait 2s, startup passes")
	view.Context = timeline.Record{Restarts: []time.Time{view.Since}}
	gomega.NewWithT(t).Expect(HavePassedStartupOnce().Check(view).Status).To(gomega.Equal(Violated))
}

func anyMatcher() *rapid.Generator[PodMatcher] {
	var matchers []PodMatcher
	for _, c := range podCases {
		// The others need a sidecar, or look only at the status.
		if !slices.Contains([]string{"launched-after-sidecar", "marked-unready", "reported:ready:1"}, c.id) {
			matchers = append(matchers, c.matcher)
		}
	}
	return rapid.SampledFrom(matchers)
}

// anyScript draws from the events of a container that keeps running, and from any more that are given.
func anyScript(more ...string) *rapid.Generator[string] {
	events := rapid.SampledFrom(append([]string{
		"startup passes", "startup fails", "liveness passes", "liveness fails", "readiness passes", "readiness fails",
		"started", "ready", "unready", "wait 4s", "assert",
	}, more...))
	return rapid.Map(rapid.SliceOfN(events, 0, 30), func(list []string) string {
		return "boot, " + strings.Join(list, ", ")
	})
}

func TestAGapInTheJournalNeverGivesAVerdict(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		script := anyScript("boot", "unreported boot", "sigterm", "exit 1", "ended 1").Draw(t, "script")
		view := play(testPod(), rapid.IntRange(0, 2).Draw(t, "boot"), script)
		matcher, g := anyMatcher().Draw(t, "matcher"), gomega.NewWithT(t)
		if finding := matcher.Check(view); finding.Status != Holds {
			g.Expect(finding.Seen).NotTo(gomega.BeEmpty())
		}

		journal := view.journal()
		journal.Gap = true
		view.Pod.Journals[App] = journal
		g.Expect(matcher.Check(view).Status).To(gomega.Equal(Untestable))
	})
}

func TestNothingIsOverdueWhileTheWitnessIsSilent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		view := play(testPod(), 1, anyScript().Draw(t, "script"))
		view.Now = view.Now.Add(time.Minute)

		gomega.NewWithT(t).Expect(anyMatcher().Draw(t, "matcher").Check(view).Status).NotTo(gomega.Equal(Overdue))
	})
}

func TestOnlyAKillAtExactlyTheThresholdHolds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		threshold, failures := rapid.IntRange(1, 6).Draw(t, "threshold"), rapid.IntRange(0, 8).Draw(t, "failures")
		script := "boot, started, "
		for _, harmless := range rapid.SliceOfN(rapid.IntRange(0, threshold-1), 0, 3).Draw(t, "shorter runs") {
			script += strings.Repeat("liveness fails, ", harmless) + "liveness passes, "
		}
		script += strings.Repeat("liveness fails, ", failures) + "sigterm"

		want := held
		if failures < threshold {
			want = violation(symptom.KilledEarly)
		} else if failures > threshold {
			want = violation(symptom.KilledLate)
		}
		view := play(Pod("web", HTTP(Liveness).FailureThreshold(int32(threshold))), 1, script)
		gomega.NewWithT(t).Expect(outcomeOf(BeKilledAtThreshold(Liveness).Check(view))).To(gomega.Equal(want))
	})
}
