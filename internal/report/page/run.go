package page

import (
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"probe-conformance/internal/report"
	"probe-conformance/internal/report/page/chart"
)

const (
	// maxSize keeps the page small enough to attach to a bug report.
	maxSize = 5 << 20
	// mostOpen is how many failures are unfolded when the page loads.
	mostOpen = 3
	// mostKeptWhole is how many failures keep their whole timeline, however large the page.
	mostKeptWhole = 15
)

// detail is how much the page shows of the other timelines.
type detail int

const (
	pictureAndList detail = iota
	pictureOnly
	neither
)

type runView struct {
	*report.Report
	Failures, Inconclusive []behaviourView
	Bugs                   []bugView
	Topics                 []topicView
}

type bugView struct {
	report.Bug
	Behaviours []behaviourView
}

type topicView struct {
	Name       string
	Behaviours []behaviourView
}

type behaviourView struct {
	report.Result
	Rerun string
	Chart *chart.Chart
	// ListEvents adds the timeline as a table, which is also the picture's text alternative.
	ListEvents bool
	Open       bool
}

// Run writes index.html. If it would be too large, it shows less of the timelines that matter least, and says so.
func Run(w io.Writer, r *report.Report) error {
	r = r.Normalized()
	for others := pictureAndList; ; others++ {
		html, err := render("run.html", newRunView(r, others))
		if err != nil {
			return err
		}
		if len(html) < maxSize || others == neither {
			_, err = io.WriteString(w, html)
			return err
		}
	}
}

func newRunView(r *report.Report, others detail) runView {
	view := runView{Report: r}
	byID := make(map[string]behaviourView, len(r.Results))
	keptWhole := 0
	for _, result := range r.Results {
		b := behaviourView{Result: result, Rerun: r.Rerun(result.ID)}
		if r.Command == "hunt" && !result.Outcome.Violated() {
			b.Rerun = ""
		}
		shown := others
		if result.Outcome.Violated() && keptWhole < mostKeptWhole {
			shown = pictureAndList
			keptWhole++
		}
		if len(result.Timeline) > 0 && shown != neither {
			b.Chart, b.ListEvents = new(chart.New(r.Title(), result)), shown == pictureAndList
		}
		byID[result.ID] = b
		if n := len(view.Topics); n == 0 || view.Topics[n-1].Name != result.Topic() {
			view.Topics = append(view.Topics, topicView{Name: result.Topic()})
		}
		topic := &view.Topics[len(view.Topics)-1]
		topic.Behaviours = append(topic.Behaviours, b)
	}

	opened := 0
	feature := func(results []report.Result) (views []behaviourView) {
		// Required sorts after advisory by name, and belongs before it.
		slices.SortStableFunc(results, func(a, b report.Result) int { return strings.Compare(string(b.Level), string(a.Level)) })
		for _, result := range results {
			b := byID[result.ID]
			b.Open = result.Outcome.Violated() && opened < mostOpen
			opened++
			views = append(views, b)
		}
		return views
	}
	view.Failures = feature(r.With(report.Failed))
	for _, group := range report.GroupByBug(r.With(report.KnownBug)) {
		view.Bugs = append(view.Bugs, bugView{group.Bug, feature(group.Results)})
	}
	view.Inconclusive = feature(r.With(report.Inconclusive))
	return view
}

// Checks names the columns of the node table.
func (v runView) Checks() []string { return report.CheckNames(v.Nodes) }

// NodeColumns counts the checks, the name and the verdict.
func (runView) NodeColumns(checks []string) int { return len(checks) + 2 }

// NodeRows puts the nodes that need attention first.
func (v runView) NodeRows() []report.NodeResult {
	var nodes []report.NodeResult
	for _, outcome := range []report.Outcome{report.Failed, report.KnownBug, report.Inconclusive, report.Passed, report.Skipped} {
		nodes = append(nodes, v.NodesWith(outcome)...)
	}
	return nodes
}

// CheckOf is a cell of the node table, or nil if the node did not get that check.
func (runView) CheckOf(node report.NodeResult, name string) *report.NodeCheck {
	if check, found := node.Check(name); found {
		return &check
	}
	return nil
}

// Featured is whether the behaviour is shown in full above the list of all, which then only links to it.
func (b behaviourView) Featured() bool {
	return b.Outcome.Violated() || b.Outcome == report.Inconclusive
}

// EvidenceLink is the address of a file inside the report's folder, or empty for any other path.
func (behaviourView) EvidenceLink(path string) string {
	if !filepath.IsLocal(path) {
		return ""
	}
	return (&url.URL{Path: "./" + path}).EscapedPath()
}

// PathMap is the picture of the sweep, or nil.
func (v runView) PathMap() *pathMap { return newPathMap(v.Report) }

// PathRows lists the paths that did not pass and then, as far as there is room, those that did.
func (v runView) PathRows() []report.Path {
	const mostRows = 500
	passed := func(p report.Path) int { return slices.Index([]bool{false, true}, p.Outcome() == report.Passed) }
	paths := slices.SortedStableFunc(slices.Values(v.Sweep.Paths), func(a, b report.Path) int { return passed(a) - passed(b) })
	return paths[:min(len(paths), mostRows)]
}
