package report

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	yamlv3 "go.yaml.in/yaml/v3"
)

// Waiver accepts a known failure, visibly and for a time.
type Waiver struct {
	// ID is a behaviour's, or "sweep/" and a fault's cause, and may have wildcards. Pattern is a regular expression in its place.
	ID      string `json:"id,omitempty"`
	Pattern string `json:"pattern,omitempty"`
	// Nodes may have wildcards too. With none, the waiver holds on every node.
	Nodes  []string `json:"nodes,omitempty"`
	Reason string   `json:"reason"`
	// Expires is the last day, in UTC, on which it holds.
	Expires string      `json:"expires"`
	State   WaiverState `json:"state,omitempty"`
}

// WaiverState is what became of a waiver in a run.
type WaiverState string

// The states.
const (
	WaiverUsed    WaiverState = "used"
	WaiverUnused  WaiverState = "unused"
	WaiverExpired WaiverState = "expired"
)

// ParseWaivers reads a YAML list, by itself or under the key "waivers".
func ParseWaivers(content []byte) ([]Waiver, error) {
	var document yamlv3.Node
	if err := DecodeYAML(content, &document); err != nil {
		return nil, err
	}
	list := document.Content[0]
	if list.Kind == yamlv3.MappingNode && len(list.Content) == 2 && list.Content[0].Value == "waivers" {
		list = list.Content[1]
	}
	if list.Kind != yamlv3.SequenceNode && list.Tag != "!!null" {
		return nil, fmt.Errorf("line %d: it is not a list of waivers, each with id, reason and expires", list.Line)
	}
	waivers := []Waiver{}
	for _, item := range list.Content {
		waiver, err := parseWaiver(item)
		if err != nil {
			return nil, err
		}
		waivers = append(waivers, waiver)
	}
	return waivers, nil
}

func parseWaiver(item *yamlv3.Node) (w Waiver, err error) {
	var fields map[string]yamlv3.Node
	if item.Kind != yamlv3.MappingNode {
		return w, fmt.Errorf("line %d: a waiver is a mapping with id, reason and expires", item.Line)
	} else if err := item.Decode(&fields); err != nil {
		return w, err
	}
	texts := map[string]*string{"id": &w.ID, "pattern": &w.Pattern, "reason": &w.Reason, "expires": &w.Expires}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		switch value := fields[name]; {
		case name == "nodes" && value.Kind == yamlv3.ScalarNode:
			w.Nodes = []string{value.Value}
		case name == "nodes":
			err = value.Decode(&w.Nodes)
		case texts[name] != nil:
			err = value.Decode(texts[name])
			*texts[name] = strings.TrimSpace(*texts[name])
		default:
			return w, fmt.Errorf("line %d: a waiver has no field %q, only id, pattern, nodes, reason and expires", value.Line, name)
		}
		if err != nil {
			return w, fmt.Errorf("%s: %w", name, err)
		}
	}
	if field, problem := w.problem(); problem != "" {
		return w, fmt.Errorf("line %d: %s %s", cmp.Or(fields[field].Line, item.Line), field, problem)
	}
	return w, nil
}

func (w Waiver) problem() (field, problem string) {
	malformed := func(wildcard string) bool {
		_, err := path.Match(wildcard, "")
		return err != nil
	}
	_, patternErr := regexp.Compile(w.Pattern)
	_, dateErr := time.Parse(time.DateOnly, w.Expires)
	switch {
	case (w.ID == "") == (w.Pattern == ""):
		return "id", "or pattern must be given, and not both"
	case malformed(w.ID):
		return "id", "has a malformed wildcard"
	case patternErr != nil:
		return "pattern", "is not a regular expression"
	case slices.ContainsFunc(w.Nodes, malformed) || slices.ContainsFunc(w.Nodes, func(name string) bool { return name == "" || strings.ContainsAny(name, ", ") }):
		return "nodes", "is not a list of names, as in [worker-1, gpu-*]"
	case w.Reason == "":
		return "reason", "is missing"
	case dateErr != nil:
		return "expires", "must be a date such as 2027-03-31"
	}
	return "", ""
}

// covers needs every node of the failure to be among the waiver's.
func (w Waiver) covers(id string, nodes []string) bool {
	matches := func(wildcard, name string) bool {
		matched, _ := path.Match(wildcard, name)
		return matched
	}
	byPattern, _ := regexp.MatchString(w.Pattern, id)
	unlisted := func(node string) bool {
		return !slices.ContainsFunc(w.Nodes, func(wildcard string) bool { return matches(wildcard, node) })
	}
	return (matches(w.ID, id) || w.Pattern != "" && byPattern) && (len(w.Nodes) == 0 || len(nodes) > 0 && !slices.ContainsFunc(nodes, unlisted))
}

// Waive marks the failures that the waivers accept, and records what became of each waiver. What could not be judged is never waived.
func (r *Report) Waive(waivers []Waiver) {
	r.Waivers = slices.Clone(waivers)
	for i, w := range r.Waivers {
		if r.Waivers[i].State = WaiverUnused; w.Expires < r.StartedAt.UTC().Format(time.DateOnly) {
			r.Waivers[i].State = WaiverExpired
		}
	}
	waive := func(outcome Outcome, id string, nodes []string) (reason string) {
		for i, w := range r.Waivers {
			if outcome.Violated() && w.State != WaiverExpired && w.covers(id, nodes) {
				r.Waivers[i].State, reason = WaiverUsed, cmp.Or(reason, w.Reason+" (until "+w.Expires+")")
			}
		}
		return reason
	}
	for i := range r.Results {
		result := &r.Results[i]
		result.Waived = waive(result.Outcome, result.ID, result.Nodes)
		for j, run := range result.Runs {
			if result.Runs[j].Waived = waive(run.Outcome, result.ID, run.Nodes); run.Outcome == result.Outcome && result.Runs[j].Waived == "" {
				result.Waived = ""
			}
		}
	}
	reasons := map[string][]string{}
	for i, fault := range r.Sweep.Faults {
		r.Sweep.Faults[i].Waived = waive(Failed, "sweep/"+fault.Cause, fault.Names)
		for _, name := range fault.Names {
			reasons[name] = append(reasons[name], r.Sweep.Faults[i].Waived)
		}
	}
	for i, node := range r.Nodes {
		if node.Outcome == Failed && !slices.Contains(reasons[node.Name], "") {
			r.Nodes[i].Waived = strings.Join(slices.Compact(reasons[node.Name]), "; ")
		}
	}
}
