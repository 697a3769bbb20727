package schedule

import (
	"testing"

	. "github.com/onsi/gomega"

	"probe-conformance/internal/kind/process"
)

func TestOnlyAProgramStartedWithSlackHasIt(t *testing.T) {
	g := NewWithT(t)
	var slack string
	read := func() (err error) {
		slack, err = process.Output(process.Command(t.Context(), "cat", "/proc/self/timerslack_ns"))
		return err
	}
	g.Expect(read()).To(Succeed())
	usual := slack
	g.Expect(withTimerSlack(read)).To(Succeed())
	g.Expect(slack).To(Equal("3000000"))
	g.Expect(read()).To(Succeed())
	g.Expect(slack).To(Equal(usual))
}
