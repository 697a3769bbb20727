package main

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"text/template"
	"time"

	"probe-conformance/internal/report/escape"
	"probe-conformance/internal/spec/behaviour"
	"probe-conformance/tools/prove/drawn"
)

//go:embed page.md.tmpl
var pageSource string

var pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{
	"code":     codeList,
	"join":     strings.Join,
	"quote":    codeSpan,
	"issues":   issueLinks,
	"caughtBy": Judgement.caughtBy,
	"control":  Judgement.controlSummary,
	"tally":    Trial.tally,
	"abridge":  func(ids []string) string { return abridge(codeSpans(ids), 3) },
}).Parse(pageSource))

type pageData struct {
	Summary                   []string
	Dates, Versions, Machines string
	Shared                    Setup
	Replays, Faults, Harmless []Judgement
	NodeFaults, WithProblems  []Judgement
	NotRun                    []string
	Coverage                  coverage
	Drawn                     *drawn.Record
	History                   history
}

// Page returns the track record, as Markdown. drawnFaults is nil if none have been run.
func Page(judgements []Judgement, all []behaviour.Behaviour, drawnFaults *drawn.Record) (string, error) {
	past, err := loadHistory(judgements)
	if err != nil {
		return "", err
	}
	data := pageData{Coverage: coverageOf(judgements, all), Shared: shared, Drawn: drawnFaults, History: past}
	data.Summary = append(summary(judgements), data.Coverage.sentence())
	var dates, versions, machines []string
	for _, j := range judgements {
		switch {
		case j.Case.isReplay():
			data.Replays = append(data.Replays, j)
		case j.Case.runsGate():
			data.NodeFaults = append(data.NodeFaults, j)
		case j.Case.isHarmless():
			data.Harmless = append(data.Harmless, j)
		default:
			data.Faults = append(data.Faults, j)
		}
		if len(j.Problems) > 0 {
			data.WithProblems = append(data.WithProblems, j)
		}
		if j.Verdict == NotRun {
			data.NotRun = append(data.NotRun, j.Case.Name)
			continue
		}
		dates = append(dates, j.Record.At.UTC().Format(time.DateOnly))
		versions, machines = append(versions, codeSpan(j.Record.ToolVersion)), append(machines, escape.Line(j.Record.Machine))
	}
	data.Dates, data.Versions, data.Machines = distinct(dates), distinct(versions), distinct(machines)
	var page strings.Builder
	err = pageTemplate.Execute(&page, data)
	return page.String(), err
}

func distinct(items []string) string {
	slices.Sort(items)
	return strings.Join(slices.Compact(items), ", ")
}

// A code span shows text from a cluster as it is, provided that nothing in it ends the span or a table's cell.
var spanBreakers = strings.NewReplacer("`", "'", "|", `\|`)

func codeSpan(text string) string {
	return "`" + spanBreakers.Replace(escape.Clip(escape.Line(text), 300)) + "`"
}

func codeSpans(items []string) []string {
	spans := make([]string, len(items))
	for i, item := range items {
		spans[i] = codeSpan(item)
	}
	return spans
}

func codeList(items []string) string { return strings.Join(codeSpans(items), ", ") }

func issueLinks(c Case) string {
	var links strings.Builder
	for _, issue := range c.Issues {
		repository, number, _ := strings.Cut(issue, "#")
		_, name, _ := strings.Cut(issue, "/")
		fmt.Fprintf(&links, " [%s](https://github.com/%s/issues/%s)", name, repository, number)
	}
	return links.String()
}
