package console

import (
	"fmt"
	"unicode/utf8"

	"probe-conformance/internal/report"
	"probe-conformance/internal/report/escape"
)

// Nodes prints the sweep: a table of nodes by checks, then why each node that is not healthy is not.
func (c *Console) Nodes(r *report.Report) {
	nodes := r.Nodes
	if len(nodes) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()

	checks := report.CheckNames(nodes)
	header := []span{{bold, "NODE"}, {bold, "VERDICT"}}
	for _, name := range checks {
		header = append(header, span{bold, name})
	}
	rows := [][]span{header}
	for _, node := range nodes {
		row := []span{{normal, node.Name}, {styleOf(node.Outcome), node.Outcome.NodeWord()}}
		for _, name := range checks {
			check, _ := node.Check(name)
			row = append(row, span{styleOf(check.Outcome), checkCell(check.Outcome)})
		}
		rows = append(rows, row)
	}
	c.line()
	c.table(rows)
	if confidence := r.Sweep.Confidence(); confidence != "" {
		c.line(span{faint, confidence})
	}
	for _, fault := range r.ClusterFaults() {
		c.line()
		c.block("", normal, fault.Explanation())
	}
	for _, node := range nodes {
		if node.Outcome == report.Passed || node.Outcome == report.Skipped {
			continue
		}
		c.line()
		c.block("", normal, node.Explanation())
		for _, check := range node.Checks {
			if check.Outcome == report.Failed && check.Detail != "" {
				c.line(span{faint, "    " + check.Name + ": " + escape.Clip(check.Detail, 240)})
			}
		}
	}
}

func checkCell(outcome report.Outcome) string {
	switch outcome {
	case report.Passed:
		return "ok"
	case report.Failed:
		return "FAIL"
	case report.Inconclusive:
		return "?"
	default:
		return "-"
	}
}

// table aligns rows of equal length. text/tabwriter would count colour codes as width.
func (c *Console) table(rows [][]span) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i := range row {
			row[i].text = escape.Line(row[i].text)
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i].text))
		}
	}
	for _, row := range rows {
		for i := range row {
			row[i].text = fmt.Sprintf("%-*s  ", widths[i], row[i].text)
		}
		c.line(row...)
	}
}
