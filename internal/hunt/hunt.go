// Package hunt looks for unknown kubelet bugs. It generates scenarios, each a pod and things that happen to it, plays
// them on a kind cluster, has the model judge their histories, and shrinks any scenario that breaks a rule.
package hunt

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"probe-conformance/internal/english"
	"probe-conformance/internal/judge/model"
	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/kind"
	"probe-conformance/internal/report"
	"probe-conformance/internal/report/output"
	"probe-conformance/internal/run"
	"probe-conformance/internal/run/e2e"
	"probe-conformance/internal/run/schedule"
)

const (
	// defaultProcs is how many scenarios are played at once. They mostly wait, but their probes load the node.
	defaultProcs = 40
	// replays is how many times a scenario is played to see how reliably it shows a violation.
	replays = 5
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
		err = checkRelease(*options.Replay, options.Kubernetes)
	}
	return run.Plan{
		Options:     options.Options.Options,
		Environment: &environment{Clusters: clusters, options: options},
		Activities:  []run.Activity{options.play},
	}, err
}

// checkRelease refuses a scenario that uses a feature which the release lacks. An unknown release is accepted.
func checkRelease(s Scenario, release string) error {
	if v, err := version.ParseGeneric(release); err == nil {
		if minor, feature := s.oldestRelease(); v.Minor() < minor {
			return fmt.Errorf("the scenario has %s, which Kubernetes %s lacks: replay it on 1.%d or newer", feature,
				release, minor)
		}
	}
	return nil
}

// environment makes kind clusters as e2e does, and announces them as a hunt's.
type environment struct {
	*e2e.Clusters
	options Options
}

func (e *environment) Describe(r *report.Report) {
	e.Clusters.Describe(r)
	r.Command = "hunt"
}

func (e *environment) Connect(ctx context.Context, r *run.Run) ([]schedule.Cluster, error) {
	if e.options.Replay != nil {
		r.Console.Target("Replaying a scenario %d times on a new kind cluster (run %s)", replays, r.Report.RunID)
	} else {
		r.Console.Target("Hunting for %v with seed %d on a new kind cluster (run %s). "+
			"Shrinking what is found can take some minutes more.", e.options.Duration, e.options.Seed, r.Report.RunID)
	}
	return e.Clusters.Connect(ctx, r)
}

// play is the activity of a hunt or a replay.
func (o Options) play(ctx context.Context, r *run.Run) (err error) {
	t := &r.Clusters[0].Target
	for _, node := range t.Nodes {
		if err := t.TagUpdatedImage(ctx, node); err != nil {
			return err
		}
	}
	h := &hunter{
		Run: r, counts: map[model.Rule]ruleCounts{}, pairs: map[pair]int{},
		player: newPlayer(r.Clusters[0].Config, t, cmp.Or(r.Procs, defaultProcs), maxLaunching),
	}
	if s := o.Replay; s != nil {
		err = checkRelease(*s, t.ServerVersion)
		if err == nil {
			h.replay(ctx, *s)
		}
	} else {
		h.hunt(ctx, o.Seed, o.Duration, version.MustParseGeneric(t.ServerVersion).Minor())
	}
	return cmp.Or(err, h.report())
}

// hunter is one hunt or replay.
type hunter struct {
	*run.Run
	player *player

	mu                  sync.Mutex
	judged              int
	inconclusiveReasons []string
	counts              map[model.Rule]ruleCounts
	findings            []*finding
	// pairs counts the judged scenarios that had each pair of values.
	pairs map[pair]int
}

// playToTheEnd is the stop condition of a scenario that is never ended early.
func playToTheEnd(timeline.Record) bool { return false }

// hunt plays generated scenarios for the duration, and then tries to reproduce what they found.
func (h *hunter) hunt(ctx context.Context, seed uint64, duration time.Duration, minor uint) {
	// A shared machine's speed drifts, so the rate of plain pods is measured both before and after the hunt.
	sample := min(max(duration/20, 15*time.Second), time.Minute)
	startsBefore := h.startRate(ctx, sample)
	done := h.Console.Wait("Playing scenarios")
	scenarios := newSequence(seed, minor)
	rate := h.player.keepBusy(ctx, 0, duration, func() {
		s, number := scenarios.next()
		record, err := h.player.play(ctx, s, playToTheEnd)
		for _, f := range h.judge(s, record, err) {
			h.Console.Step("Scenario %d: %s", number, f.headline())
		}
	})
	done()
	if startRate := (startsBefore + h.startRate(ctx, sample)) / 2; ctx.Err() == nil {
		h.Note("With seed %d, %s were judged in %v. %.0f were started a minute; "+
			"for comparison, the cluster starts %.0f plain pods a minute.",
			seed, english.Count(h.judged, "scenario"), duration, rate, startRate)
	} else {
		h.Note("With seed %d, %s were judged before the hunt was stopped.", seed, english.Count(h.judged, "scenario"))
	}
	h.reportPairs(minor)
	h.reproduce(ctx)
}

// reportPairs says how many pairs of values the judged scenarios had, and lists them in a file.
func (h *hunter) reportPairs(minor uint) {
	const file = "pairs.txt"
	all := possiblePairs(minor)
	maps.Copy(all, h.pairs)
	h.Note("They had %d of the %d pairs of values that the generator makes on this release. %s lists them.",
		len(h.pairs), len(all), file)
	if err := output.WriteFile(filepath.Join(h.Dir, file), pairTable(all)); err != nil {
		h.Stop(err)
	}
}

// startRate is how many pods with one container and no probe the cluster starts in a minute, when each is deleted as
// soon as it runs. It is the baseline for the rate of scenarios.
func (h *hunter) startRate(ctx context.Context, sample time.Duration) float64 {
	// Ten at once keep the node busy. The pods of the warm-up are not counted, because no deletions slow them.
	const atOnce, warmUp = 10, 5 * time.Second
	defer h.Console.Wait("Measuring how fast the cluster starts pods")()
	plain := newPlayer(h.player.config, h.player.target, atOnce, atOnce)
	return plain.keepBusy(ctx, warmUp, sample, func() {
		_, _ = plain.play(ctx, Scenario{Containers: []Container{{Name: "plain"}}}, playToTheEnd)
	})
}

// replay plays the user's scenario several times at once.
func (h *hunter) replay(ctx context.Context, s Scenario) {
	defer h.Console.Wait("Playing the scenario")()
	tryAll(slices.Repeat([]Scenario{s}, replays), func(s Scenario) bool {
		record, err := h.player.play(ctx, s, playToTheEnd)
		return h.judge(s, record, err) != nil
	})
	for _, f := range h.findings {
		f.shown, f.replayed = f.scenarios, h.judged
	}
}
