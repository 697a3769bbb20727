// Package output writes a run's files, and tells GitHub Actions about them.
package output

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"probe-conformance/internal/compare"
	"probe-conformance/internal/markdown"
	"probe-conformance/internal/matrix"
	"probe-conformance/internal/page"
	"probe-conformance/internal/report"
)

// Write saves report.json, junit.xml and index.html in dir. One that fails does not keep the others from being written.
// Under GitHub Actions it also adds to the step summary and annotates failures.
func Write(dir string, r *report.Report) error {
	r = r.Normalized()
	return errors.Join(
		save(dir, report.FileName, func(w io.Writer) error { return encodeJSON(w, r) }),
		Render(dir, r),
	)
}

// Render is Write for a report that is saved already: it leaves report.json alone.
func Render(dir string, r *report.Report) error {
	return errors.Join(
		save(dir, "junit.xml", func(w io.Writer) error { return encodeJUnit(w, r) }),
		save(dir, "index.html", func(w io.Writer) error { return page.Run(w, r) }),
		tellGitHub(markdown.Run(r), runAnnotations(r)),
	)
}

// WriteMatrix saves matrix.html and matrix.md in dir.
func WriteMatrix(dir string, reports []*report.Report) error {
	table := matrix.New(reports)
	text := markdown.Matrix(table)
	return errors.Join(
		writeAtomically(filepath.Join(dir, "matrix.md"), []byte(text)),
		save(dir, "matrix.html", func(w io.Writer) error { return page.Matrix(w, table) }),
		tellGitHub(text, nil),
	)
}

// PublishComparison adds a comparison to the step summary and annotates regressions. Outside GitHub Actions it does nothing.
func PublishComparison(c compare.Comparison) error {
	return tellGitHub(markdown.Comparison(c), comparisonAnnotations(c))
}

func save(dir, name string, render func(io.Writer) error) error {
	var content bytes.Buffer
	if err := render(&content); err != nil {
		return fmt.Errorf("cannot render %s: %w", name, err)
	}
	return writeAtomically(filepath.Join(dir, name), content.Bytes())
}

func encodeJSON(w io.Writer, r *report.Report) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}
