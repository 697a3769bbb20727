package timeline

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Service is the history of one Service's endpoints.
type Service struct {
	Name             string
	PublishesUnready bool
	// Mirrored is set if the Service has no selector, and its EndpointSlices copy an Endpoints object of ours.
	Mirrored bool `json:",omitempty"`
	// Selected names the pods that the Service selects. PortName is the container port that it targets, if by name.
	Selected []string `json:",omitempty"`
	PortName string   `json:",omitempty"`
	States   []ServiceState
}

// ServiceState lists endpoints by the pod's name. A pod has one for each IP family.
type ServiceState struct {
	At        time.Time
	Endpoints map[string][]Endpoint
}

// Endpoint holds the conditions of one endpoint.
type Endpoint struct {
	Ready, Serving, Terminating bool
}

func (e Endpoint) String() string {
	return fmt.Sprintf("ready=%t serving=%t terminating=%t", e.Ready, e.Serving, e.Terminating)
}

// Sample is one round of connections or DNS queries, made by every client pod.
type Sample struct {
	At    time.Time
	Views []ClientView
}

// ClientView is what one client got.
type ClientView struct {
	Client string
	// Answers counts each distinct reply: a pod's name, or a DNS answer's sorted records joined by spaces.
	Answers map[string]int
	// Errors counts each distinct error.
	Errors map[string]int
	// Controlled is set if, just before and just after, the same client got an answer from another target that
	// is known to work (the control). Only then does a missing answer mean anything.
	Controlled bool
	// TTL is the time to live of the DNS records.
	TTL int
}

// Summary lists the answers and errors without their counts, so that equal outcomes have equal text.
func (v ClientView) Summary() string {
	return strings.Join(append(slices.Sorted(maps.Keys(v.Answers)), slices.Sorted(maps.Keys(v.Errors))...), ", ")
}

// Summary says what the clients got. It names the clients only if they got different things.
func (s Sample) Summary() string {
	var each []string
	alike := true
	for _, view := range s.Views {
		each = append(each, fmt.Sprintf("%s from %s", view.Summary(), view.Client))
		alike = alike && view.Summary() == s.Views[0].Summary()
	}
	if alike && len(s.Views) > 0 {
		return s.Views[0].Summary()
	}
	return strings.Join(each, "; ")
}
