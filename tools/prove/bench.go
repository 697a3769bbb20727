package main

import (
	"fmt"
	"regexp"

	"github.com/spf13/cobra"

	"probe-conformance/internal/machine/release"
	"probe-conformance/internal/report"
	"probe-conformance/internal/report/console"
	"probe-conformance/internal/report/output"
	"probe-conformance/suites"
	"probe-conformance/tools/prove/bench"
)

func newBenchCommand() *cobra.Command {
	var options bench.Options
	var kubernetes, scenarios string
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure the suite's time, memory and steadiness on a new kind cluster",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if options.Version, err = release.Parse(kubernetes); err != nil {
				return err
			}
			if scenarios != "" {
				if options.Scenarios, err = regexp.Compile(scenarios); err != nil {
					return fmt.Errorf("--scenarios %q is not a regular expression: give . for all", scenarios)
				}
			}
			options.Webhook = builtWebhook
			if options.Dir, err = output.PrepareDir(options.Dir); err != nil {
				return err
			}
			disagreements, err := bench.Run(cmd.Context(), suites.Behaviours(), options, console.New(cmd.OutOrStdout()))
			if err == nil && len(disagreements) > 0 {
				return exitStatus(report.ExitBroken)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&kubernetes, "k8s", "1.34.3", "the Kubernetes `version`")
	flags.UintVar(&options.Runs, "runs", 10, "runs on a quiet machine")
	flags.UintVar(&options.BusyRuns, "busy-runs", 3, "further runs beside a busy loop")
	flags.UintVar(&options.Sweeps, "sweeps", 0,
		"measure this many quiet sweeps of a healthy cluster, and --busy-runs busy ones, in place of the specs")
	flags.StringVar(&options.Against, "against", "",
		"time the gate of this other `binary` beside that of --binary, in place of the specs")
	flags.StringVar(&scenarios, "scenarios", "",
		"run the gate under the policies and disturbances whose names match this `regexp`, in place of the specs")
	flags.StringVar(&options.Binary, "binary", "bin/probe-conformance",
		"the `binary` whose gate --against and --scenarios run")
	flags.IntVar(&options.Procs, "procs", 0, "specs at once, if not the default")
	flags.StringVar(&options.Dir, "report-dir", "", "`folder` for the runs' reports")
	return cmd
}
