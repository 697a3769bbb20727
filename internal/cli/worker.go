package cli

import (
	"github.com/spf13/cobra"

	"probe-conformance/internal/runner"
	_ "probe-conformance/suites" // registers the specs
)

func newWorkerCommand(s streams) *cobra.Command {
	return &cobra.Command{
		Use:    runner.WorkerCommand,
		Hidden: true,
		Args:   takes(),
		RunE:   func(*cobra.Command, []string) error { return runner.Serve(s.In, s.Out) },
	}
}
