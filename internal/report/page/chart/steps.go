package chart

import (
	"slices"

	"probe-conformance/internal/report"
)

const (
	mostStepRows   = 8
	longestStep    = 520
	stepRowHeight  = 18
	stepLabelInset = 9
)

type extent struct{ left, right int }

// steps writes what the spec did beside each moment, each in the first row with room, and gives a guide line for each.
func (l *layout) steps(steps []event) (guides []Rule) {
	if len(steps) == 0 {
		return nil
	}
	top := l.y + 2 + stepRowHeight/2
	l.label("lane", plotLeft-12, top, "spec", plotLeft)
	var rows [][]extent
	for _, step := range steps {
		// The step that failed carries the message, which the heading has in full.
		if step.Tone == report.Bad && l.result.Outcome.Violated() {
			step.Text = "the check fails"
		}
		alarming := step.Offending || step.Tone == report.Bad
		x := l.scale.x(step.At)
		width := min(widthOf(step.Text), longestStep)
		kind, textX, taken := "step", x+stepLabelInset, extent{x - 6, x + stepLabelInset + width}
		if taken.right > fullWidth-margin && x-plotLeft > fullWidth-x {
			width = min(width, x-plotLeft)
			kind, textX, taken = "step end", x-stepLabelInset, extent{x - stepLabelInset - width, x + 6}
		}
		row := slices.IndexFunc(rows, func(row []extent) bool {
			return !slices.ContainsFunc(row, func(e extent) bool { return e.left < taken.right && taken.left < e.right })
		})
		if row < 0 && len(rows) < mostStepRows {
			row, rows = len(rows), append(rows, nil)
		}
		// A step with no room for its text keeps its mark, in a last row of such marks.
		y := top + mostStepRows*stepRowHeight
		if row >= 0 {
			y = top + row*stepRowHeight
			rows[row] = append(rows[row], taken)
			if alarming {
				kind += " finding"
			}
			l.label(kind, textX, y, step.Text, width)
			guides = append(guides, Rule{Kind: "guide", X: x, Y1: y})
		}
		l.Marks[step.index] = Mark{"step", x, y}
		if alarming {
			l.Marks[step.index].Symbol = "flag"
		}
		l.y = max(l.y, y+stepRowHeight/2+4)
	}
	return guides
}
