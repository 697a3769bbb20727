package main

import (
	_ "embed"
	"fmt"
	"slices"

	"sigs.k8s.io/yaml"
)

//go:embed history.yaml
var historySource []byte

// history is the record of the bugs that Kubernetes has had, whether or not the suite can show them.
type history struct {
	Bugs    []pastBug `json:"bugs"`
	LeftOut []int     `json:"leftOut"`
}

// pastBug is one of those bugs. Its number is that of the upstream issue, or else of the fix.
type pastBug struct {
	Number    int    `json:"number"`
	Title     string `json:"title"`
	Component string `json:"component"`
	// Since is the first bad release, if that is known. FixedIn has the releases whose notes list the fix.
	Since   string   `json:"since"`
	FixedIn []string `json:"fixedIn"`
	// Needs gives the circumstances in which it shows.
	Needs string `json:"needs"`

	// KnownBefore is set if the suite had been told of the bug before Unaided was measured.
	KnownBefore bool `json:"knownBefore"`
	// Unaided is nil if no release with the bug was run. Lacked is what the suite never did, if it missed the bug.
	Unaided *unaided `json:"unaided"`
	Lacked  string   `json:"lacked"`

	// Replay names the case that shows the bug. Without one, WhyNot gives the reason, and OutOfReach is set if no
	// cluster that the suite makes can show it.
	Replay     string `json:"replay"`
	WhyNot     string `json:"whyNot"`
	OutOfReach bool   `json:"outOfReach"`
	// Verdict is that of the replay's latest run.
	Verdict Verdict `json:"-"`
}

// unaided says what caught a bug on a release that has it, before any spec or dimension was added for this record.
type unaided struct {
	Release string `json:"release"`
	Specs   bool   `json:"specs"`
	Hunt    bool   `json:"hunt"`
}

func (u *unaided) caught() bool { return u != nil && (u.Specs || u.Hunt) }

func (u *unaided) String() string {
	switch {
	case u.Specs && u.Hunt:
		return "By specs and the hunt, on " + u.Release
	case u.Specs:
		return "By specs, on " + u.Release
	case u.Hunt:
		return "By the hunt, on " + u.Release
	}
	return "Missed on " + u.Release
}

// loadHistory reads the record, and gives each bug the verdict of its replay.
func loadHistory(judgements []Judgement) (h history, err error) {
	err = yaml.UnmarshalStrict(historySource, &h)
	for i, bug := range h.Bugs {
		if j := slices.IndexFunc(judgements, func(j Judgement) bool { return j.Case.Name == bug.Replay }); j >= 0 {
			h.Bugs[i].Verdict = judgements[j].Verdict
		}
	}
	return h, err
}

func (h history) those(chosen func(pastBug) bool) []pastBug {
	return slices.DeleteFunc(slices.Clone(h.Bugs), func(bug pastBug) bool { return !chosen(bug) })
}

// InReach are the bugs that a cluster of the suite's can show, and OutOfReach are the others.
func (h history) InReach() []pastBug    { return h.those(func(b pastBug) bool { return !b.OutOfReach }) }
func (h history) OutOfReach() []pastBug { return h.those(func(b pastBug) bool { return b.OutOfReach }) }

// Summary gives the record's rates, in sentences.
func (h history) Summary() []string {
	share := func(all []pastBug, counts func(pastBug) bool) string {
		n := len(history{Bugs: all}.those(counts))
		return fmt.Sprintf("%d of %d (%d%%)", n, len(all), 100*n/max(1, len(all)))
	}
	caught := func(b pastBug) bool { return b.Unaided.caught() }
	return []string{
		fmt.Sprintf("The record has %d bugs. A cluster that the suite makes can show %d of them.",
			len(h.Bugs), len(h.InReach())),
		fmt.Sprintf("**Unaided, the suite caught %s of the bugs that it had not been told of**, and %s of the others.",
			share(h.those(func(b pastBug) bool { return b.Unaided != nil && !b.KnownBefore }), caught),
			share(h.those(func(b pastBug) bool { return b.Unaided != nil && b.KnownBefore }), caught)),
		fmt.Sprintf("Of those that it can show, %s have a spec that failed on a bad release and passed on a control.",
			share(h.InReach(), func(b pastBug) bool { return b.Verdict == Caught })),
	}
}
