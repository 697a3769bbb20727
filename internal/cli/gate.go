package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"probe-conformance/internal/report"
	"probe-conformance/internal/report/console"
	"probe-conformance/internal/report/output"
	"probe-conformance/internal/run"
	"probe-conformance/internal/run/gate"
	"probe-conformance/internal/target"
	"probe-conformance/suites"
)

type gateFlags struct {
	run         runFlags
	options     gate.Options
	cluster     *pflag.FlagSet
	baseline    string
	printReport bool
}

func newGateCommand(s streams) *cobra.Command {
	var f gateFlags
	cmd := &cobra.Command{
		Use:   "gate",
		Short: "Judge a cluster that exists already",
		Long: `Judge a cluster that exists already: sweep every node, then run every spec that is safe on a shared
cluster, on each kind of node. The gate changes no node, and nothing outside its own namespaces.

The nodes need the fixture image: see "probe-conformance image --help".

Exit status: 0 everything holds; 1 a node, cluster DNS or a required behaviour is broken; 2 could not judge; 130 interrupted.`,
		Example: `  # Which node is broken, and why?
  probe-conformance gate --nodes-only

  # Before and after an upgrade
  probe-conformance gate --context staging --report-dir before
  probe-conformance gate --context staging --baseline before/report.json

  # Inside one namespace, on one pool, from a private registry
  probe-conformance gate --namespace probes --node-selector pool=new \
    --image registry.example.com/tools/witness:TAG --image-pull-secret registry`,
		Args: takes(),
		RunE: func(cmd *cobra.Command, _ []string) error { return f.runGate(cmd.Context(), s) },
	}
	f.register(cmd)
	return cmd
}

func (f *gateFlags) register(cmd *cobra.Command) {
	f.run.register(cmd)
	o, flags := &f.options, cmd.Flags()
	f.cluster = registerCluster(cmd)
	flags.StringVarP(&o.Namespace, "namespace", "n", "", "work inside this existing `namespace` (default: make and delete some)")
	flags.StringSliceVar(&o.NamespaceLabels, "namespace-label", nil, "add this `key=value` to the namespaces that the gate makes")
	flags.StringVar(&o.Image, "image", "", "the fixture image's `name` (default: the one that \"image save\" gives it)")
	flags.StringSliceVar(&o.PullSecrets, "image-pull-secret", nil, "pull the image with the Secret of this `name`, in the run's namespace")
	flags.StringSliceVar(&o.Nodes, "node", nil, "only the node of this `name`; repeat it for several")
	flags.StringArrayVar(&o.NodeSelector, "node-selector", nil, "only the nodes that match this label `selector`, such as pool=new or 'zone in (a,b)'")
	flags.StringSliceVar(&o.Tolerations, "toleration", nil, "tolerate this taint, given as `key[=value][:effect]`")
	flags.BoolVar(&o.RespectTaints, "respect-taints", false, "leave out tainted workers, whose taints the gate would otherwise tolerate")
	flags.IntVar(&o.MaxPods, "max-pods", 0, "the most pods at once (default: from free pod slots and quota)")
	flags.BoolVar(&o.AllowUntested, "allow-untested", false, "do not exit 2 for a node that could not be tested")
	flags.BoolVar(&f.run.Selection.NodesOnly, "nodes-only", false, "sweep the nodes, and run no spec")
	flags.StringVar(&f.baseline, "baseline", "", "fail only on what is worse than in this earlier `report.json`")
	flags.BoolVar(&f.printReport, "print-report", false, "end the output with report.json, on one line")
	_ = cmd.MarkFlagFilename("baseline", "json")
}

func (f *gateFlags) plan() (run.Plan, error) {
	if err := f.run.validate(); err != nil {
		return run.Plan{}, err
	}
	f.options.Options, f.options.ConfigFlags = f.run.Options, target.GivenFlags(f.cluster)
	return gate.NewPlan(suites.Behaviours(), f.options)
}

func (f *gateFlags) runGate(ctx context.Context, s streams) error {
	plan, err := f.plan()
	if err != nil {
		return err
	}

	if f.baseline != "" {
		if plan.Baseline, err = report.Load(f.baseline); err != nil {
			return err
		}
	}
	dir, err := output.PrepareDir(f.run.ReportDir)
	if err != nil {
		return err
	}
	if sameFile(f.baseline, filepath.Join(dir, "report.json")) || sameFile(f.baseline, dir) {
		return fmt.Errorf("this run would overwrite its baseline %q: give another --report-dir", f.baseline)
	}

	r := plan.Execute(ctx, dir, console.New(s.Out))
	status := r.Verdict().Status
	if f.printReport {
		if err := json.NewEncoder(s.Out).Encode(r.Normalized()); err != nil {
			return &exitError{status: cmp.Or(status, report.ExitCannotJudge), cause: err}
		}
	}
	if r.Error != "" {
		return &exitError{status: status, cause: errors.New(r.Error)}
	}
	return exitWith(status)
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}
