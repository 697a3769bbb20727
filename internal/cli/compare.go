package cli

import (
	"github.com/spf13/cobra"

	"probe-conformance/internal/compare"
	"probe-conformance/internal/console"
	"probe-conformance/internal/output"
)

func newCompareCommand(s streams) *cobra.Command {
	return &cobra.Command{
		Use:   "compare OLD NEW",
		Short: "List what got worse, and what got better, between two saved runs",
		Long: `List what is newly failing, no longer tested, still failing and fixed, and what changed in the cluster.
OLD and NEW are each a report.json, or the folder that holds one.

Exit status: 0 no regression; 1 a required behaviour newly fails, or more nodes are broken;
2 a required behaviour is no longer tested, or NEW could not judge.`,
		Example: `  # Did the upgrade break anything?
  probe-conformance compare before/report.json after/report.json`,
		Args: takes("OLD", "NEW"),
		RunE: func(_ *cobra.Command, args []string) error {
			runs, err := loadReports(args)
			if err != nil {
				return err
			}
			comparison := compare.Compare(runs[0], runs[1])
			console.New(s.Out).Comparison(comparison)
			if err := output.PublishComparison(comparison); err != nil {
				return err
			}
			return exitWith(comparison.Verdict().Status)
		},
	}
}
