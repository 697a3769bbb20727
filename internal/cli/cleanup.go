package cli

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"probe-conformance/internal/cleanup"
	"probe-conformance/internal/connect"
	"probe-conformance/internal/console"
	"probe-conformance/internal/gate"
	"probe-conformance/internal/plain"
	"probe-conformance/internal/redact"
)

type cleanupFlags struct {
	kubeconfig, context, namespace string
	dryRun                         bool
}

func newCleanupCommand(s streams) *cobra.Command {
	var f cleanupFlags
	cmd := &cobra.Command{
		Use:   "cleanup",
		Short: "Remove what a killed gate left in a cluster",
		Long: `Remove what a killed gate left in a cluster. Only objects with a run's label are removed, and only once
that run's heartbeat has been seen to stand still for ` + cleanup.Silence.String() + `.`,
		Example: `  probe-conformance cleanup --context staging
  probe-conformance cleanup --namespace probes --dry-run`,
		Args: takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			var redactor redact.Redactor
			if err := f.cleanUp(cmd.Context(), console.New(s.Out), &redactor); err != nil {
				return errors.New(redactor.Text(err.Error()))
			}
			return nil
		},
	}
	registerCluster(cmd, &f.kubeconfig, &f.context)
	cmd.Flags().StringVarP(&f.namespace, "namespace", "n", "", "look only in this `namespace` (default: everywhere)")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "say what would be removed, and remove nothing")
	return cmd
}

func (f *cleanupFlags) cleanUp(ctx context.Context, out *console.Console, redactor *redact.Redactor) error {
	if err := gate.CheckNamespace(f.namespace); err != nil {
		return err
	}
	cluster, err := connect.Find(f.kubeconfig, f.context, redactor)
	if err != nil {
		return err
	}
	out.Target("Cleaning up %s (%s)", cluster.Name(), cluster.Server)
	if _, err := cluster.Version(ctx, connect.Patience); err != nil {
		return err
	}
	cleaner, err := cleanup.New(cluster.Config, cluster.Client)
	if err != nil {
		return err
	}
	runs, err := cleaner.Find(ctx, f.namespace)
	if err != nil {
		return err
	}
	if len(runs) == 0 {
		out.Step("No run has left anything.")
		return nil
	}
	done := out.Wait("Listening for the heartbeat of " + plain.Count(len(runs), "run"))
	live, err := cleaner.Live(ctx, f.namespace, runs)
	done()
	if err != nil {
		return err
	}
	var errs []error
	for _, run := range runs {
		switch {
		case live[run.ID]:
			out.Step("Left %s alone: it is live.", run)
		case f.dryRun:
			out.Step("Would remove %s.", run)
		default:
			if err := cleaner.Remove(ctx, run); err != nil {
				errs = append(errs, err)
				continue
			}
			out.Step("Removed %s.", run)
		}
	}
	return errors.Join(errs...)
}

// registerCluster adds kubectl's flags for finding a cluster.
func registerCluster(cmd *cobra.Command, kubeconfig, context *string) {
	cmd.Flags().StringVar(kubeconfig, "kubeconfig", "", "the kubeconfig `file` (default: as kubectl finds it, or the cluster that this runs in)")
	cmd.Flags().StringVar(context, "context", "", "the kubeconfig's context of this `name` (default: the current one)")
	_ = cmd.RegisterFlagCompletionFunc("context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		rules := clientcmd.NewDefaultClientConfigLoadingRules()
		rules.ExplicitPath = *kubeconfig
		config, err := rules.Load()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
	})
}
