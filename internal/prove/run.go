package prove

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"probe-conformance/internal/behaviour"
	"probe-conformance/internal/faults"
	"probe-conformance/internal/plain"
	"probe-conformance/internal/progress"
	"probe-conformance/internal/report"
)

// Lab makes clusters.
type Lab interface {
	// Open makes the smallest clusters of this setup that can run the behaviours.
	Open(ctx context.Context, setup Setup, behaviours []behaviour.Behaviour) (Bench, error)
}

// Bench is running clusters. Several experiments may use it at once.
type Bench interface {
	Run(ctx context.Context, experiment Experiment) ([]report.Result, error)
	Close() error
}

// Experiment is one run of behaviours, in namespaces of its own.
type Experiment struct {
	// Name is fit for a folder.
	Name       string
	Behaviours []behaviour.Behaviour
	// Fault is nil for a cluster as it comes.
	Fault    faults.Fault
	Patience float64
}

const (
	// Specs mostly wait, so experiments share a bench up to about the load of one ordinary run.
	benchCapacity = 60
	minimumLoad   = 10
	// A replay's cluster is small, and spends its time waiting to come up.
	replayClustersAtOnce = 2
	// A spec that is meant to fail uses up its deadline, and that is most of a fault's time.
	faultPatience = 0.5
)

// Prover runs cases.
type Prover struct {
	Lab        Lab
	Behaviours []behaviour.Behaviour
	// Dir gets each case's record as soon as it is complete.
	Dir         string
	ToolVersion string
	Progress    progress.Reporter
}

// session is one call of Run.
type session struct {
	Prover
	cases []Case

	mu                 sync.Mutex
	subjects, controls map[string]Trial
	records            Records
	saveErr            error
}

// Run makes each kind of cluster once. After an interruption it returns the records of the cases that had ended.
func (p Prover) Run(ctx context.Context, cases []Case) (Records, error) {
	s := &session{Prover: p, cases: cases, subjects: map[string]Trial{}, controls: map[string]Trial{}, records: Records{}}
	var setups []Setup
	for _, c := range cases {
		for _, setup := range []Setup{c.subject(), c.control()} {
			if !slices.Contains(setups, setup) {
				setups = append(setups, setup)
			}
		}
	}

	// Faults fill the machine, so their cluster has it to itself.
	var errs []error
	if slices.ContainsFunc(cases, func(c Case) bool { return !c.isReplay() }) {
		errs = append(errs, s.useSetup(ctx, shared))
		setups = slices.DeleteFunc(setups, func(setup Setup) bool { return setup == shared })
	}
	var group errgroup.Group
	group.SetLimit(replayClustersAtOnce)
	for _, setup := range setups {
		group.Go(func() error { return s.useSetup(ctx, setup) })
	}
	errs = append(errs, group.Wait())
	return s.records, errors.Join(append(errs, s.saveErr, ctx.Err())...)
}

// useSetup runs all that needs this cluster as it comes in one experiment, and then each fault.
func (s *session) useSetup(ctx context.Context, setup Setup) error {
	if ctx.Err() != nil {
		return nil
	}
	var patterns []string
	var faulted []Case
	for _, c := range s.cases {
		if c.subject() == setup || c.control() == setup {
			patterns = append(patterns, c.runs())
		}
		if c.subject() == setup && !c.isReplay() {
			faulted = append(faulted, c)
		}
	}
	behaviours := matching(s.Behaviours, strings.Join(patterns, "|"))

	var results []report.Result
	bench, openErr := s.Lab.Open(ctx, setup, behaviours)
	err := openErr
	if err == nil {
		done := s.Progress.Wait(fmt.Sprintf("Running %s on %s", plain.Count(len(behaviours), "behaviour"), setup))
		name := strings.TrimSuffix("v"+setup.Version+"-"+setup.GateOff, "-")
		results, err = bench.Run(ctx, Experiment{Name: name, Behaviours: behaviours, Patience: 1})
		done()
	}
	for _, c := range s.cases {
		if c.control() == setup {
			s.note(ctx, c, s.controls, trialOf(c, results, err))
		}
		if c.subject() == setup && (c.isReplay() || err != nil) {
			s.note(ctx, c, s.subjects, trialOf(c, results, err))
		}
	}
	if openErr != nil {
		return nil // the cases' verdicts tell of it
	}
	if err == nil {
		s.runFaults(ctx, bench, faulted)
	}
	return bench.Close()
}

func (s *session) runFaults(ctx context.Context, bench Bench, cases []Case) {
	if len(cases) == 0 {
		return
	}
	defer s.Progress.Wait("Trying " + plain.Count(len(cases), "fault"))()
	usable, spoil := context.WithCancelCause(ctx)
	defer spoil(nil)
	capacity := semaphore.NewWeighted(benchCapacity)
	var setAsideNodes sync.Mutex // a spec must hold such a node alone, and a run knows only its own specs
	var running sync.WaitGroup
	for _, c := range cases {
		experiment := Experiment{Name: c.Name, Behaviours: matching(s.Behaviours, c.runs()), Fault: c.Fault, Patience: faultPatience}
		if c.isHarmless() {
			experiment.Patience = 1
		}
		load := experiment.load()
		if capacity.Acquire(usable, load) != nil {
			s.note(ctx, c, s.subjects, trialOf(c, nil, context.Cause(usable)))
			continue
		}
		running.Go(func() {
			defer capacity.Release(load)
			if needsSetAsideNode(experiment.Behaviours) {
				setAsideNodes.Lock()
				defer setAsideNodes.Unlock()
			}
			results, err := bench.Run(ctx, experiment)
			if errors.Is(err, faults.ErrNotUndone) {
				spoil(fmt.Errorf("not tried, since the fault %s may still be in the cluster", c.Name))
			}
			s.note(ctx, c, s.subjects, trialOf(c, results, err))
		})
	}
	running.Wait()
}

func (e Experiment) load() int64 {
	if e.Fault.ClusterWide() {
		return benchCapacity
	}
	load := 0
	for _, b := range e.Behaviours {
		load += b.Cost.Pods + 2*b.Cost.ExecProbes
	}
	return int64(min(max(load, minimumLoad), benchCapacity))
}

func needsSetAsideNode(behaviours []behaviour.Behaviour) bool {
	return slices.ContainsFunc(behaviours, func(b behaviour.Behaviour) bool { return !b.SafeOnSharedCluster() })
}

// note files one of a case's two trials, and saves the case once it has both.
func (s *session) note(ctx context.Context, c Case, side map[string]Trial, trial Trial) {
	if ctx.Err() != nil {
		return // a trial that was cut short must not replace a whole one
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	side[c.Name] = trial
	subject, hasSubject := s.subjects[c.Name]
	control, hasControl := s.controls[c.Name]
	if !hasSubject || !hasControl {
		return
	}
	record := Record{
		At: time.Now().UTC().Truncate(time.Second), ToolVersion: s.ToolVersion, Subject: subject, Control: control,
		Machine: fmt.Sprintf("%s/%s, %s", runtime.GOOS, runtime.GOARCH, plain.Count(runtime.NumCPU(), "core")),
	}
	s.records[c.Name] = record
	if err := record.save(s.Dir, c); err != nil && s.saveErr == nil {
		s.saveErr = fmt.Errorf("saving the result of %s: %w", c.Name, err)
	}
	j := judge(c, record, s.Behaviours)
	s.Progress.Step("[%d/%d] %s %s: %s", len(s.records), len(s.cases), j.Verdict, c.Name, j.gist())
}

func (j Judgement) gist() string {
	switch {
	case len(j.Problems) > 0:
		return abridge(j.Problems, 1)
	case j.Verdict == Quiet:
		return j.Record.Subject.tally()
	}
	return abridge(j.catchers(), 2)
}
