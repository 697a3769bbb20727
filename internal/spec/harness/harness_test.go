package harness

import (
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"probe-conformance/fixtures"
	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/witness/wire"
)

func TestRewritesNameWhatAdmissionChangedAndNotItsDefaults(t *testing.T) {
	g := NewWithT(t)
	bare := fixtures.HTTP(fixtures.Readiness).Period(0)
	requested := fixtures.Pod("web", bare, fixtures.TCP(fixtures.Liveness)).Spec

	g.Expect(rewrites(requested, fixtures.Pod("web", bare.Period(10), fixtures.TCP(fixtures.Liveness)).Spec)).To(BeEmpty())
	g.Expect(rewrites(requested, fixtures.Pod("web", bare.Timeout(9).Header("Authorization", "secret")).Spec)).To(ConsistOf(
		"the liveness probe of app was removed",
		"the readiness probe of app: other headers, timeoutSeconds 5 → 9",
	))
}

func TestEvidenceWithholdsWhatAdmissionAdded(t *testing.T) {
	g := NewWithT(t)
	admitted := fixtures.Pod("web", fixtures.Env("TOKEN", "secret"), fixtures.HTTP(fixtures.Liveness).Header("Authorization", "secret"),
		fixtures.Sidecar("mesh", fixtures.Listening("--key=secret")))
	history := timeline.Pod{Requested: fixtures.Pod("web").Spec, States: []timeline.PodState{{Pod: admitted}}}
	journal := timeline.Journal{Entries: []wire.Entry{{Request: &wire.Request{Headers: map[string][]string{"Authorization": {"secret"}, "Accept": {"*/*"}}}}}}

	g.Expect(yaml.Marshal(withoutInjectedValues(history))).To(And(ContainSubstring("TOKEN"), Not(ContainSubstring("secret"))))
	g.Expect(journalLines(journal)).To(And(ContainSubstring("*/*"), Not(ContainSubstring("secret"))))
}
