package hunt

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/witness/wire"
	_ "probe-conformance/tools/seeded"
)

func anyScenario(t *rapid.T, minor uint) Scenario {
	return draw(rapid.Uint64().Draw(t, "seed"), rapid.IntRange(1, 1000).Draw(t, "number"), minor)
}

func TestAGeneratedScenarioSuitsItsReleaseAndSurvivesItsFile(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, minor := NewWithT(t), rapid.UintRange(21, 37).Draw(t, "minor")
		s := anyScenario(t, minor)
		needed, _ := s.oldestRelease()
		g.Expect(needed).To(BeNumerically("<=", minor))
		g.Expect(Parse(s.Encode())).To(Equal(s))
		g.Expect(slices.Concat(s.Pod().Spec.Containers, s.Pod().Spec.InitContainers)).To(HaveLen(len(s.Containers)))
	})
}

func TestASeedDecidesTheScenarios(t *testing.T) {
	first := func(seed uint64) (scenarios []Scenario) {
		for q := newSequence(seed, 34); len(scenarios) < 5; {
			s, _ := q.next()
			scenarios = append(scenarios, s)
		}
		return scenarios
	}
	NewWithT(t).Expect(first(1)).To(And(Equal(first(1)), Not(ContainElement(first(2)[0]))))
}

func TestAHuntHasMorePairsThanPlainDraws(t *testing.T) {
	const scenarios = 300
	q, plain := newSequence(1, 34), map[pair]int{}
	for number := range scenarios {
		q.next()
		maps.Copy(plain, pairsOf(draw(1, number, 34)))
	}
	possible := len(possiblePairs(34))
	t.Logf("of %d pairs, plain draws have %d and a hunt %d", possible, len(plain), len(q.given))
	NewWithT(t).Expect(possible - len(q.given)).To(BeNumerically("<", (possible-len(plain))/2))
}

func TestAPairIsOfOneProbe(t *testing.T) {
	pairs := pairsOf(Scenario{Containers: []Container{{Name: "app", Probes: []Probe{
		{Role: wire.Startup, Handler: wire.HTTP, Answers: []Answer{Overrun}}, {Role: wire.Liveness, Handler: wire.HTTP},
	}}}})
	NewWithT(t).Expect(string(pairTable(pairs))).To(And(
		ContainSubstring("1  answer=overrun  role=startup\n"), Not(ContainSubstring("answer=overrun  role=liveness"))))
}

func TestShrinkingKeepsOnlyWhatMatters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := anyScenario(t, 34)
		s.container("c0").Probes = []Probe{{Role: wire.Liveness, Handler: wire.Exec, Delay: 3, Answers: []Answer{Pass, Fail}}}
		crash := Event{At: 9, Action: Crash, Container: "c0"}
		s = s.with(func(s *Scenario) {
			s.Events = append(slices.DeleteFunc(s.Events, func(e Event) bool { return e == crash }), crash)
		})

		small := shrink(s, func(s Scenario) bool {
			c := s.container("c0")
			return c != nil && len(c.Probes) > 0 && c.Probes[0].Handler == wire.Exec &&
				slices.Contains(c.Probes[0].Answers, Fail) &&
				slices.Contains(s.Events, crash)
		})

		g := NewWithT(t)
		g.Expect(small.Containers).
			To(Equal([]Container{{Name: "c0",
				Probes: []Probe{{Role: wire.Liveness, Handler: wire.Exec, Answers: []Answer{Fail}}}}}))
		g.Expect(small.Events).To(Equal([]Event{crash}))
	})
}

func TestABadFileIsRefusedByItsLineOrField(t *testing.T) {
	const good = "seconds: 9\ncontainers:\n- name: app\n  probes:\n  - {role: liveness, handler: http}\nevents:\n- " +
		"{at: 3, action: crash, container: app}\n"
	g := NewWithT(t)
	g.Expect(Parse([]byte("\ufeff" + strings.ReplaceAll(good, "\n", "\r\n")))).To(HaveField("Seconds", 9))
	for change, want := range map[[2]string]string{
		{"seconds: 9", "seconds: 900"}:    "seconds is 900, and must be from 1 to 600",
		{"handler: http", "handlr: http"}: "line 5: field handlr not found",
		{"handler: http", "handler: udp"}: `containers[0].probes[0].handler is "udp"`,
		{"http}", "http, successThreshold: 2}"}: "containers[0].probes[0].successThreshold can be above 1 only " +
			"for readiness",
		{"container: app", "container: other"}:      "events[0].container must name one of the containers",
		{"crash", "start-failing"}:                  "events[0].role must name one of that container's probes",
		{"name: app", "name: app\n  init: 2"}:       "one of the containers must not be a sidecar or an init container",
		{"crash, container: app", "open-gate"}:      "events[0].action needs readinessGate: true",
		{"name: app", "name: app\n  sidecar: true"}: "one of the containers must not be a sidecar",
	} {
		_, err := Parse([]byte(strings.Replace(good, change[0], change[1], 1)))
		g.Expect(err).To(MatchError(ContainSubstring(want)))
	}
}

func TestAScenarioIsRefusedOnAReleaseThatLacksItsFeatures(t *testing.T) {
	s := Scenario{Containers: []Container{{Sidecar: true}}}
	g := NewWithT(t)
	g.Expect(checkRelease(s, "1.24.3")).To(MatchError(ContainSubstring("replay it on 1.29 or newer")))
	g.Expect(checkRelease(s, "v1.29")).To(Succeed())
}

func TestAScenarioIsGivenTheRestartsThatItsPodMet(t *testing.T) {
	began := time.Now()
	at := func(second int) time.Time { return began.Add(time.Duration(second) * time.Second) }
	p := &player{
		restarts: []restart{{at(-30), RestartKubelet}, {at(-5), RestartRuntime}, {at(12), RestartKubelet},
			{at(40), RestartKubelet}},
	}
	played := func(restarts ...time.Time) []Event {
		journals := map[string]timeline.Journal{"c0": {Entries: []wire.Entry{{Time: at(2)}}}}
		record := timeline.Record{Began: began, Ended: at(26), Restarts: restarts, Pods: []timeline.Pod{{Journals: journals}}}
		return p.asPlayed(Scenario{Seconds: 24, Events: []Event{{At: 5, Action: RestartKubelet}}}, record).Events
	}
	g := NewWithT(t)
	g.Expect(played(at(-5), at(12))).To(Equal([]Event{{At: 10, Action: RestartKubelet}}))
	g.Expect(played(at(-5))).To(Equal([]Event{{At: 0, Action: RestartRuntime}}))
}

func TestAScenarioSavedByAReleaseStillOpensWhole(t *testing.T) {
	g := NewWithT(t)
	files, err := filepath.Glob("testdata/35635f0-*.yaml")
	g.Expect(files, err).NotTo(BeEmpty())
	for _, file := range files {
		saved, err := os.ReadFile(file)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(Parse(saved)).To(WithTransform(Scenario.Encode, MatchYAML(saved)), file)
	}
}
