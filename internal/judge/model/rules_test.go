package model_test

import (
	"slices"
	"testing"
	"time"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	. "probe-conformance/fixtures"
	"probe-conformance/internal/judge/historytest"
	"probe-conformance/internal/judge/model"
	"probe-conformance/internal/judge/symptom"
)

// ruleCase is a pod with two histories, of which one keeps a rule and the other breaks it.
// historytest.Play explains the scripts. Probes have a period of one second unless the pod says otherwise.
type ruleCase struct {
	name          string
	rule          model.Rule
	pod           *corev1.Pod
	keeps, breaks string
	symptom       string
}

func pod(options ...Option) *corev1.Pod { return Pod("web", options...) }

var (
	liveness  = HTTP(Liveness).FailureThreshold(2)
	readiness = HTTP(Readiness).SuccessThreshold(2).FailureThreshold(2)
	never     = RestartPolicy(corev1.RestartPolicyNever)
)

// killed is the beginning of a history in which the liveness probe has the container stopped.
const killed = "boot, started, ready, liveness passes, liveness fails x2, "

var ruleCases = []ruleCase{
	{
		name: "liveness waits for startup", rule: model.StartupFirst, pod: pod(HTTP(Startup), liveness),
		keeps:   "boot, startup fails, startup passes, started, ready, liveness passes",
		breaks:  "boot, startup fails, liveness passes, startup passes",
		symptom: symptom.ProbedBeforeStartup,
	},
	{
		name: "only a probe that comes before the restart is reported may be meant for the old container",
		rule: model.StartupFirst, pod: pod(HTTP(Startup), liveness),
		keeps:   "boot, startup passes, started, exit 1, unreported boot, liveness passes, reported, startup fails",
		breaks:  "boot, startup passes, started, exit 1, boot, liveness passes, startup fails",
		symptom: symptom.ProbedBeforeStartup,
	},
	{
		name: "startup stops once it has passed", rule: model.StartupOnce, pod: pod(HTTP(Startup)),
		keeps:   "boot, startup passes, started, ready, wait 3s",
		breaks:  "boot, startup passes, started, ready, startup passes",
		symptom: "unexpected-startup",
	},
	{
		name: "no startup probe between the pass and the status", rule: model.StartupOnce, pod: pod(HTTP(Startup)),
		keeps:   "boot, startup passes, startup passes, started, ready, wait 3s",
		breaks:  "boot, startup passes in 2s, wait 2s, and startup fails, started, ready, wait 3s",
		symptom: "unexpected-startup",
	},
	{
		name: "a pod that has ended is not ready, even for a moment", rule: model.Phase, pod: pod(never),
		keeps:   "boot, started, ready, exit 1, ended 1, phase Failed",
		breaks:  "boot, started, ready, phase Failed, exit 1, ended 1",
		symptom: symptom.ReadyWhenEnded,
	},
	{
		name: "an older status may overwrite readiness for a moment", rule: model.Ready, pod: pod(HTTP(Readiness).Period(9)),
		keeps:   "boot, started, readiness passes, ready, unready, wait 1600ms, ready",
		breaks:  "boot, started, readiness passes, ready, unready, wait 4s, ready",
		symptom: symptom.BecameUnready,
	},
	{
		name: "a ready pod is listed", rule: model.Endpoints, pod: pod(),
		keeps:   "boot, started, ready, endpoint ready, wait 20s",
		breaks:  "boot, started, ready, endpoint gone, wait 20s",
		symptom: symptom.MissingEndpoint,
	},
	{
		name: "no probe during the initial delay", rule: model.InitialDelay, pod: pod(liveness.Delay(5)),
		keeps:   "boot, started, ready, wait 4s, liveness passes",
		breaks:  "boot, started, ready, wait 2s, liveness passes",
		symptom: symptom.ProbedEarly,
	},
	{
		name: "a probe soon after the initial delay", rule: model.InitialDelay, pod: pod(liveness.Delay(5)),
		keeps:   "boot, started, ready, wait 5s, liveness passes",
		breaks:  "boot, started, ready, wait 11s, liveness passes",
		symptom: symptom.ProbedLate,
	},
	{
		name: "probes come a period apart", rule: model.Period, pod: pod(liveness.Period(2)),
		keeps: "boot, started, ready, liveness passes, wait 1s, liveness passes, wait 1s, liveness passes, " +
			"wait 1s, liveness passes, wait 1s",
		breaks:  "boot, started, ready, liveness passes x5",
		symptom: symptom.WrongPeriod,
	},
	{
		name: "probes go on", rule: model.KeepsProbing, pod: pod(liveness),
		keeps:   "boot, started, ready, liveness passes x3",
		breaks:  "boot, started, ready, liveness passes, wait 10s",
		symptom: symptom.ProbesMissing,
	},
	{
		name: "a slow probe is not waited for beyond the timeout", rule: model.Timeout, pod: pod(readiness.Timeout(1)),
		keeps: "boot, started, readiness passes in 5s, readiness abandoned 1s, " +
			"and readiness passes in 5s, readiness abandoned 1s",
		breaks: "boot, started, readiness passes in 5s, wait 1s, readiness abandoned 2s, " +
			"and readiness passes in 5s, wait 1s, readiness abandoned 2s",
		symptom: symptom.TimeoutTooLong,
	},
	{
		name: "a slow probe gets the whole timeout", rule: model.Timeout, pod: pod(readiness.Timeout(2)),
		keeps: "boot, started, readiness passes in 5s, wait 1s, readiness abandoned 2s, " +
			"and readiness passes in 5s, wait 1s, readiness abandoned 2s",
		breaks: "boot, started, readiness passes in 5s, readiness abandoned 1s, " +
			"and readiness passes in 5s, readiness abandoned 1s",
		symptom: symptom.TimeoutTooShort,
	},
	{
		name: "started only after the startup probe", rule: model.Started, pod: pod(HTTP(Startup)),
		keeps:   "boot, startup fails, startup passes, started, ready",
		breaks:  "boot, startup fails, started, startup fails",
		symptom: symptom.BecameStarted,
	},
	{
		name: "started soon after the startup probe", rule: model.Started, pod: pod(HTTP(Startup)),
		keeps:   "boot, startup passes, wait 3s, started, ready",
		breaks:  "boot, startup passes, wait 20s",
		symptom: symptom.StayedNotStarted,
	},
	{
		name: "ready takes successThreshold passes in a row", rule: model.Ready, pod: pod(readiness),
		keeps:   "boot, started, readiness passes x2, ready",
		breaks:  "boot, started, readiness passes, readiness fails, readiness passes, ready, readiness fails",
		symptom: symptom.BecameReady,
	},
	{
		name: "unready takes failureThreshold failures in a row", rule: model.Ready, pod: pod(readiness),
		keeps: "boot, started, readiness passes x2, ready, readiness fails x2, unready",
		breaks: "boot, started, readiness passes x2, ready, readiness passes, " +
			"readiness fails, unready, readiness passes",
		symptom: symptom.BecameUnready,
	},
	{
		name: "a status may be late, but not for ever", rule: model.Ready, pod: pod(readiness),
		keeps:   "boot, started, readiness passes x2, ready, readiness fails x5, unready",
		breaks:  "boot, started, readiness passes x2, ready, readiness fails x20",
		symptom: symptom.StayedReady,
	},
	{
		name: "the status has the exit code", rule: model.Ended, pod: pod(never),
		keeps:   "boot, started, ready, exit 3, ended 3",
		breaks:  "boot, started, ready, exit 3, ended 0",
		symptom: symptom.WrongExitCode,
	},
	{
		name: "an exit is reported", rule: model.Ended, pod: pod(never),
		keeps:   "boot, started, ready, exit 0, wait 3s, ended 0",
		breaks:  "boot, started, ready, exit 0, wait 20s",
		symptom: symptom.StillRunning,
	},
	{
		name: "a pod is ready only if all its containers are", rule: model.Conditions, pod: pod(Container("other")),
		keeps:   "boot, started, ready, other: boot, other: started, other: ready",
		breaks:  "boot, started, ready, other: boot, pod ready",
		symptom: symptom.BecameReady,
	},
	{
		name: "the phase follows the exit code", rule: model.Phase, pod: pod(never),
		keeps:   "boot, exit 1, ended 1, phase Failed",
		breaks:  "boot, exit 1, ended 1, phase Succeeded",
		symptom: symptom.WrongPhase,
	},
	{
		name: "an endpoint serves only once its pod is ready", rule: model.Endpoints, pod: pod(readiness),
		keeps:   "boot, started, endpoint unready, readiness passes x2, ready, endpoint ready, readiness passes x9",
		breaks:  "boot, started, endpoint ready, readiness fails x9",
		symptom: symptom.WrongEndpoint,
	},
	{
		name: "an endpoint follows its pod", rule: model.Endpoints, pod: pod(),
		keeps:   "boot, endpoint unready, started, ready, wait 3s, endpoint ready, wait 20s",
		breaks:  "boot, endpoint unready, started, ready, wait 23s",
		symptom: symptom.StaleEndpoint,
	},
	{
		name: "a container waits for a sidecar's startup probe", rule: model.LaunchOrder,
		pod:     pod(Sidecar("side", HTTP(Startup))),
		keeps:   "side: boot, side: startup fails, side: startup passes, side: started, side: ready, boot",
		breaks:  "side: boot, side: startup fails, boot, side: startup passes",
		symptom: symptom.LaunchedEarly,
	},
	{
		name: "no kill before the failure threshold", rule: model.Kill, pod: pod(liveness),
		keeps:   killed + "and sigterm",
		breaks:  "boot, started, ready, liveness passes, liveness fails, and sigterm",
		symptom: symptom.KilledEarly,
	},
	{
		name: "a probe that left no trace may have failed, but a pass resets the count", rule: model.Kill,
		pod:     pod(liveness),
		keeps:   "boot, started, ready, liveness passes, liveness fails, wait 1s, and sigterm",
		breaks:  "boot, started, ready, liveness passes, liveness fails, liveness passes, and sigterm",
		symptom: symptom.Restarted,
	},
	{
		name: "no more probes after the failure threshold", rule: model.Kill, pod: pod(liveness),
		keeps:   killed + "wait 2s, sigterm",
		breaks:  killed + "liveness fails, and sigterm",
		symptom: symptom.KilledLate,
	},
	{
		name: "SIGTERM comes before a replacement", rule: model.Graceful, pod: pod(liveness, Grace(2)),
		keeps:   killed + "sigterm, wait 2s, ended 137, boot",
		breaks:  killed + "ended 137, boot",
		symptom: symptom.NoSigterm,
	},
	{
		name: "the preStop hook comes before SIGTERM", rule: model.Graceful,
		pod:     pod(liveness, Hook(PreStop, Passing), Grace(30)),
		keeps:   killed + "prestop passes, sigterm",
		breaks:  killed + "sigterm",
		symptom: symptom.PreStopSkipped,
	},
	{
		name: "SIGKILL does not come early", rule: model.GracePeriod, pod: pod(liveness, Grace(8)),
		keeps:   killed + "sigterm, wait 8s, ended 137",
		breaks:  killed + "sigterm, wait 3s, ended 137",
		symptom: symptom.GraceTooShort,
	},
	{
		name: "a probe's own grace period wins", rule: model.GracePeriod, pod: pod(liveness.Grace(3), Grace(8)),
		keeps:   killed + "sigterm, wait 3s, ended 137",
		breaks:  killed + "sigterm, wait 8s, ended 137",
		symptom: symptom.GraceTooLong,
	},
	{
		name: "Always restarts after the back-off", rule: model.Restart, pod: pod(),
		keeps:   "boot, started, ready, exit 0, ended 0, wait 10s, boot",
		breaks:  "boot, started, ready, exit 0, ended 0, wait 45s",
		symptom: symptom.NotRestarted,
	},
	{
		name: "OnFailure restarts only after a failure", rule: model.Restart,
		pod:     pod(RestartPolicy(corev1.RestartPolicyOnFailure)),
		keeps:   "boot, exit 1, ended 1, boot",
		breaks:  "boot, exit 0, ended 0, boot",
		symptom: symptom.Restarted,
	},
}

func TestEachRuleIsKeptByOneHistoryAndBrokenByAnother(t *testing.T) {
	for _, c := range ruleCases {
		t.Run(c.rule.ID+": "+c.name, func(t *testing.T) {
			g := gomega.NewWithT(t)
			kept := model.Check(historytest.Play(c.pod, c.keeps).Record)
			g.Expect(kept).To(gomega.ContainElement(gomega.HaveField("Rule", c.rule)), "the rule was not tested")
			for _, f := range kept {
				g.Expect(f.Grade).To(gomega.Equal(model.Kept), "%s: %s", f.Rule.ID, f.Seen)
			}

			var broken []string
			for _, f := range model.Violations(historytest.Play(c.pod, c.breaks).Record) {
				broken = append(broken, f.Rule.ID+" "+f.Symptom)
			}
			g.Expect(broken).To(gomega.ContainElement(c.rule.ID + " " + c.symptom))
		})
	}
}

func TestEveryRuleHasACase(t *testing.T) {
	for _, rule := range model.Rules {
		if !slices.ContainsFunc(ruleCases, func(c ruleCase) bool { return c.rule == rule }) {
			t.Errorf("%s has no case: add one to ruleCases", rule.ID)
		}
	}
}

func TestATimeBetweenTheUsualAndTheLimitIsNeitherKeptNorBroken(t *testing.T) {
	for wait, want := range map[string]model.Grade{"4s": model.Kept, "10s": model.Noisy, "16s": model.Broken} {
		history := historytest.Play(pod(HTTP(Startup)), "boot, startup passes, wait "+wait+", started, ready")
		worst := slices.MaxFunc(model.Check(history.Record), func(a, b model.Finding) int { return int(a.Grade - b.Grade) })
		gomega.NewWithT(t).Expect(worst.Grade).To(gomega.Equal(want), "reported after %s", wait)
	}
}

func TestReadinessThatIsReportedLateIsStillJudgedByItsOwnTime(t *testing.T) {
	history := historytest.Play(pod(readiness), "boot, started, ready, readiness fails x2, readiness passes x2")
	states := history.Pods[0].States
	states[len(states)-1].At = history.Ended

	gomega.NewWithT(t).Expect(model.Violations(history.Record)).To(gomega.ConsistOf(
		gomega.HaveField("Seen", gomega.ContainSubstring("was ready before it had passed its readiness probe"))))
}

func TestInANewSandboxInitContainersRunAgainAndTheOthersWait(t *testing.T) {
	const script = "init: boot, init: exit 0, init: ended 0, boot, started, ready, sigterm, and exit 0, ended 0, " +
		"init: boot, wait 60s"
	record, g := historytest.Play(pod(Init("init", 0)), script).Record, gomega.NewWithT(t)
	record.Stops = []time.Time{record.Began.Add(3500 * time.Millisecond)}
	g.Expect(model.Violations(record)).To(gomega.ContainElements(
		gomega.HaveField("Symptom", symptom.Restarted), gomega.HaveField("Symptom", symptom.NotRestarted)))
	record.LostSandbox = true
	g.Expect(model.Violations(record)).NotTo(gomega.ContainElement(gomega.HaveField("Rule", model.Restart)))
}

func TestInANewSandboxOnlyLaterSidecarsMayLoseTheirRestartCount(t *testing.T) {
	const launch = "first: boot, first: started, first: ready, second: boot, second: started, second: ready, " +
		"boot, started, ready, "
	const script = launch + "sigterm, and exit 0, ended 0, second: sigterm, and second: exit 0, second: ended 0, " +
		"first: sigterm, and first: exit 0, first: ended 0, " + launch + "wait 1s"
	violations := func(uncounted int, lostSandbox bool) []model.Finding {
		record := historytest.Play(pod(Sidecar("first"), Sidecar("second")), script).Record
		record.Stops, record.LostSandbox = []time.Time{record.Began.Add(3500 * time.Millisecond)}, lostSandbox
		for _, state := range record.Pods[0].States {
			state.Status.InitContainerStatuses[uncounted].RestartCount = 0
		}
		return model.Violations(record)
	}
	g := gomega.NewWithT(t)
	uncounted := gomega.ContainElement(gomega.HaveField("Seen", gomega.ContainSubstring("restartCount stayed at 0")))
	g.Expect(violations(1, true)).To(gomega.BeEmpty())
	g.Expect(violations(1, false)).To(uncounted)
	g.Expect(violations(0, true)).To(uncounted)
}
