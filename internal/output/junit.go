package output

import (
	"encoding/xml"
	"io"
	"strings"

	"github.com/onsi/ginkgo/v2/reporters"

	"probe-conformance/internal/plain"
	"probe-conformance/internal/report"
)

const suiteName = "probe-conformance"

// encodeJUnit shows a failure or an error exactly when the exit status is not 0, so that a CI system agrees with it.
func encodeJUnit(w io.Writer, r *report.Report) error {
	suite := reporters.JUnitTestSuite{
		Name:      suiteName,
		Package:   suiteName,
		Time:      r.Seconds,
		Timestamp: r.StartedAt.UTC().Format("2006-01-02T15:04:05"),
		Properties: reporters.JUnitProperties{Properties: []reporters.JUnitProperty{
			{Name: "command", Value: plain.Line(r.Command)},
			{Name: "kubernetes", Value: plain.Line(r.Version())},
			{Name: "config", Value: plain.Line(r.Config)},
			{Name: "toolVersion", Value: plain.Line(r.ToolVersion)},
		}},
	}
	for _, result := range r.Results {
		addCase(&suite, behaviourCase(result, r.Strict))
	}
	for _, node := range r.Nodes {
		addCase(&suite, nodeCase(node, r.AllowUntested))
	}
	verdict := r.Verdict()
	unexplained := verdict.Status != report.ExitHolds && suite.Failures+suite.Errors == 0
	if r.Interrupted || r.Error != "" || unexplained {
		run := reporters.JUnitTestCase{Name: "run", Classname: suiteName}
		run.Error = &reporters.JUnitError{Type: verdict.Word, Message: verdict.Reason, Description: plain.Block(r.Error)}
		addCase(&suite, run)
	}

	if _, err := io.WriteString(w, xml.Header); err != nil {
		return err
	}
	encoder := xml.NewEncoder(w)
	encoder.Indent("", "  ")
	return encoder.Encode(reporters.JUnitTestSuites{
		Tests: suite.Tests, Errors: suite.Errors, Failures: suite.Failures, Time: suite.Time,
		TestSuites: []reporters.JUnitTestSuite{suite},
	})
}

func addCase(suite *reporters.JUnitTestSuite, c reporters.JUnitTestCase) {
	suite.Tests++
	switch {
	case c.Failure != nil:
		c.Status = "failed"
		suite.Failures++
	case c.Error != nil:
		c.Status = "error"
		suite.Errors++
	case c.Skipped != nil:
		c.Status = "skipped"
		suite.Skipped++
	default:
		c.Status = "passed"
	}
	suite.TestCases = append(suite.TestCases, c)
}

func behaviourCase(result report.Result, strict bool) reporters.JUnitTestCase {
	c := reporters.JUnitTestCase{Name: plain.Line(result.ID), Classname: suiteName + "." + plain.Line(result.Topic()), Time: result.Seconds}
	message := plain.Headline(result.Message)
	switch {
	case result.Outcome == report.Passed:
	case result.Outcome == report.Skipped:
		c.Skipped = &reporters.JUnitSkipped{Message: message}
	case result.Breaks(strict):
		c.Failure = &reporters.JUnitFailure{Type: string(result.Outcome), Message: message, Description: result.Details()}
	case result.Outcome == report.Inconclusive && result.Level == report.Required:
		c.Error = &reporters.JUnitError{Type: string(result.Outcome), Message: message, Description: result.Details()}
	default:
		// JUnit has no word for a failure that is tolerated, and it must not read as a pass.
		c.Skipped = &reporters.JUnitSkipped{Message: toleration(result) + ": " + message}
		c.SystemOut = result.Details()
	}
	return c
}

func toleration(result report.Result) string {
	switch {
	case result.Bug != nil:
		return "known Kubernetes bug " + plain.Line(result.Bug.Link)
	case result.Level == report.Advisory:
		return "advisory, " + result.Outcome.Word()
	default:
		return result.Outcome.Word()
	}
}

func nodeCase(node report.NodeResult, allowUntested bool) reporters.JUnitTestCase {
	c := reporters.JUnitTestCase{Name: "sweep/" + plain.Line(node.Name), Classname: suiteName + ".sweep"}
	message := plain.Line(node.Explanation())
	var checks []string
	for _, check := range node.Checks {
		checks = append(checks, plain.Line(strings.TrimSpace(check.Name+": "+check.Outcome.Word()+" "+check.Detail)))
	}
	details := strings.Join(checks, "\n")
	switch {
	case node.Outcome == report.Passed:
	case node.Outcome == report.Failed:
		c.Failure = &reporters.JUnitFailure{Type: string(node.Outcome), Message: message, Description: details}
	case node.Outcome == report.Inconclusive && !allowUntested:
		c.Error = &reporters.JUnitError{Type: string(node.Outcome), Message: message, Description: details}
	default:
		c.Skipped = &reporters.JUnitSkipped{Message: message}
	}
	return c
}
