package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"probe-conformance/internal/console"
	"probe-conformance/internal/e2e"
	"probe-conformance/internal/matrixrun"
	"probe-conformance/internal/output"
	"probe-conformance/suites"
)

func newMatrixCommand(s streams) *cobra.Command {
	var run runFlags
	var versions, config, cellsFile string
	chooseCells := func(cmd *cobra.Command) ([]matrixrun.Cell, error) {
		switch given := cmd.Flags().Changed; {
		case given("k8s") && given("cells"):
			return nil, errors.New("--k8s and --cells both choose the cells: give one of them")
		case given("k8s"):
			return matrixrun.CellsFor(versions, config)
		case given("config"):
			return nil, errors.New("--config applies to the versions of --k8s: give those too, or set each cell's config in the file")
		}
		return matrixrun.LoadCells(cellsFile)
	}
	cmd := &cobra.Command{
		Use:   "matrix",
		Short: "Run e2e on several versions and configs, and merge the reports",
		Long: `Run e2e for one cell after another, and end with matrix.html and matrix.md. It carries on past a
cell that fails or cannot run, and exits with the gravest status of any.`,
		Example: `  # The cells of matrix.json
  probe-conformance matrix

  # The startup behaviours on two versions
  probe-conformance matrix --k8s "1.33.4 1.34.3" --focus ^startup/`,
		Args: takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := run.validate(); err != nil {
				return err
			}
			cells, err := chooseCells(cmd)
			if err != nil {
				return err
			}
			plan, err := matrixrun.NewPlan(suites.Behaviours(), cells, run.applyTo(e2e.Options{}))
			if err != nil {
				return err
			}
			dir, err := output.PrepareDir(run.ReportDir)
			if err != nil {
				return err
			}
			status, err := plan.Run(cmd.Context(), dir, console.New(s.Out))
			if err != nil {
				return err
			}
			return exitWith(status)
		},
	}
	run.register(cmd)
	registerConfig(cmd, &config)
	cmd.Flags().StringVar(&versions, "k8s", "", "Kubernetes `versions` to run in place of the file's cells, such as \"1.33.4 1.34\"")
	cmd.Flags().StringVar(&cellsFile, "cells", "matrix.json", "`file` that lists the versions and configs")
	return cmd
}
