// Package hunt plays generated scenarios on a kind cluster, has the model judge them, and shrinks what it finds.
package hunt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/kind"
	"probe-conformance/internal/report"
	"probe-conformance/internal/run"
	"probe-conformance/internal/run/e2e"
	"probe-conformance/internal/run/schedule"
)

const (
	// Scenarios mostly wait, but each has probes that cost the node something.
	defaultProcs = 24
	replays      = 5
)

// Options are the user's choices.
type Options struct {
	e2e.Options
	Seed     uint64
	Duration time.Duration
	// Replay, if set, is played in place of generated scenarios.
	Replay *Scenario
}

// NewPlan checks all that can be checked without an engine, and changes nothing.
func NewPlan(options Options) (run.Plan, error) {
	clusters, err := e2e.NewClusters(options.Options, kind.WithWorkers(2))
	if err == nil && options.Replay != nil && options.NodeImage == "" {
		err = playable(*options.Replay, options.Kubernetes)
	}
	return run.Plan{Options: options.Options.Options, Environment: &environment{Clusters: clusters, options: options}}, err
}

// playable lets a release that is not known yet pass.
func playable(s Scenario, release string) error {
	if v, err := version.ParseGeneric(release); err == nil {
		if minor, feature := s.needs(); v.Minor() < minor {
			return fmt.Errorf("the scenario has %s, which Kubernetes %s lacks: replay it on 1.%d or newer", feature, release, minor)
		}
	}
	return nil
}

// environment does all its work in its set-up, as the gate does its sweep, and so leaves no cluster for specs.
type environment struct {
	*e2e.Clusters
	options Options
}

func (e *environment) Describe(r *report.Report) {
	e.Clusters.Describe(r)
	r.Command = "hunt"
}

func (e *environment) SetUp(ctx context.Context, r *run.Run) ([]schedule.Cluster, error) {
	if e.options.Replay != nil {
		r.Console.Target("Replaying a scenario %d times on a new kind cluster (run %s)", replays, r.Report.RunID)
	} else {
		r.Console.Target("Hunting for %v with seed %d on a new kind cluster (run %s). Shrinking what is found can take some minutes more.", e.options.Duration, e.options.Seed, r.Report.RunID)
	}
	clusters, err := e.Clusters.SetUp(ctx, r)
	if err != nil {
		return nil, err
	}
	t := &clusters[0].Target
	h := &hunter{Run: r, tested: map[string]int{}, player: &player{
		config: e.RESTConfig(), target: t, slots: make(chan struct{}, cmp.Or(r.Procs, defaultProcs)), launching: make(chan struct{}, mostLaunching),
	}}
	if s := e.options.Replay; s != nil {
		err = playable(*s, t.ServerVersion)
		if err == nil {
			h.replay(ctx, *s)
		}
	} else {
		h.hunt(ctx, e.options.Seed, e.options.Duration, version.MustParseGeneric(t.ServerVersion).Minor())
	}
	return nil, cmp.Or(err, h.report())
}

// hunter is one hunt or replay.
type hunter struct {
	*run.Run
	player *player
	// following holds the findings that are still being shrunk or replayed.
	following sync.WaitGroup

	mu       sync.Mutex
	judged   int
	doubts   []string
	tested   map[string]int
	findings []*finding
}

func never(timeline.Record) bool { return false }

func (h *hunter) hunt(ctx context.Context, seed uint64, duration time.Duration, minor uint) {
	startRate := h.startRate(ctx)
	done, began := h.Console.Wait("Playing scenarios"), time.Now()
	var playing sync.WaitGroup
	waiting := make(chan struct{}, cap(h.player.slots))
	for number := 1; acquire(ctx, waiting) && time.Since(began) < duration; number++ {
		playing.Go(func() {
			defer func() { <-waiting }()
			s := Generate(seed, number, minor)
			if s.disturbsNode() {
				// Waiting for a finding to be shrunk would hold up the other scenarios.
				if !h.player.second.TryRLock() {
					return
				}
				defer h.player.second.RUnlock()
			}
			record, err := h.player.play(ctx, s, never)
			for _, f := range h.judge(s, record, err) {
				h.Console.Step("Scenario %d: %s", number, f.headline())
				h.following.Go(func() { h.follow(ctx, f) })
			}
		})
	}
	played := h.player.played.Load() - startSamples
	minutes := time.Since(began).Minutes()
	playing.Wait()
	done()
	done = h.Console.Wait("Shrinking and replaying what was found")
	h.following.Wait()
	done()
	h.Note("With seed %d, %s were judged in %v. With those for shrinking, %.0f were played a minute, where the cluster started %.0f plain pods a minute.",
		seed, report.Count(h.judged, "scenario"), duration, float64(played)/minutes, startRate)
}

const startSamples = 18

// startRate is how many pods with one container and no probe the cluster starts in a minute, launched as scenarios are.
func (h *hunter) startRate(ctx context.Context) float64 {
	began := time.Now()
	tryAll(slices.Repeat([]Scenario{{Seconds: 1, Containers: []Container{{Name: "plain"}}}}, startSamples), func(s Scenario) bool {
		_, err := h.player.play(ctx, s, func(timeline.Record) bool { return true })
		return err == nil
	})
	return startSamples / time.Since(began).Minutes()
}

func (h *hunter) replay(ctx context.Context, s Scenario) {
	defer h.Console.Wait("Playing the scenario")()
	tryAll(slices.Repeat([]Scenario{s}, replays), func(s Scenario) bool {
		record, err := h.player.play(ctx, s, never)
		return h.judge(s, record, err) != nil
	})
	for _, f := range h.findings {
		f.shown, f.replayed = f.scenarios, h.judged
	}
}

// follow shrinks a finding's scenario, and replays the result to give its rate.
func (h *hunter) follow(ctx context.Context, f *finding) {
	try := func(s Scenario) (timeline.Record, bool, error) {
		record, err := h.player.play(ctx, s, f.isIn)
		return record, err == nil && f.isIn(record), err
	}
	if f.scenario.disturbsNode() {
		f.scenario = h.player.asPlayed(f.scenario, f.record)
		h.player.second.Lock()
		defer h.player.second.Unlock()
	}
	small := shrink(f.scenario, func(s Scenario) bool {
		_, shown, _ := try(s)
		return shown
	})
	// What shrinking has lost is of no use, so the scenario that did show it is then replayed instead.
	for _, candidate := range []Scenario{small, f.scenario} {
		f.scenario, f.replayed = candidate, 0
		tryAll(slices.Repeat([]Scenario{candidate}, replays), func(s Scenario) bool {
			record, shown, err := try(s)
			h.mu.Lock()
			defer h.mu.Unlock()
			if err == nil {
				f.replayed++
			}
			if shown {
				f.shown, f.record = f.shown+1, record
			}
			return shown
		})
		if f.shown > 0 {
			return
		}
	}
}
