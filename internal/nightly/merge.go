// Package nightly merges the cells of a matrix that ran as separate jobs, and compares each with the night before.
package nightly

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"probe-conformance/internal/compare"
	"probe-conformance/internal/console"
	"probe-conformance/internal/matrix"
	"probe-conformance/internal/output"
	"probe-conformance/internal/report"
)

// Cell is one entry of matrix.json.
type Cell struct {
	Kubernetes string `json:"kubernetes"`
	Config     string `json:"config"`
}

// Folder is where the cell's job puts its report.
func (c Cell) Folder() string { return c.Kubernetes + "-" + c.Config }

// ReadCells reads matrix.json.
func ReadCells(path string) ([]Cell, error) {
	var file struct {
		Cells []Cell `json:"cells"`
	}
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &file)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the list of cells: %w", err)
	}
	return file.Cells, nil
}

// Merge writes the matrix of the cells in dir, and gives one exit status for them and for their comparisons with
// the cells in previous, which may be empty or lack some.
func Merge(out *console.Console, cells []Cell, dir, previous string) (int, error) {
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
		baseline, err := report.Load(filepath.Join(previous, cell.Folder()))
		if err != nil {
			out.Step("\n%s is not compared: %s", cell.Folder(), whyMissing(err))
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
func load(cell Cell, dir string) *report.Report {
	run, err := report.Load(filepath.Join(dir, cell.Folder()))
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
