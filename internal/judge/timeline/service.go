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
	States           []ServiceState
}

// ServiceState lists endpoints by the pod's name. A pod has one for each IP family.
type ServiceState struct {
	At        time.Time
	Endpoints map[string][]Endpoint
}

// Endpoint holds the conditions of one.
type Endpoint struct {
	Ready, Serving, Terminating bool
}

func (e Endpoint) String() string {
	return fmt.Sprintf("ready=%t serving=%t terminating=%t", e.Ready, e.Serving, e.Terminating)
}

// Sample is one round of connections or DNS questions, from every client.
type Sample struct {
	At    time.Time
	Views []ClientView
}

// ClientView is what one client got.
type ClientView struct {
	Client string
	// Answers counts each distinct reply: a pod's name, or a DNS answer's sorted records joined by spaces.
	Answers map[string]int
	// Errors counts each way of getting none.
	Errors map[string]int
	// Controlled is whether the same client got an answer from the control, just before and just after.
	Controlled bool
	// TTL is that of the DNS records.
	TTL int
}

// Gist is the view without counts, so that like views read alike.
func (v ClientView) Gist() string {
	return strings.Join(append(slices.Sorted(maps.Keys(v.Answers)), slices.Sorted(maps.Keys(v.Errors))...), ", ")
}

// Gist says what the clients got, naming them only where they differ.
func (s Sample) Gist() string {
	var each []string
	alike := true
	for _, view := range s.Views {
		each = append(each, fmt.Sprintf("%s from %s", view.Gist(), view.Client))
		alike = alike && view.Gist() == s.Views[0].Gist()
	}
	if alike && len(s.Views) > 0 {
		return s.Views[0].Gist()
	}
	return strings.Join(each, "; ")
}
