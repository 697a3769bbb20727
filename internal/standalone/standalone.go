// Package standalone does for `go test` and the Ginkgo CLI what the runner does for the binary.
package standalone

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"slices"

	"github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"probe-conformance/internal/harness"
	"probe-conformance/internal/stage"
	"probe-conformance/internal/witnessimage"
)

// Options name the cluster.
type Options struct {
	Kubeconfig, Context, Image string
	Patience                   float64
}

// Flags registers the options. They have a prefix because libraries claim -kubeconfig.
func Flags(flags *flag.FlagSet) *Options {
	options := &Options{}
	flags.StringVar(&options.Kubeconfig, "probe.kubeconfig", "", "absolute path of the kubeconfig of the cluster to run the specs on")
	flags.StringVar(&options.Context, "probe.context", "", "its context, if not the current one")
	flags.StringVar(&options.Image, "probe.image", "", "the fixture image, if not the one that `image save` writes")
	flags.Float64Var(&options.Patience, "probe.patience", 1, "factor for every deadline")
	return options
}

// SetUp prepares the cluster, arranges its clean-up, and returns what Join needs.
func SetUp(ctx context.Context, options *Options) []byte {
	setting, err := prepare(ctx, options)
	var encoded []byte
	if err == nil {
		encoded, err = json.Marshal(setting)
	}
	if err != nil {
		ginkgo.AbortSuite(err.Error())
	}
	return encoded
}

// Join configures one of Ginkgo's processes. Each has its own home node, which spreads the pods.
func Join(encoded []byte) {
	var setting harness.Setting
	if err := json.Unmarshal(encoded, &setting); err != nil {
		ginkgo.AbortSuite(err.Error())
	}
	setting.Home = setting.Stage.Nodes[ginkgo.GinkgoParallelProcess()%len(setting.Stage.Nodes)]
	harness.Configure(setting, func(harness.Update) {})
}

func prepare(ctx context.Context, options *Options) (harness.Setting, error) {
	setting := harness.Setting{Patience: options.Patience}
	s := &setting.Stage
	*s = stage.Stage{Cluster: cmp.Or(options.Context, options.Kubeconfig), Kubeconfig: options.Kubeconfig, Context: options.Context, RunID: stage.NewRunID(), Image: options.Image}
	config, err := s.RESTConfig()
	if err != nil {
		return setting, err
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return setting, err
	}
	if s.Image == "" {
		if s.Image, err = witnessimage.Name(); err != nil {
			return setting, err
		}
	}
	if err := describe(ctx, client, s); err != nil {
		return setting, err
	}
	ginkgo.DeferCleanup(func(ctx context.Context) error {
		for _, namespace := range slices.DeleteFunc([]string{s.Namespace, s.PrivilegedNamespace}, func(name string) bool { return name == "" }) {
			if err := client.CoreV1().Namespaces().Delete(ctx, namespace, metav1.DeleteOptions{}); err != nil {
				return err
			}
		}
		return nil
	})
	if err := s.CreateNamespaces(ctx, client, nil); err != nil {
		return setting, err
	}
	setting.Clients, err = harness.StartClients(ctx, client, s, harness.ClientNodes(s), options.Patience)
	return setting, err
}

// describe finds the versions, and the nodes that take any pod. No node is ours to break, so none gets a role.
func describe(ctx context.Context, client kubernetes.Interface, s *stage.Stage) error {
	version, err := client.Discovery().ServerVersion()
	if err != nil {
		return fmt.Errorf("reaching the API server: %w", err)
	}
	s.ServerVersion = version.GitVersion
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: corev1.LabelOSStable + "=linux"})
	if err != nil {
		return fmt.Errorf("listing nodes: %w", err)
	}
	for _, node := range nodes.Items {
		if !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }) {
			s.Nodes = append(s.Nodes, stage.Node{Name: node.Name, KubeletVersion: node.Status.NodeInfo.KubeletVersion})
		}
	}
	if len(s.Nodes) == 0 {
		return fmt.Errorf("every Linux node of %s is tainted: use `probe-conformance gate`, which takes tolerations", s.Cluster)
	}
	return nil
}
