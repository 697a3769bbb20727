package cluster

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"probe-conformance/internal/nodeops"
	"probe-conformance/internal/process"
	"probe-conformance/internal/witnessimage"
)

// fixtureImage is the name in fixtures/, so that kubectl can apply those files to a kept cluster.
const fixtureImage = "probe-conformance.invalid/witness:latest"

var ctrImages = []string{"ctr", "--namespace=k8s.io", "images"}

func (c *Cluster) loadImages(ctx context.Context, extra []string) (err error) {
	if c.Stage.Image, err = witnessimage.Name(); err != nil {
		return err
	}
	witness := filepath.Join(c.host.folder(c.Name), "witness.tar")
	if err := witnessimage.Save(witness, c.image.architecture); err != nil {
		return err
	}
	defer func() { _ = os.Remove(witness) }()
	for _, archive := range append([]string{witness}, extra...) {
		if err := c.LoadImage(ctx, archive); err != nil {
			return err
		}
	}
	return c.onEveryNode(ctx, func(ctx context.Context, node nodeops.Node) error {
		_, err := node.Run(ctx, slices.Concat(ctrImages, []string{"tag", c.Stage.Image, fixtureImage})...)
		return err
	})
}

// LoadImage imports an image archive into every node.
func (c *Cluster) LoadImage(ctx context.Context, archive string) error {
	return c.onEveryNode(ctx, func(ctx context.Context, node nodeops.Node) error {
		content, err := os.Open(archive)
		if err != nil {
			return err
		}
		defer func() { _ = content.Close() }()
		// The first pod unpacks it, with whichever snapshotter the node has chosen.
		cmd := process.Command(ctx, slices.Concat(node.Shell, ctrImages, []string{"import", "--all-platforms", "--no-unpack", "-"})...)
		cmd.Stdin = content
		if _, err := process.Output(cmd); err != nil {
			return fmt.Errorf("loading %s into node %s: %w", filepath.Base(archive), node.Name, err)
		}
		return nil
	})
}

func (c *Cluster) onEveryNode(ctx context.Context, do func(context.Context, nodeops.Node) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, node := range c.Nodes {
		group.Go(func() error { return do(ctx, node) })
	}
	return group.Wait()
}
