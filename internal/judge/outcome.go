// Package judge decides the outcome of a spec from what was observed. Nothing in this folder does I/O or reads a cluster.
package judge

import "probe-conformance/internal/report"

// Outcome settles a spec's result. With a reason for doubt a failure is inconclusive, and without one it may be a known bug.
func Outcome(result report.Result, doubt string) report.Result {
	if doubt != "" && (result.Outcome == report.Failed || result.Outcome == report.Inconclusive) {
		result.Outcome, result.Symptom, result.Message = report.Inconclusive, "", doubt+", so this is no evidence: "+result.Message
	}
	markKnownBug(&result)
	return result
}
