package matrixrun

import (
	"context"
	"errors"
	"path/filepath"

	"probe-conformance/internal/behaviour"
	"probe-conformance/internal/console"
	"probe-conformance/internal/e2e"
	"probe-conformance/internal/matrix"
	"probe-conformance/internal/output"
	"probe-conformance/internal/report"
)

// Plan is a matrix of which at least one cell can run.
type Plan struct {
	cells []plannedCell
}

type plannedCell struct {
	Cell
	options e2e.Options
	// Exactly one of run and refusal is set.
	run     func(ctx context.Context, dir string, out *console.Console) (*report.Report, error)
	refusal error
}

// NewPlan gives each cell the shared options. A cell with a bad version or config stays in, to be shown as one that could not run.
func NewPlan(all []behaviour.Behaviour, cells []Cell, shared e2e.Options) (*Plan, error) {
	p := &Plan{}
	runnable := false
	for _, cell := range cells {
		planned := plannedCell{Cell: cell, options: shared}
		planned.options.Kubernetes, planned.options.Config = cell.Kubernetes, cell.Config
		if plan, err := e2e.NewPlan(all, planned.options); err != nil {
			planned.refusal = err
		} else {
			planned.run, runnable = plan.Run, true
		}
		p.cells = append(p.cells, planned)
	}
	if !runnable && len(p.cells) > 0 {
		return nil, p.cells[0].refusal
	}
	return p, nil
}

// Run gives each cell a folder in dir, and ends with the merged report there. It returns the gravest
// exit status, and an error only for reports that could not be written.
func (p *Plan) Run(ctx context.Context, dir string, out *console.Console) (int, error) {
	var (
		reports  []*report.Report
		failures []error
	)
	for i, cell := range p.cells {
		out.Step("Cell %d of %d: Kubernetes %s, %s config", i+1, len(p.cells), cell.Kubernetes, cell.Config)
		result, err := cell.execute(ctx, filepath.Join(dir, cell.folder(i+1)), out)
		reports, failures = append(reports, result), append(failures, err)
	}
	failures = append(failures, output.WriteMatrix(dir, reports))
	out.Matrix(reports, dir)
	if ctx.Err() != nil {
		return report.ExitInterrupted, errors.Join(failures...)
	}
	return matrix.New(reports).Verdict().Status, errors.Join(failures...)
}

func (c plannedCell) execute(ctx context.Context, dir string, out *console.Console) (*report.Report, error) {
	_, err := output.PrepareDir(dir)
	unrun := e2e.NewReport(c.options)
	switch {
	case err != nil:
		unrun.Error = err.Error()
		return unrun, err
	case c.refusal != nil:
		unrun.Error = c.refusal.Error()
	case ctx.Err() != nil:
		unrun.Error, unrun.Interrupted = "the matrix was interrupted before this cell", true
	default:
		return c.run(ctx, dir, out)
	}
	out.Step("It could not run: %s", unrun.Error)
	return unrun, output.Write(dir, unrun)
}
