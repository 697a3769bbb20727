package main

import (
	"io"
	"testing"

	. "github.com/onsi/gomega"
)

func TestTheModelRefusesWrongHistoriesAndNoRealOne(t *testing.T) {
	g := NewWithT(t)
	histories, err := load("")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(measure(histories, io.Discard)).To(Succeed())
	g.Expect(measure(histories[:1], io.Discard)).To(MatchError(ContainSubstring("fewer than 95%")))
}
