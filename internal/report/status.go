package report

// The exit statuses of the binary.
const (
	ExitHolds       = 0
	ExitBroken      = 1
	ExitCannotJudge = 2
	ExitInterrupted = 130
)

// ExitStatus is the run's verdict. A failure outranks anything that could not be judged.
func (r *Report) ExitStatus() int {
	if r.Interrupted {
		return ExitInterrupted
	}
	ran, unjudged := false, r.Error != ""
	for _, result := range r.Results {
		ran = ran || result.Outcome != Skipped
		if result.Level != Required {
			continue
		}
		if result.Breaks(r.Strict) {
			return ExitBroken
		}
		unjudged = unjudged || result.Outcome == Inconclusive
	}
	for _, node := range r.Nodes {
		if node.Outcome == Failed {
			return ExitBroken
		}
		ran = ran || node.Outcome == Passed && r.Selection.NodesOnly
		unjudged = unjudged || node.Outcome == Inconclusive && !r.AllowUntested
	}
	if unjudged || !ran {
		return ExitCannotJudge
	}
	return ExitHolds
}
