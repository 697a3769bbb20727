package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"probe-conformance/internal/report"
)

const (
	minPatience = 0.1
	maxPatience = 100
)

// runFlags are those that e2e and gate share.
type runFlags struct {
	Selection report.Selection
	ReportDir string
	Procs     int
	Strict    bool
	Patience  float64
}

func (f *runFlags) register(cmd *cobra.Command) {
	registerSelection(cmd, &f.Selection)
	flags := cmd.Flags()
	flags.StringVar(&f.ReportDir, "report-dir", "", "`folder` for report.json, junit.xml and index.html (default: a new one under reports/)")
	flags.IntVar(&f.Procs, "procs", 0, "how many specs may run at once (default: chosen by the runner)")
	flags.BoolVar(&f.Strict, "strict", false, "fail on known Kubernetes bugs too")
	flags.Float64Var(&f.Patience, "patience", 1, "multiply every deadline by this `factor`, for a slow cluster")
	_ = cmd.MarkFlagDirname("report-dir")
}

// validate leaves the selection to behaviour.Select, which knows the behaviours.
func (f *runFlags) validate() error {
	if f.Procs < 0 {
		return fmt.Errorf("--procs %d is negative: give the number of specs that may run at once", f.Procs)
	}
	if inRange := f.Patience >= minPatience && f.Patience <= maxPatience; !inRange {
		return fmt.Errorf("--patience %g is out of range: give a factor from %g to %d, such as 2 to wait twice as long", f.Patience, minPatience, maxPatience)
	}
	return nil
}

func registerSelection(cmd *cobra.Command, selection *report.Selection) {
	flags := cmd.Flags()
	flags.StringVar(&selection.Focus, "focus", "", "only the behaviours whose ID matches this `regexp`")
	flags.StringVar(&selection.Skip, "skip", "", "leave out the behaviours whose ID matches this `regexp`")
	flags.StringVar(&selection.LabelFilter, "label-filter", "", "only the behaviours whose labels match this Ginkgo `query`, such as 'http && !slow'")
}
