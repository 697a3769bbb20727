package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"probe-conformance/internal/run/gate"
	"probe-conformance/internal/target"
	"probe-conformance/internal/target/manifests"
)

func newManifestsCommand(s streams) *cobra.Command {
	cmd := &cobra.Command{Use: "manifests", Short: "Print the RBAC or Job YAML for running the gate"}
	cmd.AddCommand(newRBACCommand(s), newJobCommand(s))
	return asGroup(cmd)
}

func newRBACCommand(s streams) *cobra.Command {
	var namespace string
	cmd := &cobra.Command{
		Use:   "rbac",
		Short: "Print a service account with the rights that the gate needs",
		Long: `Print a service account, probe-conformance, with the rights that the gate needs.

With --namespace it gets a Role there, and the right to read nodes. Without, it may create namespaces,
and pods in any namespace, which is close to full control of the cluster.`,
		Example: `  probe-conformance manifests rbac --namespace probes | kubectl apply -f -`,
		Args:    takes(),
		RunE: func(*cobra.Command, []string) error {
			if err := gate.CheckNamespace(namespace); err != nil {
				return err
			}
			return manifests.Write(s.Out, manifests.RBAC(namespace)...)
		},
	}
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "", "confine the gate to this existing `namespace`")
	return cmd
}

func newJobCommand(s streams) *cobra.Command {
	var o manifests.JobOptions
	cmd := &cobra.Command{
		Use:   "job --gate-image NAME [-- GATE FLAGS]",
		Short: "Print a Job that runs the gate inside the cluster",
		Long: `Print a Job that runs the gate inside the cluster, as the service account of "manifests rbac".
The Job succeeds if the gate exits 0, and its log holds the report as one line.`,
		Example: `  gate=$(probe-conformance image push --gate registry.example.com/tools/gate)
  witness=$(probe-conformance image push registry.example.com/tools/witness)
  kubectl create namespace probes
  probe-conformance manifests rbac -n probes | kubectl apply -f -
  probe-conformance manifests job -n probes --gate-image "$gate" -- --image "$witness" | kubectl create -f -

  kubectl -n probes wait --for=condition=Ready pod -l job-name=probe-conformance
  kubectl -n probes logs --follow job/probe-conformance | grep '^{"schemaVersion"' >report.json
  probe-conformance report report.json`,
		RunE: func(_ *cobra.Command, args []string) error {
			if o.GateImage == "" {
				return errors.New("--gate-image is missing: give the name that `probe-conformance image push --gate` or `image save --gate` prints")
			}
			if err := vetGateArgs(o, args); err != nil {
				return err
			}
			o.GateArgs = args
			return manifests.Write(s.Out, manifests.Job(o))
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.Namespace, "namespace", "n", "", "run in this existing `namespace`, and confine the gate to it")
	flags.StringVar(&o.GateImage, "gate-image", "", "the `name` of the image that holds this program")
	flags.StringSliceVar(&o.PullSecrets, "image-pull-secret", nil, "pull both images with the Secret of this `name`")
	return cmd
}

// vetGateArgs finds a mistake now, where it would otherwise show only in the log of a failed Job.
func vetGateArgs(o manifests.JobOptions, args []string) error {
	var f gateFlags
	cmd := &cobra.Command{}
	f.register(cmd)
	if err := cmd.ParseFlags(args); err != nil {
		return fmt.Errorf("%w: see `probe-conformance gate --help`", err)
	}
	if extra := cmd.Flags().Args(); len(extra) > 0 {
		return fmt.Errorf("unexpected argument %q: only flags of the gate may follow --", extra[0])
	}
	if given := target.GivenFlags(f.cluster); len(given) > 0 {
		flag, _, _ := strings.Cut(given[0], "=")
		return fmt.Errorf("the Job cannot pass %s to the gate: it uses its service account", flag)
	}
	for flag, remedy := range map[string]string{
		"report-dir": "its report is in its log",
		"baseline":   "take the report from its log, and use `probe-conformance compare`",
		"namespace":  "give --namespace before the --",
	} {
		if cmd.Flags().Changed(flag) {
			return fmt.Errorf("the Job cannot pass --%s to the gate: %s", flag, remedy)
		}
	}
	f.options.Namespace, f.options.PullSecrets = o.Namespace, append(f.options.PullSecrets, o.PullSecrets...)
	_, err := f.plan()
	return err
}
