package match

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"probe-conformance/internal/judge/timeline"
)

type ref string

func (r ref) Name() string { return string(r) }

var somePods = map[string]timeline.Pod{"ready": history("BR+", 0).Pod, "was": history("BR+r-", 0).Pod, "never": history("Br", 0).Pod}

// samples repeats one round. Clients are separated by ";", an error begins with "!", and "?" is a control that failed.
func samples(rounds int, round string) SampleView {
	sample := timeline.Sample{At: epoch}
	for client := range strings.SplitSeq(round, ";") {
		view := timeline.ClientView{Answers: map[string]int{}, Errors: map[string]int{}, Controlled: !strings.Contains(client, "?")}
		for item := range strings.SplitSeq(strings.TrimSuffix(client, "?"), ",") {
			if text, failed := strings.CutPrefix(item, "!"); failed {
				view.Errors[text]++
			} else {
				view.Answers[item]++
			}
		}
		sample.Views = append(sample.Views, view)
	}
	view := SampleView{Pods: somePods, Since: epoch}
	for range rounds {
		view.Series.Samples = append(view.Series.Samples, sample)
	}
	return view
}

func TestSampleMatchers(t *testing.T) {
	for _, c := range []struct {
		matcher SampleMatcher
		want    map[string]Status
	}{
		{ReachOnly(ref("ready")), map[string]Status{"ready;ready": Holds, "ready;ready,was": Overdue, "ready,!refused": Overdue, "!timed out": Overdue, "ready,never": Violated}},
		{ReachOnly(ref("was")), map[string]Status{"!refused": Unproven}},
		{ReachNobody(), map[string]Status{"!refused;!timed out": Holds, "!refused;!refused?": Unproven, "!refused;was": Overdue, "never": Violated}},
		{BeRefused(), map[string]Status{"!refused": Holds, "!timed out": Overdue}},
		{ResolveTo(ref("ready")), map[string]Status{"ready": Holds, "ready was": Overdue, "ready;!NXDOMAIN": Overdue, "never ready": Violated}},
		{NotResolve(), map[string]Status{"!NXDOMAIN;!no records": Holds, "!NXDOMAIN?": Unproven, "!SERVFAIL": Overdue, "!NXDOMAIN,was": Overdue}},
		{BeNXDomain(), map[string]Status{"!NXDOMAIN": Holds, "!no records": Overdue}},
	} {
		for round, want := range c.want {
			g := NewWithT(t)
			g.Expect(c.matcher.Check(samples(SteadySamples, round)).Status).To(Equal(want), "%s, on %q", c.matcher.Want, round)
			g.Expect(c.matcher.Check(samples(1, round)).Status).NotTo(BeElementOf(Overdue, Holds), "one sample of %q", round)
		}
	}
}

func TestSilenceNeedsNoControlToBeWorthOne(t *testing.T) {
	g := NewWithT(t)
	g.Expect(GoUnanswered().Check(samples(1, "was;!timed out?")).Status).To(Equal(Holds))
	g.Expect(GoUnanswered().Check(samples(SteadySamples, "was?;was,!timed out?")).Status).To(Equal(Overdue))
	g.Expect(GoUnanswered().Check(samples(0, "")).Status).To(Equal(Unproven))
}

func TestAnAnswerThatComesAndGoesIsStale(t *testing.T) {
	view := samples(0, "")
	for range 6 {
		view.Series.Samples = slices.Concat(view.Series.Samples, samples(1, "ready,was").Series.Samples, samples(2, "ready").Series.Samples)
	}
	NewWithT(t).Expect(ReachOnly(ref("ready")).Check(view)).To(And(HaveField("Status", Overdue), HaveField("Symptom", "stale-traffic")))
}

func TestAnEndpointIsStaleOnlyIfItsPodHasChanged(t *testing.T) {
	g := NewWithT(t)
	listing := func(pod string, endpoints ...timeline.Endpoint) ServiceView {
		return ServiceView{Pods: somePods, Service: timeline.Service{States: []timeline.ServiceState{{Endpoints: map[string][]timeline.Endpoint{pod: endpoints}}}}}
	}

	g.Expect(List(ref("was"), AsUnready).Check(listing("was", AsUnready)).Status).To(Equal(Holds))
	g.Expect(List(ref("was"), AsUnready).Check(listing("was", AsUnready, AsReady)).Status).To(Equal(Overdue))
	g.Expect(List(ref("was"), AsUnready).Check(listing("was")).Status).To(Equal(Overdue))
	g.Expect(List(ref("ready"), AsUnready).Check(listing("ready", AsReady)).Status).To(Equal(Unproven))
	g.Expect(NeverHaveListedAsReady(ref("never")).Check(listing("never", AsPublishedUnready)).Status).To(Equal(Violated))
	g.Expect(NeverHaveListedAsReady(ref("never")).Check(listing("never")).Status).To(Equal(Unproven))

	dropped := listing("was", AsReady)
	g.Expect(Drop(ref("was")).Check(dropped).Status).To(Equal(Overdue))
	dropped.Service.States = append(dropped.Service.States, timeline.ServiceState{})
	g.Expect(Drop(ref("was")).Check(dropped).Status).To(Equal(Holds))
	g.Expect(Drop(ref("was")).Check(listing("was")).Status).To(Equal(Unproven))
}

func TestARefusalCountsOnlyForTheRightField(t *testing.T) {
	g := NewWithT(t)
	g.Expect(BeRefusedFor("port").Check(Admission{Refusal: "port: Invalid value"}).Status).To(Equal(Holds))
	g.Expect(BeRefusedFor("port").Check(Admission{Refusal: "image: Required value"}).Status).To(Equal(Untestable))
	g.Expect(BeRefusedFor("port").Check(Admission{Pod: &corev1.Pod{}}).Status).To(Equal(Violated))
}

// fixed is a subject whose view is its finding.
type fixed struct {
	finding   Finding
	err       error
	looks     int
	concluded []Status
}

func (f *fixed) Observe(time.Time) (Finding, error) {
	f.looks++
	return f.finding, f.err
}
func (f *fixed) Awaiting(string, time.Time) {}
func (f *fixed) Conclude(_ string, finding Finding) {
	f.concluded = append(f.concluded, finding.Status)
}

func TestEventuallyStopsAtOnceOnlyOnAFinalFinding(t *testing.T) {
	for _, c := range []struct {
		subject fixed
		want    Status
		final   bool
	}{
		{fixed{finding: Finding{Status: Violated}}, Violated, true},
		{fixed{err: errors.New("evicted")}, Untestable, true},
		{fixed{finding: Finding{Status: Overdue}}, Overdue, false},
		{fixed{err: fmt.Errorf("%w: reset", ErrTransient)}, Unproven, false},
	} {
		failures := 0
		matcher := &Matcher[Finding]{Check: func(finding Finding) Finding { return finding }}
		NewGomega(func(string, ...int) { failures++ }).Eventually(&c.subject, 300*time.Millisecond, time.Millisecond).Should(matcher)

		g := NewWithT(t)
		g.Expect(failures).To(Equal(1))
		g.Expect(c.subject.concluded).To(Equal([]Status{c.want}))
		if c.final {
			g.Expect(c.subject.looks).To(Equal(1))
		}
	}
}
