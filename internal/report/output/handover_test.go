package output

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"probe-conformance/internal/report"
	"probe-conformance/internal/report/reporttest"
)

func TestMetricsParseWhateverTheClusterCallsThings(t *testing.T) {
	g, dir, r := NewWithT(t), t.TempDir(), reporttest.Mixed()
	r.Nodes = []report.NodeResult{reporttest.Node("a\"} 1\n\xff", report.Failed)}
	g.Expect(Write(dir, r)).To(Succeed())
	text, err := os.ReadFile(filepath.Join(dir, "metrics.prom"))
	g.Expect(err).NotTo(HaveOccurred())
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(families["probe_conformance_exit_status"].GetMetric()).To(ConsistOf(HaveField("GetGauge().GetValue()", 1.0)))
	g.Expect(families["probe_conformance_node_status"].GetMetric()).To(ConsistOf(HaveField("GetGauge().GetValue()", 1.0)))
	g.Expect(families["probe_conformance_behaviour_status"].GetMetric()).To(HaveLen(len(r.Results)))
}

// This follows Sonobuoy's documented contract for plugins. Sonobuoy itself is not run.
func TestTheDoneFileNamesAnArchiveWithTheJUnitFile(t *testing.T) {
	g, dir, results := NewWithT(t), t.TempDir(), t.TempDir()
	g.Expect(errors.Join(Write(dir, reporttest.Mixed()), HandToSonobuoy(dir, results))).To(Succeed())
	named, err := os.ReadFile(filepath.Join(results, "done"))
	g.Expect(string(named), err).To(Equal(filepath.Join(results, "results.tar.gz")))
	packed, err := os.ReadFile(string(named))
	g.Expect(err).NotTo(HaveOccurred())
	zipped, err := gzip.NewReader(bytes.NewReader(packed))
	g.Expect(err).NotTo(HaveOccurred())
	var names []string
	archive := tar.NewReader(zipped)
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		names = append(names, header.Name)
	}
	g.Expect(names).To(ConsistOf("junit.xml", "report.json", "index.html", "metrics.prom"))
}
