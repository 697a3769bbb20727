package report

import (
	"strings"

	"probe-conformance/internal/plain"
)

// Verdict is the exit status in words.
type Verdict struct {
	Status int
	// Word is one or two words, and Reason the sentence that goes with them.
	Word, Reason string
}

// knownBugWord is for a run that exits 0 although nothing required passed.
const knownBugWord = "Known bug"

// Outcome is the outcome whose symbol and colour the verdict is shown with.
func (v Verdict) Outcome() Outcome {
	switch {
	case v.Word == knownBugWord:
		return KnownBug
	case v.Status == ExitHolds:
		return Passed
	case v.Status == ExitBroken:
		return Failed
	default:
		return Inconclusive
	}
}

// Verdict explains ExitStatus.
func (r *Report) Verdict() Verdict {
	switch status := r.ExitStatus(); status {
	case ExitHolds:
		if n := r.countRequired(KnownBug); n > 0 && r.countRequired(Passed) == 0 {
			return Verdict{status, knownBugWord, "No required behaviour held: " + plain.Count(n, "behaviour") + " hit a known Kubernetes bug, which fails a run only under --strict."}
		}
		return Verdict{status, "Passed", r.whyPassed()}
	case ExitBroken:
		return Verdict{status, "Failed", r.whyFailed()}
	case ExitInterrupted:
		return Verdict{status, "Interrupted", "The run was stopped early, so this report is partial."}
	default:
		return Verdict{status, "Could not judge", r.whyUnjudged()}
	}
}

// Breaks is whether the result makes its run fail.
func (r Result) Breaks(strict bool) bool {
	return r.Level == Required && (r.Outcome == Failed || r.Outcome == KnownBug && strict)
}

func (r *Report) countRequired(outcome Outcome) int {
	n := 0
	for _, result := range r.With(outcome) {
		if result.Level == Required {
			n++
		}
	}
	return n
}

func (r *Report) whyPassed() string {
	if r.Selection.NodesOnly {
		return "Every node that was tested is healthy."
	}
	if n := r.countRequired(KnownBug); n > 0 {
		return "Every required behaviour that ran holds, except " + plain.Count(n, "behaviour") + " with a known Kubernetes bug, which fails a run only under --strict."
	}
	return "Every required behaviour that ran holds."
}

func (r *Report) whyFailed() string {
	var reasons []string
	if n := r.countRequired(Failed); n > 0 {
		reasons = append(reasons, plain.Count(n, "required behaviour")+" did not hold")
	}
	if n := r.countRequired(KnownBug); n > 0 && r.Strict {
		reasons = append(reasons, plain.Count(n, "required behaviour")+" hit a known Kubernetes bug, under --strict")
	}
	if n := len(r.NodesWith(Failed)); n > 0 {
		reasons = append(reasons, "the sweep found "+plain.Count(n, "broken node"))
	}
	return Sentence(reasons)
}

func (r *Report) whyUnjudged() string {
	if r.Error != "" {
		return plain.Headline(r.Error)
	}
	var reasons []string
	if n := r.countRequired(Inconclusive); n > 0 {
		reasons = append(reasons, plain.Count(n, "required behaviour")+" could not be tested")
	}
	if n := len(r.NodesWith(Inconclusive)); n > 0 && !r.AllowUntested {
		reasons = append(reasons, plain.Count(n, "node")+" could not be tested (--allow-untested accepts that)")
	}
	if len(reasons) == 0 {
		return "Nothing ran."
	}
	return Sentence(reasons)
}

// Sentence joins a verdict's reasons, of which there is at least one.
func Sentence(reasons []string) string {
	text := strings.Join(reasons, "; ")
	return strings.ToUpper(text[:1]) + text[1:] + "."
}
