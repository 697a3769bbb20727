package e2e

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"probe-conformance/internal/report"
	"probe-conformance/internal/report/console"
	"probe-conformance/internal/report/matrix"
)

// Merge writes the matrix of the saved cells in dir, each compared with its like in previous, which may be empty or lack some.
// A cell must pass both by itself and against the previous one, so the matrix shows the graver of the two verdicts.
func Merge(out *console.Console, cells []Cell, dir, previous string) (report.Verdict, error) {
	if saved := savedCells(dir); saved != nil {
		cells = saved
	}
	var runs []*report.Report
	for i, cell := range cells {
		// Cells that differ only in their post-create command have folders that differ only in number.
		alike := len(slices.DeleteFunc(slices.Clone(cells[:i]), func(earlier Cell) bool { return earlier.slug() != cell.slug() }))
		r, err := cell.load(dir, alike)
		if err != nil {
			// The cell of a job that died shows as one that could not run, rather than not at all.
			r = &report.Report{Command: "e2e", Kubernetes: cell.Kubernetes, Config: cell.Config, Stack: cell.Stack, Error: err.Error()}
		}
		if previous != "" {
			r = graverVerdict(out, cell, alike, r.Saved(), previous)
		}
		runs = append(runs, r)
	}
	return ShowMatrix(matrix.New(runs), dir, out)
}

func graverVerdict(out *console.Console, cell Cell, alike int, alone *report.Report, previous string) *report.Report {
	baseline, err := cell.load(previous, alike)
	if err != nil {
		out.Step("\n%s is not compared: %v", cell.slug(), err)
		return alone
	}
	compared := alone.Against(baseline)
	out.Comparison(compared)
	if own := alone.Verdict().Status; report.Gravest(own, compared.Verdict().Status) != own {
		return compared
	}
	return alone
}

// savedCells lists the cells that `matrix` wrote to dir. They need not be those of the file, since --k8s chooses others.
func savedCells(dir string) []Cell {
	var cells []Cell
	for _, folder := range numberedFolders(dir, "*-*") {
		_, slug, _ := strings.Cut(folder, "-")
		version, config, _ := strings.Cut(slug, "-")
		cells = append(cells, Cell{Kubernetes: version, Config: config})
	}
	return cells
}

func numberedFolders(dir, pattern string) []string {
	folders, _ := fs.Glob(os.DirFS(dir), "[0-9][0-9]-"+pattern) // a slug has no special character
	return folders
}

// load finds the cell's report where either `matrix` or a job of the nightly workflow puts it, after those of so many cells like it.
func (c Cell) load(dir string, alike int) (*report.Report, error) {
	if folders := append(numberedFolders(dir, c.slug()), c.slug()); alike < len(folders) {
		if r, err := report.Load(filepath.Join(dir, folders[alike])); !errors.Is(err, fs.ErrNotExist) {
			return r, err
		}
	}
	return nil, errors.New("its run left no report")
}
