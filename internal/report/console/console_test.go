package console

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	. "github.com/onsi/gomega"

	"probe-conformance/internal/report"
	"probe-conformance/internal/report/matrix"
	"probe-conformance/internal/report/reporttest"
)

func printed(use func(*Console)) string {
	var out strings.Builder
	use(New(&out))
	return out.String()
}

func TestOnlyAFailureGetsDetails(t *testing.T) {
	results := reporttest.Mixed().Results
	out := printed(func(c *Console) {
		c.Begin(12, 12)
		c.Result(results[1])
		c.Result(results[4])
		c.Result(results[0])
	})
	NewWithT(t).Expect(out).To(And(
		HavePrefix(`
Checking 12 behaviours
[ 1/12] passed       http/query-string (12.5s)
[ 2/12] skipped      grpc/service (why grpc/service did not pass)
[ 3/12] failed       startup/reruns (12.5s)
    Promise   The promise of startup/reruns.
    Source    https://kubernetes.io/docs/concepts/
    Seen      why startup/reruns did not pass
              with a second line
`),
		ContainSubstring(">   8.00s  liveness   slow/app boot 2: passed"),
		ContainSubstring("Evidence  evidence/startup-reruns/kubelet.log"),
	))
}

func TestSummary(t *testing.T) {
	NewWithT(t).Expect(printed(func(c *Console) { c.Summary(reporttest.Mixed(), "out") })).To(Equal(`
Failed (1)
  startup/reruns
      why startup/reruns did not pass

Inconclusive (1)
  dns/headless
      why dns/headless did not pass

KNOWN KUBERNETES BUGS (1 behaviour)
  Startup probes are skipped
  https://example.com/bugs/1 (affects 1.21.0 to 1.21.1)
      exec/timeout: why exec/timeout did not pass

Kubernetes 1.34.3: 1 passed, 1 failed, 1 known bug, 1 inconclusive, 1 skipped; took 1m35s
FAILED: 1 required behaviour did not hold.
Report: out/index.html
`))
}

func TestOneCauseIsSummarisedOnce(t *testing.T) {
	r := reporttest.Large(40, 0, 0)
	for i := range r.Results {
		r.Results[i].Outcome, r.Results[i].Message = report.Inconclusive, "the image will not pull"
	}
	out := printed(func(c *Console) { c.Summary(r, "") })
	g := NewWithT(t)
	g.Expect(strings.Count(out, "the image will not pull")).To(Equal(1))
	g.Expect(out).To(ContainSubstring("and 35 more"))
}

func TestNodeTableIsAlignedWithOrWithoutColour(t *testing.T) {
	g := NewWithT(t)
	nodes := []report.NodeResult{
		reporttest.Node("a", report.Passed), reporttest.Node("worker2", report.Failed),
		{Name: "cp", Outcome: report.Skipped, Diagnosis: "cp: cordoned"},
	}
	const want = `
NODE     VERDICT   exec  http
a        healthy   ok    ok
worker2  broken    ok    FAIL
cp       left out  -     -

worker2: its kubelet's network probes time out
    http: context deadline exceeded
`
	g.Expect(printed(func(c *Console) { c.Nodes(&report.Report{Nodes: nodes}) })).To(Equal(want))
	coloured := printed(func(c *Console) {
		c.colour = true
		c.Nodes(&report.Report{Nodes: nodes})
	})
	g.Expect(coloured).To(ContainSubstring("\x1b[1;31mFAIL"))
	g.Expect(regexp.MustCompile(`(?m) *\x1b\[0m$|\x1b\[[\d;]+m`).ReplaceAllString(coloured, "")).To(Equal(want))
}

func TestWaitRemindsUntilDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := printed(func(c *Console) {
			done := c.Wait("Creating clusters")
			time.Sleep(31 * time.Second)
			done()
			done()
			time.Sleep(time.Hour)
		})
		NewWithT(t).Expect(out).To(Equal("Creating clusters ...\n  Creating clusters ... 15s so far\n  Creating clusters ... 30s so far\n"))
	})
}

func TestWaitingDoesNotFlood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := printed(func(c *Console) {
			for range 20 {
				var specs sync.WaitGroup
				for i := range 50 {
					specs.Go(func() { c.Waiting(fmt.Sprint("topic/", i), "the pod to be ready") })
				}
				specs.Wait()
				time.Sleep(time.Second)
			}
		})
		NewWithT(t).Expect(strings.Count(out, "the pod to be ready\n")).To(Equal(4))
	})
}

func TestHostileTextStaysText(t *testing.T) {
	for _, text := range []string{reporttest.Hostile, "::error::pwned"} {
		r := reporttest.Saturated(text)
		out := printed(func(c *Console) {
			c.Target("%s", text)
			c.Step("%s", text)
			c.Wait(text)()
			c.Waiting(text, text)
			for _, result := range r.Results {
				c.Result(result)
			}
			c.Nodes(r)
			c.Summary(r, text)
			c.Comparison(r.Against(reporttest.Mixed()))
			c.Matrix(matrix.New([]*report.Report{r, r}), text)
		})
		g := NewWithT(t)
		g.Expect(utf8.ValidString(out)).To(BeTrue())
		g.Expect(out).To(ContainSubstring("error::pwned"))
		g.Expect(out).NotTo(MatchRegexp(`(?m)^\s*::|##\[|[^\P{C}\n]`))
	}
}
