// Package nightly merges the cells of a matrix that ran as separate jobs, and compares each with the night before.
package nightly

import (
	"errors"
	"io/fs"
	"path/filepath"

	"probe-conformance/internal/compare"
	"probe-conformance/internal/console"
	"probe-conformance/internal/matrix"
	"probe-conformance/internal/matrixrun"
	"probe-conformance/internal/output"
	"probe-conformance/internal/report"
)

// folder is where the workflow's job for a cell puts its report.
func folder(cell matrixrun.Cell) string { return cell.Kubernetes + "-" + cell.Config }

// Merge writes the matrix of the cells in dir, and gives one exit status for them and for their comparisons with
// the cells in previous, which may be empty or lack some.
func Merge(out *console.Console, cells []matrixrun.Cell, dir, previous string) (int, error) {
	var runs []*report.Report
	for _, cell := range cells {
		runs = append(runs, load(cell, dir))
	}
	if err := output.WriteMatrix(dir, runs); err != nil {
		return report.ExitCannotJudge, err
	}
	out.Matrix(runs, dir)

	status := matrix.New(runs).Verdict().Status
	if previous == "" {
		return status, nil
	}
	for i, cell := range cells {
		baseline, err := report.Load(filepath.Join(previous, folder(cell)))
		if err != nil {
			out.Step("\n%s is not compared: %s", folder(cell), whyMissing(err))
			continue
		}
		comparison := compare.Compare(baseline, runs[i])
		out.Comparison(comparison)
		if err := output.PublishComparison(comparison); err != nil {
			return report.ExitCannotJudge, err
		}
		if compared := comparison.Verdict().Status; compared != report.ExitHolds && status != report.ExitBroken {
			status = compared
		}
	}
	return status, nil
}

// load stands in for a job that died, so that its cell shows as one that could not run rather than not at all.
func load(cell matrixrun.Cell, dir string) *report.Report {
	run, err := report.Load(filepath.Join(dir, folder(cell)))
	if err != nil {
		return &report.Report{Command: "e2e", Kubernetes: cell.Kubernetes, Config: cell.Config, Error: whyMissing(err)}
	}
	return run
}

func whyMissing(err error) string {
	if errors.Is(err, fs.ErrNotExist) {
		return "that night's job left no report"
	}
	return err.Error()
}
