package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"probe-conformance/internal/nodeops"
	"probe-conformance/internal/report"
	"probe-conformance/internal/stage"
)

const (
	namePrefix = "probe-"
	// setUpPatience bounds each of the two halves of a creation: kind's, and ours.
	setUpPatience = 6 * time.Minute
)

// Spec says what cluster to make.
type Spec struct {
	// RunID and the topology's name together name the cluster.
	RunID        string
	Topology     Topology
	Image        NodeImage
	FeatureGates FeatureGates
	// Archives are image archives to load into every node, besides the witness.
	Archives []string
	// LogDir, if set, gets the logs of a cluster that does not come up.
	LogDir string
}

// Cluster is a kind cluster of ours with its nodes ready, DNS and Services working,
// the witness image loaded and the run's namespaces made.
type Cluster struct {
	Name string
	// Config and Client work in this process. Streams such as port-forward and exec dial for
	// themselves, so they need a process started with Stage.Launcher.
	Config *rest.Config
	Client kubernetes.Interface
	Stage  stage.Stage
	Facts  report.Cluster
	// Nodes holds the control plane too, unlike Stage.Nodes.
	Nodes []nodeops.Node

	host  *Host
	image NodeImage
}

// Create makes a cluster. If it fails or ctx ends, nothing of the cluster is left.
func (h *Host) Create(ctx context.Context, spec Spec) (*Cluster, error) {
	if err := errors.Join(spec.Topology.Supports(spec.Image.Version), h.checkGates(ctx, spec.Image, spec.FeatureGates), ctx.Err()); err != nil {
		return nil, err
	}
	c := &Cluster{Name: namePrefix + spec.RunID + "-" + spec.Topology.Name, host: h, image: spec.Image}
	c.Stage = stage.Stage{
		Cluster:    c.Name,
		Kubeconfig: filepath.Join(h.folder(c.Name), "kubeconfig"),
		Launcher:   h.engine.Launcher(),
		RunID:      spec.RunID,
	}
	// The folder is the claim on the name, so a failure here must not delete anything.
	if err := errors.Join(os.MkdirAll(filepath.Dir(h.folder(c.Name)), 0o700), os.Mkdir(h.folder(c.Name), 0o700)); err != nil {
		return nil, fmt.Errorf("claiming the name %s: %w", c.Name, err)
	}

	done := h.progress.Wait(fmt.Sprintf("Creating cluster %s, of %d nodes", c.Name, len(spec.Topology.config.Nodes)))
	err := c.bringUp(ctx, spec)
	done()
	switch {
	case err == nil:
		return c, nil
	case ctx.Err() != nil:
		// The engine may still be serving a request of the kind that was killed.
		time.Sleep(time.Second)
		err = ctx.Err()
	default:
		err = fmt.Errorf("cluster %s did not come up: %w%s", c.Name, err, c.saveLogs(spec.LogDir, err))
	}
	return nil, errors.Join(err, c.Delete())
}

func (c *Cluster) bringUp(ctx context.Context, spec Spec) error {
	kindCtx, cancel := context.WithTimeout(ctx, setUpPatience)
	defer cancel()
	err := c.host.runKind(kindCtx, kindRequest{Engine: c.host.engine.Flavour, Config: spec.kindConfig(c.Name), Image: spec.Image.Name, Kubeconfig: c.Stage.Kubeconfig})
	if err != nil {
		return errors.Join(kindCtx.Err(), err)
	}
	if err := c.connect(); err != nil {
		return err
	}

	ctx, cancel = context.WithTimeout(ctx, setUpPatience)
	defer cancel()
	nodes, err := c.awaitRegistration(ctx, len(spec.Topology.config.Nodes))
	if err != nil {
		return err
	}
	if err := c.record(nodes); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return c.Stage.CreateNamespaces(ctx, c.Client, nil) })
	group.Go(func() error { return c.loadImages(ctx, spec.Archives) })
	group.Go(func() error { return c.blackhole(ctx, nodes) })
	group.Go(func() error { return c.startNetwork(ctx, nodes) })
	return group.Wait()
}

func (c *Cluster) connect() (err error) {
	if c.Config, err = c.Stage.RESTConfig(); err != nil {
		return err
	}
	c.Config.Dial = c.host.engine.Dial
	c.Config.QPS, c.Config.Burst = 100, 200
	c.Config.WarningHandler = rest.NoWarnings{}
	c.Client, err = kubernetes.NewForConfig(c.Config)
	return err
}

// record fills in what specs and reports are told about the cluster.
func (c *Cluster) record(nodes []corev1.Node) error {
	version, err := c.Client.Discovery().ServerVersion()
	if err != nil {
		return fmt.Errorf("asking for the server's version: %w", err)
	}
	c.Stage.ServerVersion = version.GitVersion
	c.Facts = stage.Facts(c.Name, c.Config.Host, version.GitVersion, nodes)
	for _, node := range nodes {
		inside := c.Node(node.Name)
		c.Nodes = append(c.Nodes, inside)
		if _, controlPlane := node.Labels[controlPlaneLabel]; !controlPlane {
			c.Stage.Nodes = append(c.Stage.Nodes, stage.Node{
				Name:           node.Name,
				KubeletVersion: node.Status.NodeInfo.KubeletVersion,
				Role:           stage.Role(node.Labels[stage.RoleLabel]),
				Shell:          inside.Shell,
			})
		}
	}
	return nil
}

// Node gives access to the inside of a node.
func (c *Cluster) Node(name string) nodeops.Node {
	return nodeops.Node{Name: name, Shell: slices.Concat(c.host.engine.CLI(), []string{"exec", "--interactive", name})}
}

// ControlPlane is the first control-plane node. Its kubectl reaches the cluster as an administrator.
func (c *Cluster) ControlPlane() nodeops.Node { return c.Node(c.Name + "-control-plane") }

// Delete removes the cluster. It cannot be cancelled.
func (c *Cluster) Delete() error { return c.host.remove(c.Name) }

// saveLogs returns the end of a sentence that says where the logs are.
func (c *Cluster) saveLogs(dir string, cause error) string {
	if dir == "" {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	var log []byte
	if failure, ok := errors.AsType[*kindError](cause); ok {
		log = fmt.Appendf(log, "== kind\n%s\n", failure.output)
	}
	// A node that is broken enough has no log to give, and the others' are still worth having.
	names, _ := c.host.containers(ctx, c.Name)
	for _, name := range names {
		console, _ := c.host.engine.Output(ctx, "logs", "--tail=50", name)
		journal, _ := c.Node(name).Run(ctx, "sh", "-c", "journalctl --no-pager --lines=300; tail -n 30 /var/log/containers/*")
		log = fmt.Appendf(log, "== %s\n%s\n%s\n", name, console, journal)
	}
	path := filepath.Join(dir, c.Name+".log")
	if os.WriteFile(path, log, 0o644) != nil {
		return ""
	}
	return "; its logs are in " + path
}
