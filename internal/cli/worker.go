package cli

import (
	"github.com/spf13/cobra"

	"probe-conformance/internal/run/schedule"
	_ "probe-conformance/suites" // registers the specs
)

func newWorkerCommand(s streams) *cobra.Command {
	return &cobra.Command{
		Use:    schedule.WorkerCommand,
		Hidden: true,
		Args:   takes(),
		RunE:   func(*cobra.Command, []string) error { return schedule.Serve(s.In, s.Out) },
	}
}
