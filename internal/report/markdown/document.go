// Package markdown renders runs, matrices and comparisons as GitHub-flavoured Markdown.
package markdown

import (
	"fmt"
	"regexp"
	"strings"

	"probe-conformance/internal/report"
	"probe-conformance/internal/report/escape"
)

// Each of these can start or end some construct anywhere in a line, GitHub's mentions and maths included.
var punctuation = regexp.MustCompile("[\\\\`*_\\[\\]<>|&~$@#!]")

// These start a block, but only at the beginning of a line.
var blockMarker = regexp.MustCompile(`^(\d*)([-+=.)])( |$|[-=])`)

// A bare address becomes a link unless its punctuation is escaped.
var bareAddress = strings.NewReplacer("://", `\://`, "www.", `www\.`)

// text is one line that renders as itself.
func text(raw string) string {
	line := strings.TrimSpace(escape.Clip(escape.Line(raw), 600))
	line = bareAddress.Replace(punctuation.ReplaceAllString(line, `\$0`))
	return blockMarker.ReplaceAllString(line, `$1\$2$3`)
}

func link(label, address string) string {
	if !escape.IsWebAddress(address) {
		return text(strings.TrimSpace(label + " " + address))
	}
	return fmt.Sprintf("[%s](<%s>)", text(label), address)
}

func bugLine(bug report.Bug) string {
	return link(bug.Title, bug.Link) + ", in " + text(bug.Versions)
}

func verdictLine(v report.Verdict) string {
	return fmt.Sprintf("**%s %s.** %s", v.Outcome().Symbol(), v.Word, text(v.Reason))
}

// document's methods take Markdown, so callers pass anything from a report through text.
type document struct{ strings.Builder }

func (d *document) paragraph(markdown string) { d.WriteString(markdown + "\n\n") }

func (d *document) list(title string, items []string) {
	if len(items) > 0 {
		d.paragraph("### " + title)
		d.paragraph("- " + strings.Join(items, "\n- "))
	}
}

func (d *document) table(header []string, rows [][]string) {
	d.row(header)
	d.WriteString(strings.Repeat("|---", len(header)) + "|\n")
	for _, row := range rows {
		d.row(row)
	}
	d.WriteString("\n")
}

func (d *document) row(cells []string) { d.WriteString("| " + strings.Join(cells, " | ") + " |\n") }

func (d *document) finish() string { return strings.TrimSuffix(d.String(), "\n") }

func each[T, Rendered any](items []T, render func(T) Rendered) []Rendered {
	rendered := make([]Rendered, len(items))
	for i, item := range items {
		rendered[i] = render(item)
	}
	return rendered
}
