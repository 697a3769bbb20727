package report

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestARunOfNothingButKnownBugsIsNotCalledPassed(t *testing.T) {
	g := NewWithT(t)
	r := &Report{Results: []Result{{Level: Required, Outcome: KnownBug}}}
	g.Expect(r.Verdict()).To(And(HaveField("Status", ExitHolds), HaveField("Word", "Known bug"), HaveField("Outcome()", KnownBug)))

	r.Results = append(r.Results, Result{Level: Required, Outcome: Passed})
	g.Expect(r.Verdict().Word).To(Equal("Passed"))
}
