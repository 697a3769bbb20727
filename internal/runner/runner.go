// Package runner runs specs side by side, each in a process of its own, since Ginkgo runs one at a time in a process.
// It schedules them itself: Ginkgo's workers know nothing of nodes that are held, or of what a pod costs.
package runner

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"probe-conformance/internal/behaviour"
	"probe-conformance/internal/harness"
	"probe-conformance/internal/knownbugs"
	"probe-conformance/internal/report"
	"probe-conformance/internal/stage"
)

// Target is a cluster to run on. Config is for this process; the specs' own find the cluster through Stage.
type Target struct {
	Stage  stage.Stage
	Config *rest.Config
	// Finished, if set, is called once no spec is left for the target. The run waits for it to return.
	Finished func()
}

// Options tune a run. A zero value takes the default.
type Options struct {
	Procs, MaxPods int
	Patience       float64
	ReportDir      string
	Progress       Progress
}

// Progress hears of the run as it goes.
type Progress interface {
	Begin(total int)
	Waiting(id, what string)
	Result(result report.Result)
}

type silence struct{}

func (silence) Begin(int)              {}
func (silence) Waiting(string, string) {}
func (silence) Result(report.Result)   {}

// Run returns a result for every behaviour, sorted, and notes for the report.
// A behaviour runs on the first target that has the node it needs.
func Run(ctx context.Context, behaviours []behaviour.Behaviour, targets []Target, options Options) (results []report.Result, notes []string) {
	options.Patience = cmp.Or(options.Patience, 1)
	if options.Progress == nil {
		options.Progress = silence{}
	}
	options.Progress.Begin(len(behaviours))
	r := &run{options: options, news: make(chan news)}
	var clusters []*cluster
	for _, target := range targets {
		clusters = append(clusters, newCluster(target))
	}
	var jobs []*job
	for _, b := range behaviours {
		i := slices.IndexFunc(clusters, func(c *cluster) bool { return b.SafeOnSharedCluster() || len(c.Stage.NodesWith(b.Needs.Node)) > 0 })
		jobs = append(jobs, &job{behaviour: b, cluster: clusters[max(0, i)]})
	}
	for _, c := range clusters {
		if slices.ContainsFunc(jobs, func(j *job) bool { return j.cluster == c && j.behaviour.Needs.Observers }) {
			c.stopClients = c.startClients(ctx, options, r.news)
		}
	}
	r.schedule, r.inUse = newSchedule(jobs, options), clusters
	r.loop(ctx, len(jobs))
	r.leaving.Wait()

	slices.SortFunc(r.results, func(a, b report.Result) int { return strings.Compare(a.ID, b.ID) })
	return r.results, knownbugs.NotSeen(r.results)
}

// NotRun is the results of a run that could not begin.
func NotRun(behaviours []behaviour.Behaviour, reason string) []report.Result {
	results := []report.Result{}
	for _, b := range behaviours {
		results = append(results, b.Result(report.Inconclusive, reason))
	}
	return results
}

type run struct {
	options  Options
	schedule *schedule
	news     chan news
	results  []report.Result
	inUse    []*cluster
	leaving  sync.WaitGroup
}

// news comes from a worker, or with no job from a cluster whose clients are settled.
type news struct {
	job     *job
	update  harness.Update
	cluster *cluster
	clients clientsOutcome
}

func (r *run) loop(ctx context.Context, total int) {
	interrupted := ctx.Done()
	for {
		r.launch(ctx)
		r.leaveFinishedClusters()
		if len(r.results) == total {
			return
		}
		select {
		case <-interrupted:
			interrupted = nil
		case n := <-r.news:
			r.hear(ctx, n)
		}
	}
}

func (r *run) launch(ctx context.Context) {
	if ctx.Err() != nil {
		for _, j := range r.schedule.abandon() {
			r.results = append(r.results, j.behaviour.Result(report.Inconclusive, "not run: the run was interrupted"))
		}
	}
	for j := r.schedule.next(); j != nil; j = r.schedule.next() {
		outcome, reason := j.behaviour.Needs.Unmet(&j.cluster.Stage, j.kubeletVersion())
		if err := j.cluster.clients.err; outcome == "" && j.behaviour.Needs.Observers && err != nil {
			outcome, reason = report.Inconclusive, err.Error()
		}
		if outcome != "" {
			r.finish(ctx, j, j.behaviour.Result(outcome, reason))
			continue
		}
		j.began = time.Now()
		go work(ctx, j.behaviour, harness.Setting{
			Stage: j.cluster.Stage, Home: j.home, Held: j.held, Clients: j.cluster.clients.running, Patience: r.options.Patience, ReportDir: r.options.ReportDir,
		}, func(update harness.Update) { r.news <- news{job: j, update: update} })
	}
}

func (r *run) leaveFinishedClusters() {
	r.inUse = slices.DeleteFunc(r.inUse, func(c *cluster) bool {
		finished := !r.schedule.uses(c)
		if finished {
			r.leaving.Go(c.leave)
		}
		return finished
	})
}

func (r *run) hear(ctx context.Context, n news) {
	switch {
	case n.job == nil:
		n.cluster.clients = n.clients
	case n.update.Underway:
		n.job.underway = true
	case n.update.Waiting != "":
		r.options.Progress.Waiting(n.job.behaviour.ID, n.update.Waiting)
	case n.update.Disrupted:
		n.job.cluster.disrupted = time.Now()
	case n.update.Result != nil:
		r.finish(ctx, n.job, *n.update.Result)
	}
}

// After an outage, the kubelets and controllers take up to this long to reconnect.
const recovery = 90 * time.Second

func (r *run) finish(ctx context.Context, j *job, result report.Result) {
	r.schedule.release(j)
	if result.Outcome == report.Failed && j.began.Before(j.cluster.disrupted.Add(recovery)) {
		result.Outcome, result.Symptom = report.Inconclusive, ""
		result.Message = "the API server had just stopped answering for a time, so this is no evidence: " + result.Message
	}
	knownbugs.Apply(&result)
	r.results = append(r.results, result)
	if ctx.Err() == nil {
		r.options.Progress.Result(result)
	}
}
